"""What the snapshots on disk and those in a bucket must both do."""

import hashlib
import re
from pathlib import Path

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.learners.snapshots.recovery import newest_sound
from privdrift.learners.snapshots.store import Damaged
from privdrift.streams import InputError
from privdrift.streams.formats import Format
from privdrift.streams.storage.checksums import dump_sealed, load_sealed
from support.buckets import manifest, opened, storage

FILES = {"model.safetensors": bytes(range(256)), "model.optimiser.safetensors": b""}


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    settings = storage(request.getfixturevalue("s3")) if request.param == "bucket" else ()
    folder = opened(tmp_path, *settings)
    with folder.claim("learner"):
        yield folder


@pytest.fixture
def store(folder):
    return LEARNER.store(folder.path)


def overwrite(file, content):
    if content is None:
        return file.unlink() if isinstance(file, Path) else file.delete()
    file.write_bytes(content) if isinstance(file, Path) else file.put(content)


def test_another_reader_at_once_sees_what_was_written(folder, store):
    reader = LEARNER.store(folder.path)
    assert (reader.numbers(), reader.has(1)) == ([], False)
    for number in (1, 2, 10, 100_000_000):
        written = store.write(manifest(number), FILES)
        assert reader.numbers()[-1] == number
        assert reader.verify(number) == written
    assert written.checksums == {n: hashlib.sha256(c).hexdigest() for n, c in FILES.items()}
    assert {name: reader.read(written, name) for name in FILES} == FILES
    assert REFERENCES.store(folder.path).numbers() == []
    assert (folder.path / "snapshots").exists() == (folder.bucket is None)


@pytest.mark.parametrize("content", [b"other", None])
def test_a_damaged_file_is_named_passed_over_and_mended(store, content):
    first, second = (store.write(manifest(number), FILES) for number in (1, 2))
    for file in (store.file(second, "model.safetensors"), store.manifest_file(2)):
        overwrite(file, content)
        with pytest.raises(Damaged, match=re.escape(f"{file} is damaged")):
            store.verify(2)
        assert store.has(2)
        assert newest_sound(store) == first
        store.write(manifest(2), FILES)
        assert newest_sound(store) == second


def test_a_manifest_under_another_number_is_damage(store):
    first, _ = (store.write(manifest(number), FILES) for number in (1, 2))
    overwrite(store.manifest_file(2), first.dump())
    with pytest.raises(Damaged, match="that of snapshot 1"):
        store.manifest(2)


def test_a_newer_format_asks_for_an_upgrade(store):
    fields = load_sealed(store.write(manifest(1), FILES).dump(), Format(), "")
    overwrite(store.manifest_file(1), dump_sealed(fields, Format(dict)))
    with pytest.raises(InputError, match="Upgrade"):
        store.manifest(1)


def test_discarding_spares_those_that_are_kept_or_later(store):
    for number in range(1, 6):
        store.write(manifest(number), FILES)
    store.discard(3, {2})
    assert store.numbers() == [2, 4, 5]
    assert [store.has(number) for number in range(1, 6)] == [False, True, False, True, True]
    assert all(map(store.is_sound, (2, 4, 5)))
    with pytest.raises(Damaged, match=r"snapshot 3 is missing .* retention\.snapshots"):
        store.manifest(3)


def test_only_the_newest_two_keep_their_clients_state(store):
    files = FILES | {"model.client-1.state.buffer": b"state", "model.client-1.safetensors": b"own"}
    written = [store.write(manifest(number), files) for number in (1, 2, 3)]
    held = [[name for name in files if store.file(each, name).exists()] for each in written]
    assert held == [[*FILES, "model.client-1.safetensors"], list(files), list(files)]
