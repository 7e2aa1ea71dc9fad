"""The way to the store: through TLS, without credentials, and with answers that break off."""

import asyncio
import gc
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
from botocore.exceptions import ClientError, CredentialRetrievalError

from privdrift.streams import InputError
from privdrift.streams.storage.s3 import S3Client, client_of
from support.buckets import opened, root, storage
from support.certificates import issue


@pytest.fixture(autouse=True)
def _fresh_clients():
    client_of.cache_clear()
    yield
    client_of.cache_clear()


@pytest.fixture
def secured(s3, tmp_path):
    """The settings of the same store behind TLS, and the certificate to trust."""
    files, plain = issue(tmp_path / "tls"), urlsplit(s3["endpoint"])
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*files)

    async def pipe(reader, writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        finally:
            writer.transport.abort()

    async def relay(reader, writer):
        inner = await asyncio.open_connection(plain.hostname, plain.port)
        with suppress(OSError, asyncio.CancelledError):
            await asyncio.gather(pipe(reader, inner[1]), pipe(inner[0], writer))

    with asyncio.Runner() as runner:
        server = runner.run(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        loop, port = runner.get_loop(), server.sockets[0].getsockname()[1]
        (thread := threading.Thread(target=loop.run_forever)).start()
        yield s3 | {"endpoint": f"https://127.0.0.1:{port}"}, files[0]
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()


def test_a_trusted_https_endpoint_serves_as_the_plain_one(s3, secured, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(secured[1]))
    opened(tmp_path / "run", *storage(secured[0]))
    (root(secured[0]) / "large").put(content := bytes(range(256)) * 10_000)
    assert (root(s3) / "large").read_bytes() == (root(secured[0]) / "large").read_bytes() == content


@pytest.mark.parametrize("bundle", [None, "absent.pem", "tls/tls.key"])
def test_an_endpoint_that_is_not_trusted_is_refused(secured, tmp_path, monkeypatch, bundle):
    if bundle:
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / bundle))
    with pytest.raises(InputError, match="AWS_CA_BUNDLE"):
        opened(tmp_path / "run", *storage(secured[0]))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
        {"AWS_SECRET_ACCESS_KEY": ""},
        {"AWS_PROFILE": "absent"},
    ],
)
def test_absent_credentials_are_refused(s3, tmp_path, monkeypatch, changes):
    for name, value in changes.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    with pytest.raises(InputError, match="Check AWS_ACCESS_KEY_ID"):
        opened(tmp_path / "run", *storage(s3))
    assert not (tmp_path / "run").exists()


def test_a_download_that_breaks_off_is_repeated_and_its_connection_closed(s3, caplog):
    """As from a store that is shutting down."""
    content, sent = b"weights" * 1000, iter((100, None))

    class Store(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.close_connection = True
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", "tag")
            self.end_headers()
            self.wfile.write(content[: next(sent, None)])

    with HTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        file = root(s3 | {"endpoint": f"http://127.0.0.1:{server.server_port}"})
        client_of(file.endpoint)._known.add("privdrift")
        assert file.read_bytes() == content
        server.shutdown()
    gc.collect()
    assert "is away" in caplog.text
    assert "Unclosed connection" not in caplog.text


@pytest.mark.parametrize(
    "code", ["ThrottlingException", "KMS.ThrottlingException", "OperationAborted", None]
)
def test_a_fault_that_passes_by_itself_is_waited_out(monkeypatch, code):
    if code is None:
        faults = [CredentialRetrievalError(provider="container-role", error_msg="timed out")]
    else:
        answer = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": 400}}
        faults = [OSError()]
        faults[0].__cause__ = ClientError(answer, "GetObject")

    def once(*_):
        if faults:
            raise faults.pop()
        return "the answer"

    monkeypatch.setattr(S3Client, "_once", once)
    client = S3Client("http://127.0.0.1:1")
    assert client.ask("get_object", "a place", patient=True, Bucket="b") == "the answer"
