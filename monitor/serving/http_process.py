"""The process that answers HTTP for a monitor, whose audits hold the GIL for too long at a time.

It runs as a script and imports nothing of privdrift, so that it is small and starts at once. Over
one line it is told the gauges; over another it asks for the report. It ends when the first closes.
"""

import json
import math
import os
import signal
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, Metric, MetricsHandler


class Channel:
    """Questions one way and answers the other, each a line of JSON."""

    def __init__(self, end: socket.socket) -> None:
        self._end, self._reader, self._lock = end, end.makefile("rb"), threading.Lock()

    def ask(self, question: Any) -> Any:
        with self._lock:
            self._send(question)
            return self._receive()

    def answer(self, reply: Callable[[Any], Any]) -> None:
        """Until the other side has gone."""
        try:
            with suppress(OSError):
                while True:
                    self._send(reply(self._receive()))
        finally:
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_RDWR)
        self._reader.close()
        self._end.close()

    def _send(self, message: Any) -> None:
        self._end.sendall(json.dumps(message).encode() + b"\n")

    def _receive(self) -> Any:
        with suppress(ValueError):  # the end of the file, or its middle if the other side died
            return json.loads(self._reader.readline())
        raise ConnectionError("the other side has gone")


def tls_context(certfile: str, keyfile: str, passphrase: Callable[[], str] = str) -> ssl.SSLContext:
    """With no `passphrase` at all, OpenSSL would ask for one on the terminal."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certfile, keyfile, passphrase)
    return context


class _Renewed:
    """A certificate, read again whenever its files change, since a run outlives it."""

    def __init__(self, files: list[str], monitor: Channel) -> None:
        self._files, self._monitor, self._lock = files, monitor, threading.Lock()
        self._seen: list[tuple[int, int, int]] | None = None
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context()

    def context(self) -> ssl.SSLContext:
        with self._lock:
            versions, refused = self._versions(), False
            if versions != self._seen:
                self._seen = versions
                try:
                    self._context = tls_context(self._files[0], self._files[1])
                except OSError:  # such as between the renewal of one file and the other
                    refused = True
        if refused:
            self._monitor.ask("certificate")
        return self._context

    def _versions(self) -> list[tuple[int, int, int]]:
        try:
            return [(s.st_ino, s.st_ctime_ns, s.st_size) for s in map(os.stat, self._files)]
        except OSError:
            return []


class _Families:
    def __init__(self, families: list[Any]) -> None:
        self._families = []
        for name, text, samples in families:
            self._families.append(family := Metric(name, text, "gauge"))
            for labels, value in samples:
                family.add_sample(name, labels, value)

    def collect(self) -> list[Metric]:
        return self._families


class _Showing:
    """One set of gauges, and whether Prometheus has had it.

    Were it its own collector, that cycle would let old sets pile up until a full collection.
    """

    def __init__(self, families: list[Any]) -> None:
        self.registry, self.scraped = CollectorRegistry(auto_describe=True), False
        self.registry.register(_Families(families))


class _Handler(MetricsHandler):
    server: "_Server"  # pyright: ignore[reportIncompatibleVariableOverride]
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, showing = self.path.partition("?")[0], self.server.showing
        if time.monotonic() > self.server.good_until:
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "The monitor does not respond")
        elif path == "/metrics":
            self.registry = showing.registry
            super().do_GET()
            if "X-Prometheus-Scrape-Timeout-Seconds" in self.headers:
                showing.scraped = self.server.scraped = True
        elif path == "/healthz" and (troubles := self.server.troubles):
            body = "".join(f"{sentence}\n" for sentence in troubles).encode(errors="replace")
            self._send(body, "text/plain", HTTPStatus.SERVICE_UNAVAILABLE)
        elif path in ("/healthz", "/livez"):
            self._send(b"ok\n", "text/plain")
        elif path != "/":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif (page := self.server.monitor.ask("page")) is None:
            self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR)
        else:
            self._send(page.encode(errors="replace"), "text/html")

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)


class _Server(ThreadingHTTPServer):
    def __init__(self, listening: socket.socket, monitor: Channel, files: list[str]) -> None:
        super().__init__(listening.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.monitor = listening, monitor
        self.showing, self.scraped, self.good_until = _Showing([]), False, math.inf
        self.troubles: list[str] = []
        self._certificate = _Renewed(files, monitor) if files else None
        self._serving = threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True)

    def hear(self, news: dict[str, Any]) -> dict[str, bool]:
        self.good_until = time.monotonic() + news["good_for"]
        self.troubles = news["troubles"]
        if "gauges" in news:
            self.showing = _Showing(news["gauges"])
        if not self._serving.is_alive():  # not earlier, or a scrape would find no gauges
            self._serving.start()
        return {"ever": self.scraped, "these": self.showing.scraped}

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):
            if self._certificate is None:
                return super().finish_request(request, client_address)
            # The handshake is in the request's own thread, so a silent client holds up no other.
            request.settimeout(_Handler.timeout)
            with self._certificate.context().wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, client_address)
                # `/metrics` has no stated length: this tells its end from a cut connection.
                secured.unwrap()

    def server_close(self) -> None:
        if self._serving.is_alive():
            self.shutdown()
        super().server_close()
        self.monitor.close()


def serve(ends: list[socket.socket], files: list[str]) -> None:
    """`ends` are the listening socket and the two lines; `files`, any certificate and key."""
    listening, told, asking = ends
    with _Server(listening, Channel(asking), files) as server:
        Channel(told).answer(server.hear)


if __name__ == "__main__":
    # A service manager signals every process at once, and the monitor decides when this one ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(ConnectionError):
        serve([socket.socket(fileno=int(number)) for number in sys.argv[1:4]], sys.argv[4:])
