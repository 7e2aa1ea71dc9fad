import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from privdrift.streams import RunError
from privdrift.streams.datasets import downloads

CONTENT = bytes(range(256)) * 1024


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_that_stalls_ends_and_the_next_goes_on(tmp_path, monkeypatch, ranges):
    starts, over = [], threading.Event()

    class Host(BaseHTTPRequestHandler):
        def do_GET(self):
            starts.append(int(self.headers["Range"][len("bytes=") : -1]))
            rest = CONTENT[starts[-1] :] if ranges else CONTENT
            self.send_response(206 if ranges else 200)
            self.send_header("Content-Length", str(len(rest)))
            self.end_headers()
            self.wfile.write(rest if starts[1:] else rest[: 1 << 17])
            over.wait()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "SILENT_SECONDS", 2)
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        urls, file = [f"http://127.0.0.1:{server.server_port}/set"], tmp_path / "set"
        try:
            with pytest.raises(RunError, match="timed out"):
                downloads.fetch("a set", urls, hashlib.md5(CONTENT).hexdigest(), file)
            downloads.fetch("a set", urls, hashlib.md5(CONTENT).hexdigest(), file)
        finally:
            over.set()
            server.shutdown()
    assert (starts, file.read_bytes()) == ([0, 1 << 17], CONTENT)
