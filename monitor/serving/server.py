"""Serves `/metrics`, `/healthz`, `/livez`, and at `/` a page that the caller supplies."""

import errno
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from ...streams.errors import InputError, RunError
from .gauges import Gauges
from .http_supervisor import HttpSupervisor
from .tls import Certificate

_log = logging.getLogger(__name__)
LINGER = 70
"""Seconds: a little more than Prometheus's default scrape interval."""
_PAUSE = 0.25


@contextmanager
def serving(
    gauges: Gauges,
    page: Callable[[], str],
    host: str,
    port: int,
    certificate: Certificate | None = None,
) -> Iterator[str]:
    """Serve from a child process, and give the base URL. With a `certificate`, serve HTTPS only.

    `page` is called in this process. If Prometheus has been scraping, a normal exit waits for it
    once more. Otherwise a finite run's last audit, and any alert in it, would never reach anyone.
    """
    with (
        _listen(host, port) as listening,
        closing(HttpSupervisor(listening, gauges, page, certificate)) as supervisor,
        _kept_told(supervisor, gauges),
    ):
        scheme = "http" if certificate is None else "https"
        yield f"{scheme}://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}"
        supervisor.tell(anew=True)
        if supervisor.scraped:
            _log.info("Waiting up to %d s for Prometheus to scrape the last audit.", LINGER)
            deadline = time.monotonic() + LINGER
            while not supervisor.tell() and time.monotonic() < deadline:
                time.sleep(_PAUSE)


@contextmanager
def _kept_told(supervisor: HttpSupervisor, gauges: Gauges) -> Iterator[None]:
    """Of each audit at once, and of the monitor's health a few times a second."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(_PAUSE):
            with suppress(RunError):  # the next audit reports it, if it lasts
                supervisor.tell()

    supervisor.tell()
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    gauges.shown = supervisor.tell
    try:
        yield
    finally:
        gauges.shown = tuple
        done.set()
        thread.join()


def _listen(host: str, port: int) -> socket.socket:
    listening = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listening.bind((host, port))
        listening.listen()
    except OSError as error:
        listening.close()
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(
            f"cannot serve on port {port} of {host}: {cause}. Choose another with "
            "--set monitor.port=N or --set monitor.host=ADDRESS."
        ) from error
    return listening
