"""A write to the bucket is many requests, and may break or stall between any two."""

import socket
import sys
from itertools import count

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.learners.snapshots.store import Damaged
from privdrift.streams import InputError, RunError
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.storage import bucket, lease
from privdrift.streams.storage import s3 as s3_client
from support.buckets import dying_after, manifest, opened, requests, root, storage
from support.crashes import Crash


def files(text):
    return {name: f"{text} {name}".encode() for name in ("model.safetensors", "model.account.json")}


def held(store, number):
    found = store.verify(number)
    return {name: store.read(found, name) for name in found.checksums}


@pytest.fixture(autouse=True)
def _no_heartbeat(monkeypatch):
    """A killed or stalled process has none, and never releases its lease."""
    monkeypatch.setattr(lease.Lease, "_beat", lambda *_: None)
    monkeypatch.setattr(lease, "TERM_SECONDS", 3600)


@pytest.fixture
def folder(s3, tmp_path):
    return opened(tmp_path / "first", *storage(s3))


@pytest.fixture
def other(folder, tmp_path):
    """The same run on another disk."""
    (path := tmp_path / "second").mkdir()
    return RunFolder(path, folder.id, folder.key, folder.signing_key, {}).pin(folder.config)


def test_a_write_that_breaks_after_any_request_is_whole_or_absent(s3, folder, monkeypatch):
    store, outcomes = LEARNER.store(folder.path), []
    for number in count(1):
        try:
            with folder.claim("learner"), requests(monkeypatch, dying_after(number - 1)):
                store.write(manifest(number), files("first"))
            break
        except Crash:
            seen = number in store.numbers()
        assert not seen or held(store, number) == files("first")
        with folder.claim("learner"):
            outcomes.append((seen, committed := number in store.numbers()))
            if not committed:
                store.write(manifest(number), files("second"))
        assert held(store, number) == files("first" if committed else "second")
    # A listing, two uploads, a look, the decision; only the manifest is left for the restart.
    assert outcomes == [(False, False)] * 5 + [(False, True)]
    assert len((root(s3) / "snapshots/learner/files").names()) == 2 * number


def test_deleting_that_breaks_after_any_request_leaves_whole_snapshots(s3, folder, monkeypatch):
    store = LEARNER.store(folder.path)
    with folder.claim("learner"):
        for number in range(1, 8):
            store.write(manifest(number), files(number))
            with requests(monkeypatch, dying_after(number - 1)) as made:
                try:
                    store.discard(number, ())
                except Crash:
                    assert len(made) == number
            assert all(map(store.is_sound, store.numbers()))
            store.discard(number, ())
            assert (root(s3) / "snapshots").names() == []


@pytest.mark.parametrize("stall", range(6))
def test_a_writer_that_stalls_and_is_replaced_changes_nothing(folder, other, monkeypatch, stall):
    """Stalled before its last request, it has committed, and its successor goes on from that."""
    monkeypatch.setattr(lease, "TERM_SECONDS", 0.2)
    theirs = LEARNER.store(other.path)

    def take_over(made):
        if len(made) == stall + 1:
            with other.claim("learner"):
                assert theirs.numbers() == ([1] if stall == 5 else [])
                theirs.write(manifest(1), files("successor"))

    with folder.claim("learner"), requests(monkeypatch, take_over):
        try:
            LEARNER.store(folder.path).write(manifest(1), files("stalled"))
            fault = ""
        except RunError as error:
            fault = str(error)
    assert ("has lost its job" in fault) == (stall < 5)
    assert held(theirs, 1) == files("successor")


def test_only_the_holder_of_a_claim_changes_the_bucket(folder):
    with pytest.raises(RunError, match="has claimed the job"):
        LEARNER.store(folder.path).write(manifest(1), files(1))


def test_reading_a_snapshot_lists_nothing_and_a_listing_has_every_page(folder, monkeypatch):
    monkeypatch.setattr(bucket, "_PAGE", 2)
    store = LEARNER.store(folder.path)
    with folder.claim("learner"):
        for number in range(1, 6):
            store.write(manifest(number), files(number))
    assert store.numbers() == [1, 2, 3, 4, 5]
    with requests(monkeypatch) as made:
        store.read(store.manifest(4), "model.safetensors")
    assert [method for method, _ in made] == ["get_object"] * 2


def test_a_store_that_is_briefly_away_is_waited_for(folder, monkeypatch, caplog):
    def away(made):
        if len(made) % 3 == 1:
            raise ConnectionResetError

    store = LEARNER.store(folder.path)
    with folder.claim("learner"), requests(monkeypatch, away):
        store.write(manifest(1), files(1))
        assert held(store, 1) == files(1)
    assert "is away" in caplog.text


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("unreachable", RunError, "cannot reach s3://.* at http://127.0.0.1"),
        ("AWS_ACCESS_KEY_ID", InputError, "InvalidAccessKeyId.*Check AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", InputError, "SignatureDoesNotMatch.*Check AWS_ACCESS_KEY_ID"),
        ("bucket", InputError, "bucket of s3://absent/run.* does not exist"),
        ("extra", InputError, r"pip install '\.\[s3\]'"),
    ],
)
def test_a_fault_of_the_store_is_neither_damage_nor_emptiness(
    s3, folder, monkeypatch, request, fault, kind, message
):
    s3_client.client_of.cache_clear()
    request.addfinalizer(s3_client.client_of.cache_clear)
    monkeypatch.setattr(s3_client, "PATIENCE_SECONDS", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if fault == "unreachable":
            s3 = s3 | {"endpoint": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        elif fault == "bucket":
            s3 = s3 | {"url": "s3://absent/run"}
        elif fault == "extra":
            monkeypatch.setitem(sys.modules, "s3fs", None)
        else:
            monkeypatch.setenv(fault, "mistaken-credential")
        store = LEARNER.store(folder.pin(folder.config | {"storage": s3}).path)
        fresh = folder.path.with_name("fresh")
        uses = store.numbers, lambda: store.has(1), lambda: store.is_sound(1)
        for use in (*uses, lambda: opened(fresh, *storage(s3))):
            with pytest.raises(kind, match=message) as raised:
                use()
            assert not isinstance(raised.value, Damaged)
            assert "mistaken-credential" not in str(raised.value)
    assert not fresh.exists()
