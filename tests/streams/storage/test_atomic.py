import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from privdrift.streams.storage import atomic
from privdrift.streams.storage.atomic import write_atomically

KILLED = """
import os, sys
from pathlib import Path
from privdrift.streams.storage.atomic import write_atomically
os.replace = lambda *_: os.kill(os.getpid(), 9)
write_atomically(Path(sys.argv[1]), b"what a killed process wrote")
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_kills_leave_one_draft_at_most_and_the_next_write_removes_it(tmp_path):
    write_atomically(path := tmp_path / "ledger", b"old")
    for _ in range(2):
        assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -9
    assert (path.read_bytes(), len(contents(tmp_path))) == (b"old", 2)
    write_atomically(path, b"new")
    assert contents(tmp_path) == {"ledger": b"new"}
    assert path.stat().st_mode & 0o077 == 0


def test_writers_of_one_file_at_once_never_mix_their_bytes(tmp_path):
    path, wholes = tmp_path / "report", [bytes([n]) * 10_000 * (n + 1) for n in range(4)]

    def write(content):
        for _ in range(25):
            write_atomically(path, content)
            assert path.read_bytes() in wholes

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, wholes))
    assert list(contents(tmp_path)) == ["report"]


def test_a_write_that_fails_leaves_only_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, os.strerror(28))

    write_atomically(tmp_path / "a", b"old")
    monkeypatch.setattr(atomic.os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "a", b"new")
    assert contents(tmp_path) == {"a": b"old"}
