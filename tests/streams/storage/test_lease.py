import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from privdrift.cli.run_folder.opening import run_of, stored_config
from privdrift.streams import InputError, RunError
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.run.run import Run
from privdrift.streams.storage import lease
from privdrift.streams.storage.bucket import BucketPath
from support.buckets import opened, root, storage


@pytest.fixture
def folders(s3, kafka, tmp_path):
    return [opened(tmp_path / name, *storage(s3), f"log.brokers={kafka}") for name in "abc"]


@pytest.fixture
def killed(monkeypatch):
    """Holders neither beat nor release."""
    monkeypatch.setattr(lease.Lease, "_beat", lambda *_: None)


@pytest.fixture
def quick_beats(monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 20)
    monkeypatch.setattr(lease, "_BEATS", 200)


def test_a_second_writer_on_another_disk_is_refused_even_in_a_copy(folders, quick_beats, tmp_path):
    first, second, _ = folders
    with first.claim("learner"), second.claim("monitor"):
        for rival in (second, RunFolder.open(shutil.copytree(first.path, tmp_path / "copy"))):
            refused = pytest.raises(InputError, match=r"in use by another process \(learner\)")
            with refused, rival.claim("learner"):
                pass


def test_of_those_that_start_together_one_gets_the_job(folders, quick_beats):
    together = threading.Barrier(len(folders), timeout=120)

    def gets(folder):
        together.wait()
        try:
            with folder.claim("learner"):
                return together.wait() >= 0
        except InputError:
            return together.wait() < 0

    with ThreadPoolExecutor(len(folders)) as pool:
        assert sorted(pool.map(gets, folders)) == [False, False, True]


def test_nobody_waits_after_a_clean_stop(folders, monkeypatch):
    monkeypatch.setattr(lease.time, "sleep", None)
    monkeypatch.setattr(lease, "_PARTING_SECONDS", 120)
    moved = []
    for folder in (folders[0], folders[1], folders[1]):
        with folder.claim("learner") as claim:
            moved.append(claim.moved)
    assert moved == [False, True, False]


def test_a_restart_in_the_same_folder_does_not_wait(folders, killed, monkeypatch):
    monkeypatch.setattr(lease.time, "sleep", None)
    for _ in range(2):
        with folders[0].claim("learner") as claim:
            assert not claim.moved


def test_a_holder_that_was_replaced_no_longer_uses_kafka(folders, killed, monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 0.2)
    first, second, _ = folders
    with first.claim("learner") as claim:
        run = run_of(stored_config(first), first)
        with Run(first, run.log, run.holdout, run.window, lease=claim).connect() as stream:
            stream.post("windows", 0, {"number": 1})
            with second.claim("learner"):
                with pytest.raises(RunError, match=r"has lost its job \(learner\)"):
                    stream.post("windows", 0, {"number": 2})
                with pytest.raises(RunError, match="has lost its job"):
                    stream.last_note("windows", 0)
            assert stream.log.end(stream.topic("windows")) == {0: 1}


def test_a_lost_confirmation_does_not_cost_the_lease(s3, folders, killed, monkeypatch):
    swap, sent = BucketPath.swap, set()

    def twice_at_first(file, content, tag):
        if file.url not in sent:
            sent.add(file.url)
            swap(file, content, tag)
        return swap(file, content, tag)

    monkeypatch.setattr(BucketPath, "swap", twice_at_first)
    with folders[0].claim("replay") as claim:
        sent.clear()
        claim.write("note.json", "{}")
    assert (root(s3) / "note.json").read_bytes() == b"{}"


def test_a_damaged_lease_is_waited_out(s3, folders, killed, monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 0.2)
    (root(s3) / "leases/learner.json").put(b"{")
    began = lease.time.monotonic()
    with folders[0].claim("learner"):
        assert lease.time.monotonic() - began >= 0.2
