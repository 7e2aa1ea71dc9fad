from contextlib import closing
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.cli.run_folder import serving as command
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.monitor import Findings
from privdrift.monitor.history import rows
from privdrift.monitor.history.history import History
from privdrift.monitor.serving.gauges import Gauges
from privdrift.streams import InputError, Schema


def test_serve_decodes_each_audit_once(tmp_path, monkeypatch):
    config = resolve_config(None, tmp_path / "run", ["monitor.port=0"])
    folder, decoded, served = open_run(config, replays=False), [], []
    gauges, unpack, news = Gauges("run"), rows.unpack_audit, [0, 2, 0, 0, 5, 0]

    def second(_):
        found = {family.name: family.samples[0].value for family in gauges.collect()}
        served.append(found.get("privdrift_last_audit_snapshot"))
        if not news:
            raise KeyboardInterrupt
        if number := news.pop(0):
            with closing(History(folder.path)) as history:
                pool = history.resume(2, Schema(("a", "b"), (1,)))[1]
                history.commit(Findings(str(number)), {}, pool, None)

    monkeypatch.setattr(rows, "unpack_audit", lambda *a: decoded.append(a[0]) or unpack(*a))
    monkeypatch.setattr(command, "Gauges", lambda _: gauges)
    monkeypatch.setattr(command, "time", SimpleNamespace(sleep=second))
    command.serve_run(config, folder)
    assert (served, decoded) == ([None, None, 2, 2, 2, 5, 5], [2, 5])


def test_serve_goes_by_a_config_that_is_newer_than_the_folder(tmp_path, monkeypatch):
    file, out, served = tmp_path / "run.toml", tmp_path / "run", []
    file.write_text("[monitor]\nport = 1001")
    open_run(resolve_config(file, out, ()), replays=False)
    file.write_text("[monitor]\nport = 1002")
    monkeypatch.setattr(command, "serve_run", lambda c, f: served.append((c.monitor.port, f.path)))
    for arguments in ([out], [file, "--out", out]):
        CliRunner().invoke(app, ["serve", *map(str, arguments)], catch_exceptions=False)
    assert served == [(1001, out), (1002, out)]


def test_serve_refuses_two_folders(tmp_path):
    with pytest.raises(InputError, match="--out goes with a config"):
        CliRunner().invoke(app, ["serve", str(tmp_path), "--out", "b"], catch_exceptions=False)
