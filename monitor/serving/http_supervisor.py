"""Starts `http_process`, keeps it told of the gauges, and replaces it if it dies."""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from prometheus_client.core import GaugeMetricFamily

from ...streams.errors import InputError, RunError
from . import http_process
from .gauges import Gauges
from .tls import Certificate

_log = logging.getLogger(__name__)
SILENCE = 60
"""Seconds without a word after which either side takes the other to be hung."""
INHERITS_SOCKETS = os.name == "posix"


class HttpSupervisor:
    def __init__(
        self,
        listening: socket.socket,
        gauges: Gauges,
        page: Callable[[], str],
        certificate: Certificate | None,
    ) -> None:
        self._listening, self._gauges, self._page = listening, gauges, page
        self._certificate, self._lock, self._parts = certificate, threading.Lock(), ExitStack()
        self._channel: http_process.Channel | None = None
        self._told: list[GaugeMetricFamily] | None = None
        self.scraped = False
        """Whether Prometheus ever has, from this process or from one that it replaced."""

    def tell(self, *, anew: bool = False) -> bool:
        """Return once the gauges are served, with whether Prometheus has had these very ones."""
        with self._lock:
            if self._channel is not None:
                try:
                    return self._tell(self._channel, anew)
                except OSError:
                    _log.warning("The process that serves /metrics has failed. Starting another.")
                    self.close()
            try:
                self._channel = self._start()
                return self._tell(self._channel, anew=True)
            except OSError as error:
                self.close()
                raise RunError(
                    f"cannot start the process that serves /metrics: {error}. Check the limits on "
                    "memory, processes and open files, then run again."
                ) from error

    def close(self) -> None:
        self._channel = None
        self._parts.close()

    def _tell(self, channel: http_process.Channel, anew: bool) -> bool:
        news: dict[str, object] = {"good_for": SILENCE, "troubles": self._gauges.troubles}
        if (families := list(self._gauges.collect())) != self._told or anew:
            self._told = families
            news["gauges"] = [
                (f.name, f.documentation, [(s.labels, float(s.value)) for s in f.samples])
                for f in families
            ]
        scraped = channel.ask(news)
        self.scraped |= scraped["ever"]
        return scraped["these"]

    def _start(self) -> http_process.Channel:
        (telling, told), (asked, asking) = socket.socketpair(), socket.socketpair()
        telling.settimeout(SILENCE)
        channel, questions = http_process.Channel(telling), http_process.Channel(asked)
        self._parts.callback(channel.close)
        threading.Thread(target=questions.answer, args=(self._reply,), daemon=True).start()
        ends = [self._listening.dup(), told, asking]
        files = self._certificate.files if self._certificate else []
        if not INHERITS_SOCKETS:
            threading.Thread(target=http_process.serve, args=(ends, files), daemon=True).start()
            return channel
        with ends[0], told, asking:
            numbers = [end.fileno() for end in ends]
            process = subprocess.Popen(
                [sys.executable, "-P", http_process.__file__, *map(str, numbers), *files],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=numbers,
                process_group=0,  # out of reach of Ctrl-C
            )
        self._parts.callback(process.wait)
        self._parts.callback(process.kill)
        return channel

    def _reply(self, question: str) -> str | None:
        if question == "page":
            try:
                return self._page()
            except Exception as error:
                _log.warning("The report could not be drawn: %s", error)
        elif self._certificate is not None:
            try:
                self._certificate.check()
            except InputError as error:
                _log.warning("The earlier certificate stays in use: %s", error)
        return None
