"""`dashboards push` against a loopback mock of Grafana's folder and dashboard API."""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from privdrift.dashboards.errors import PushError, SettingError
from privdrift.dashboards.grafana import push as pushing
from privdrift.dashboards.grafana.boards import dashboards
from privdrift.dashboards.grafana.push import push

TOKEN = "glsa_made_up"
SAVE = "POST", "/api/dashboards/db"
FIND = "GET", "/api/folders/privdrift"
CREATE = "POST", "/api/folders"


class Grafana(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.sub_path = f"http://127.0.0.1:{self.server_port}", ""
        self.folders, self.boards, self.requests = {}, {}, []
        self.faults = {}
        """The reply to a route, in place of the usual one. None is no reply at all."""
        self.closing = threading.Event()

    def answer(self, method, path, token, body):
        route = method, path.removeprefix(self.sub_path)
        self.requests.append(route)
        if not path.startswith(f"{self.sub_path}/api/"):
            return 404, "<html>no such message</html>"
        if route in self.faults:
            return self.faults[route]
        if token != f"Bearer {TOKEN}":
            return 401, {"message": "Invalid API key"}
        if route == FIND and "privdrift" in self.folders:
            return 200, self.folders["privdrift"]
        if route == CREATE:
            if body["uid"] in self.folders:
                return 409, {"message": "a folder with the same uid already exists"}
            return 200, self.folders.setdefault(body["uid"], body)
        if route == SAVE:
            return self.save(body)
        return 404, {"message": "Not found"}

    def save(self, body):
        board = body["dashboard"]
        if body["folderUid"] not in self.folders:
            return 400, {"message": "folder not found"}
        if board.get("id") is not None:
            return 404, {"message": "Dashboard not found"}
        if board["uid"] in self.boards and not body.get("overwrite"):
            return 412, {"message": "changed by someone else", "status": "version-mismatch"}
        self.boards[board["uid"]] = board
        return 200, {"uid": board["uid"], "status": "success"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        reply = self.server.answer(self.command, self.path, self.headers["Authorization"], body)
        if reply is None:
            self.server.closing.wait()
            return
        status, content = reply
        self.send_response(status)
        if status == 302:
            self.send_header("Location", "/login?session=secret")
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def grafana():
    with Grafana() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def command(url, token=TOKEN):
    return subprocess.run(
        [sys.executable, "-m", "privdrift.cli", "dashboards", "push", url],
        env=os.environ | {"PRIVDRIFT_GRAFANA_TOKEN": f"{token}\n"},
        capture_output=True,
        text=True,
    )


def failure(url, token=TOKEN):
    with pytest.raises(PushError) as raised:
        list(push(url, token))
    message = str(raised.value)
    assert message.isprintable()
    assert len(message) < 400
    assert token not in message
    assert "secret" not in message
    return message


def test_a_second_push_replaces_the_first(grafana):
    first = command(grafana.url)
    assert (first.returncode, first.stderr) == (0, "")
    grafana.boards["privdrift-health"] = {"title": "edited"}
    assert list(push(grafana.url, TOKEN)) == first.stdout.splitlines()
    assert list(grafana.boards.values()) == dashboards()
    assert grafana.requests.count(CREATE) == 1


@pytest.mark.parametrize("slash", ["", "/"])
def test_grafana_may_live_under_a_sub_path(grafana, slash):
    grafana.sub_path = "/tools/grafana"
    home = grafana.url + grafana.sub_path
    assert list(push(home + slash, TOKEN)) == [f"{home}/d/{uid}" for uid in grafana.boards]
    assert len(grafana.boards) == 6
    assert "404. Give the address of Grafana's home page, with its sub-path" in failure(grafana.url)


def test_a_folder_that_is_forbidden_only_for_being_missing_is_made(grafana):
    grafana.faults[FIND] = 403, {"message": "Permissions needed: folders:read"}
    assert len(list(push(grafana.url, TOKEN))) == 6


def test_a_wrong_token_names_its_variable(grafana):
    message = failure(grafana.url, "glsa_expired")
    assert "401 (Invalid API key). Put a valid service account token in PRIVDRIFT_" in message
    assert grafana.requests == [FIND]


@pytest.mark.parametrize(
    ("route", "reply", "expected"),
    [
        (CREATE, (403, {"message": "Access denied"}), "403 (Access denied). Give the service"),
        (SAVE, (403, {"message": "Access denied"}), "Editor role"),
        (SAVE, (412, {"message": "belongs to\na plugin"}), "412 (belongs to a plugin). Rename"),
        (SAVE, (400, {"message": "Cannot save provisioned dashboard"}), "update those instead"),
        (SAVE, (500, {"message": "x" * 10_000}), "See its log"),
        (SAVE, (502, "<html>\nan error message\n</html>"), "answered 502. See its log"),
        (FIND, (200, "<html>\nSign in\n</html>"), "may be a login page"),
        (SAVE, (200, "<html>\nSign in\n</html>"), "may be a login page"),
        (SAVE, (200, []), "did not answer with Grafana's JSON"),
        (SAVE, (200, {"ok": True}), "without confirming privdrift-privacy"),
        (SAVE, (302, ""), "/login. Give the address"),
    ],
)
def test_a_refusal_is_one_line_with_a_remedy(grafana, route, reply, expected):
    grafana.faults[route] = reply
    assert expected in failure(grafana.url)
    assert grafana.requests[-1] == route


def test_silence_ends_in_a_time_out(grafana, monkeypatch):
    monkeypatch.setattr(pushing, "PATIENCE_SECONDS", 0.2)
    grafana.faults[FIND] = None
    assert "no answer in 0.2 s" in failure(grafana.url)


def test_an_unreachable_grafana_is_one_line_and_status_1():
    with socket.create_server(("127.0.0.1", 0)) as closed:
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
    done = command(url)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"error: cannot reach Grafana at {url}/: Connection refused.")


def test_a_missing_token_is_one_line_and_status_2(grafana):
    done = command(grafana.url, "")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert line.startswith("error: PRIVDRIFT_GRAFANA_TOKEN is not set.")


@pytest.mark.parametrize(
    ("url", "token", "fault"),
    [
        ("http://{}", "two\nsecret lines", "characters that no token has"),
        ("http://{}", "secreté", "characters that no token has"),
        ("{}", TOKEN, "not a web address"),
        ("ftp://{}", TOKEN, "not a web address"),
        ("http://{}x", TOKEN, "not a web address"),
        ("http://admin:secret@{}", TOKEN, "a user name or a password"),
        ("http://{}/?orgId=1", TOKEN, "has a query"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(grafana, url, token, fault):
    with pytest.raises(SettingError, match=fault) as refusal:
        list(push(url.format(f"127.0.0.1:{grafana.server_port}"), token))
    assert "secret" not in str(refusal.value)
    assert not grafana.requests
