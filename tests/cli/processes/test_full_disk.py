"""A disk that fills just before each kind of write: a real one where this user may mount one."""

import resource
import shutil
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from privdrift.learners.private.ledger import Ledger
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.learners.snapshots.store import SnapshotStore
from privdrift.monitor.history.history import History
from privdrift.streams import RunError
from privdrift.streams.ingest import loop
from privdrift.streams.ingest.journal import Journal
from privdrift.streams.log.sqlite import SqliteLog
from support.runs import numbers, run_jobs
from support.topics import Topic, loan

pytestmark = pytest.mark.slow

TINY = ("learner.model=support.plugins:linear", "learner.epochs=1", "references.offline=0")
PLAIN = (*TINY, "data.limit=100")
PRIVATE = (*PLAIN, "dp.noise=1.5", "dp.rate=0.25", "dp.steps=2", "dp.seed=1")


class Disk:
    """Without a mount, the system's limit on a file's size stands in for it."""

    def __init__(self, path):
        path.mkdir()
        command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", path]
        done = shutil.which("mount") and subprocess.run(command, capture_output=True)
        self.path, self.mounted = path, bool(done) and not done.returncode
        self._limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(self):
        if not self.mounted:
            return resource.setrlimit(resource.RLIMIT_FSIZE, (0, self._limits[1]))
        with suppress(OSError), (self.path / "ballast").open("wb", buffering=0) as ballast:
            while ballast.write(bytes(1 << 20)):
                pass

    def free(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, self._limits)
        (self.path / "ballast").unlink(missing_ok=True)


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path / "disk")
    yield disk
    if disk.mounted:
        subprocess.run(["umount", "--lazy", disk.path], check=True)


def fail_then_resume(disk, monkeypatch, job, owner, name, place):
    """The second such write meets a full disk, and so does the next start."""
    original, calls = getattr(owner, name), []

    def write(*arguments, **options):
        calls.append(1)
        if len(calls) == 2:
            disk.fill()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, write)
    try:
        with pytest.raises(RunError) as first:
            job()
        with pytest.raises(RunError) as second:
            job()
    finally:
        disk.free()
    assert place in str(first.value)
    for error in (first, second):
        error.match(rf"^cannot .*{disk.path}.*(full|No space|too large)")
    job()


@pytest.mark.parametrize(
    ("settings", "owner", "name", "place"),
    [
        (PLAIN, SqliteLog, "append", "log.sqlite"),
        (PLAIN, SnapshotStore, "write", "snapshot 2"),
        (PLAIN, History, "commit", "history.sqlite"),
        (PRIVATE, Ledger, "write", "ledger"),
    ],
    ids=["log", "snapshot", "history", "ledger"],
)
def test_the_place_is_named_and_the_run_resumes_to_the_same_result(
    disk, tmp_path, monkeypatch, settings, owner, name, place
):
    calm, out = tmp_path / "calm", disk.path / "run"
    run_jobs(calm, *settings)
    fail_then_resume(disk, monkeypatch, partial(run_jobs, out, *settings), owner, name, place)
    assert numbers(out) == numbers(calm)
    assert LEARNER.store(out).verify(3).checksums == LEARNER.store(calm).verify(3).checksums


def test_an_ingest_names_its_journal_and_resumes_to_the_same_result(
    kafka, disk, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "_STEP", 100)
    calm, shaken = Topic(kafka, tmp_path, 1), Topic(kafka, disk.path, 1)
    for topic in (calm, shaken):
        topic.write([loan(n) for n in range(300)])
        topic.open("own_topic", *TINY)
    calm.do("replay")
    job = partial(shaken.do, "replay")
    fail_then_resume(disk, monkeypatch, job, Journal, "commit", "ingest.sqlite")
    for topic in (calm, shaken):
        topic.do("learner")
    assert shaken.progress() == calm.progress()
    found, expected = (LEARNER.store(topic.out).verify(1) for topic in (shaken, calm))
    assert (found.records, found.checksums) == (300, expected.checksums)
