"""A garbled request to the monitor's server gets a status. PRIVDRIFT_FUZZ_ROUNDS scales it."""

import os
import re
import socket
from contextlib import suppress
from random import Random

from fuzz.mutations import mutated
from prometheus_client import generate_latest

from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving

ROUNDS = 20 * int(os.environ.get("PRIVDRIFT_FUZZ_ROUNDS", "20"))
HEADERS = (
    b"Host: monitor:9464\r\nAccept-Encoding: gzip\r\nAccept: application/openmetrics-text;"
    b"version=1.0.0;escaping=allow-utf-8;q=0.6,text/plain;version=0.0.4;q=0.5\r\n\r\n"
)
PATHS = b"/metrics", b"/metrics?name[]=privdrift_mia_auc", b"/healthz", b"/"
SOUND = [b"GET %s HTTP/1.1\r\n%s" % (path, HEADERS) for path in PATHS]
TOO_LARGE = {
    b"GET /" + b"a" * 70_000: b"414",
    b"GET / HTTP/1.1\r\nAccept: " + b"a" * 70_000: b"431",
    b"GET / HTTP/1.1\r\n" + b"Accept: a\r\n" * 200: b"431",
}


def answer(url, request):
    parts = []
    # A server that refuses what it has not read resets the connection after its answer.
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 60) as client:
        with suppress(OSError):
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
        with suppress(ConnectionError):
            while part := client.recv(1 << 16):
                parts.append(part)
    return b"".join(parts)


def status(reply):
    """That of a request without a usable version stands only in the error's page."""
    found = re.search(rb"^HTTP/1\.0 (\d+)|Error code: (\d+)", reply)
    return found and (found[1] or found[2])


def test_garbled_requests_are_answered_and_leave_the_server_as_it_was(capfd, caplog):
    gauges, random, seen = Gauges("run"), Random(0), set()
    with serving(gauges, lambda: "page", "127.0.0.1", 0) as url:
        assert {request: status(answer(url, request)) for request in TOO_LARGE} == TOO_LARGE
        for _ in range(ROUNDS):
            request = mutated(random.choice(SOUND), random)
            reply, first = answer(url, request), request.partition(b"\n")[0].decode("latin-1")
            # Two words are HTTP/0.9, whose reply is the body alone, and that may be empty.
            assert reply or len(first.split()) in (0, 2), request
            seen.add(status(reply))
        assert answer(url, b"GET /metrics HTTP/1.0\r\n\r\n").endswith(generate_latest(gauges))
    assert {b"200", b"400", b"404", b"501"} <= seen and b"500" not in seen
    assert (capfd.readouterr().err, caplog.text) == ("", "")
