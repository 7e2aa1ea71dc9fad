"""The learner's socket to its ServerApp, the only kind of process that may reach nodes."""

import json
import logging
import socket
import subprocess
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from ....streams.errors import InputError, RunError
from ....streams.run.folder import RunFolder
from ..settings import FederationSettings
from .messages import NodeMessage
from .programs import JOB, LOOPBACK, connection_file, environment

_PATIENCE = 300
"""Seconds. Flower itself waits 180 for a node that dies while it uploads."""
_APP = """\
[project]
name = "privdrift-clients"
version = "1.0.0"
description = "Names the apps of the privdrift that is installed."
license = "Apache-2.0"

[tool.flwr.app]
publisher = "privdrift"
components = {{serverapp = "{apps}:server", clientapp = "{apps}:client"}}
config = {{socket = {socket}}}
"""
_log = logging.getLogger(__name__)


class Relay:
    """One run of Flower's. It ends when the socket closes, however the learner goes."""

    def __init__(self, folder: RunFolder, settings: FederationSettings) -> None:
        home = None if settings.superlink else _loopback_home(folder, settings.timeout)
        self._logs = f"the logs in {home}" if home else "the SuperLink's log"
        with tempfile.TemporaryDirectory() as private, socket.socket(socket.AF_UNIX) as door:
            address, app = str(Path(private, "relay")), Path(private, "app")
            door.bind(address)
            door.listen()
            door.settimeout(_PATIENCE)
            app.mkdir()
            quoted = json.dumps(address, ensure_ascii=False)
            text = _APP.format(apps=f"{__package__}.apps", socket=quoted)
            (app / "pyproject.toml").write_text(text, encoding="utf-8")
            _submit(app, settings.superlink or LOOPBACK, home)
            try:
                line, _ = door.accept()
            except TimeoutError:
                raise RunError(
                    f"Flower did not start the ServerApp within {_PATIENCE} s; see {self._logs}. "
                    "The SuperLink must run on this host, as this user, with privdrift installed, "
                    "and the host must be idle enough to import Flower within 30 s."
                ) from None
        self._pipe = Connection(line.detach())

    def exchange(
        self, to: list[int], order: NodeMessage
    ) -> tuple[list[int], list[tuple[int, NodeMessage]]]:
        """Send `order` to these nodes. Gives the nodes online, and the replies that have come."""
        request = NodeMessage({"to": to, "order": order.head}, order.weights if to else b"")
        try:
            request.send(self._pipe)
            if not self._pipe.poll(_PATIENCE):
                raise TimeoutError
            news = NodeMessage.receive(self._pipe).head
            replies = [(node, NodeMessage.receive(self._pipe)) for node in news["from"]]
            return news["online"], replies
        except (EOFError, OSError) as error:
            raise RunError(
                f"Flower's SuperLink or ServerApp no longer answers; see {self._logs}. Run the "
                "same command again to resume."
            ) from error


def _submit(app: Path, connection: str, home: Path | None) -> None:
    try:
        done = subprocess.run(
            ["flwr", "run", app, connection],
            env=environment(home),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
        )
        status, said = done.returncode, done.stderr + done.stdout
    except subprocess.TimeoutExpired:
        status, said = 1, f"no answer in {_PATIENCE} s"
    if status:
        words = [word for word in said.split() if word.strip("─│╭╮╰╯")]
        raise RunError(
            f"the SuperLink of Flower's connection {connection!r} did not take the run: "
            f"{' '.join(words)[-500:].rstrip('.')}. Check that it is up, and run the command again."
        )


def _loopback_home(folder: RunFolder, timeout: float) -> Path:
    file, deadline = connection_file(folder), time.monotonic() + timeout
    if not _is_kept(folder):
        _log.info("Waiting for `privdrift flower` to start the clients.")
    # A file that a killed process left names a port that may be anyone's by now.
    while not (_is_kept(folder) and file.exists()):
        if time.monotonic() > deadline:
            raise RunError(
                "no SuperLink was started for this run. Start `privdrift flower` with the same "
                "config, use `privdrift run`, or name your own as federation.superlink."
            )
        time.sleep(0.5)
    return file.parent


def _is_kept(folder: RunFolder) -> bool:
    try:
        with folder.claim(JOB):
            return False
    except InputError:
        return True
