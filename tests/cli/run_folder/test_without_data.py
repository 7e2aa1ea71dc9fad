import numpy as np
import pytest

from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.streams import InputError
from privdrift.streams.log.sqlite import SqliteLog
from privdrift.streams.progress import silent
from privdrift.streams.transport import wire
from support.crashes import Crash


def replay(folder):
    overrides = "data.name=file", f"data.path={folder / 'rows.csv'}", "data.label=y"
    config = resolve_config(None, folder / "run", (*overrides, "log.partitions=2"))
    do_job("replay", config, open_run(config, replays=True), silent, supervised=True)


def write_rows(folder, seed):
    values = np.random.default_rng(seed).random(300)
    (folder / "rows.csv").write_text("x,y\n" + "".join(f"{x},{int(x > 0.5)}\n" for x in values))


def test_a_stream_that_is_all_in_the_log_needs_no_file_but_refuses_another(tmp_path, caplog):
    caplog.set_level("INFO", "privdrift")
    write_rows(tmp_path, 1)
    replay(tmp_path)
    (tmp_path / "rows.csv").unlink()
    replay(tmp_path)
    assert "rows.csv is not there" in caplog.text
    write_rows(tmp_path, 2)
    with pytest.raises(InputError, match="differs"):
        replay(tmp_path)


def test_a_stream_that_lacks_one_end_marker_needs_its_file(tmp_path, monkeypatch):
    append, ends = SqliteLog.append, []

    def up_to_the_last(log, topic, partition, value):
        if topic.endswith(".records") and wire.decode(value, "").kind == "end":
            if ends:
                raise Crash
            ends.append(partition)
        return append(log, topic, partition, value)

    write_rows(tmp_path, 1)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(SqliteLog, "append", up_to_the_last)
        replay(tmp_path)
    (tmp_path / "rows.csv").unlink()
    with pytest.raises(InputError, match=r"rows\.csv"):
        replay(tmp_path)
