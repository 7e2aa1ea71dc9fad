"""A SuperLink and a SuperNode for each client, on this machine only, for as long as needed."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ....streams.errors import RunError
from ....streams.run.folder import RunFolder
from ....streams.storage.atomic import write_atomically
from .programs import JOB, LOOPBACK, connection_file, environment

_HOST = "127.0.0.1"
_PATIENCE = 120


@contextmanager
def loopback(folder: RunFolder, clients: int, threads: int) -> Iterator[list[subprocess.Popen]]:
    """Gives the processes once the SuperLink listens: it, its SuperExec, and each node in order."""
    file = connection_file(folder)
    home, processes = file.parent, []
    with folder.claim(JOB), ExitStack() as ending:
        home.mkdir(exist_ok=True)
        file.unlink(missing_ok=True)
        ending.callback(lambda: [process.wait() for process in processes])
        # All join this shell's process group, which it kills when its input closes. That also
        # reaches what they started, and happens even if this process is killed.
        supervisor = ["sh", "-c", "read _; kill -KILL 0"]
        group = ending.enter_context(
            subprocess.Popen(supervisor, stdin=subprocess.PIPE, process_group=0)
        ).pid
        ending.callback(file.unlink, missing_ok=True)

        def start(name: str, program: str, *arguments: str) -> None:
            with (home / f"{name}.log").open("wb") as log:
                process = subprocess.Popen(
                    [program, "--insecure", *arguments],
                    env=environment(home / name) | {"OMP_NUM_THREADS": str(threads)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=group,
                )
            processes.append(process)

        port, *ports = _free_ports(1 + clients)
        address = f"{_HOST}:{port}"
        # Left to start its own SuperExec, the SuperLink would put it outside the group.
        alone = "--isolation=process", "--disable-runtime-dependency-installation"
        start("superlink", "flower-superlink", f"--host={_HOST}", f"--port={port}", *alone)
        _await(processes[0], port, home / "superlink.log")
        start("superexec", "flower-superexec", f"--runtime-api-address={address}")
        for client, own in enumerate(ports, 1):
            # A file, since Flower splits the option's text at quotes, which a path may hold.
            config = home / f"client-{client}.toml"
            path = json.dumps(os.fspath(folder.path.absolute()), ensure_ascii=False)
            config.write_text(f"run = {path}\nclient = {client}\n", encoding="utf-8")
            listening = f"--host={_HOST}", f"--port={own}", f"--superlink={address}"
            start(f"client-{client}", "flower-supernode", *listening, f"--node-config={config}")
        connection = f'[superlink.{LOOPBACK}]\naddress = "{address}"\ninsecure = true\n'
        write_atomically(file, connection.encode())
        yield processes


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def _await(process: subprocess.Popen, port: int, log: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            return socket.create_connection((_HOST, port), timeout=1).close()
        time.sleep(0.1)
    raise RunError(f"Flower's SuperLink did not start; see {log}. Then run the command again.")
