"""Manifests and run.json: damage is found, and a fresh checksum lets no wrong value in."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest
from fuzz.mutations import mutated

from privdrift.cli.run_folder.opening import stored_config
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.learners.snapshots.store import Damaged, SnapshotStore
from privdrift.streams import InputError
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.storage.checksums import seal
from support.buckets import manifest, opened

ROUNDS = 10 * int(os.environ.get("PRIVDRIFT_FUZZ_ROUNDS", "20"))


def changes(sample):
    """Each changed input as it is and, where it is still an object, with its checksum mended."""
    for number in range(ROUNDS):
        yield (content := mutated(sample, Random(number))), False
        try:
            fields = json.loads(content)
            _ = fields["format"], fields.pop("checksum")
            resealed = json.dumps(seal(fields)).encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
        yield resealed, True


@pytest.fixture
def store(tmp_path):
    store = SnapshotStore(tmp_path)
    store.write(manifest(7), {"model.safetensors": b"weights"})
    return store


def test_every_changed_digit_of_a_manifest_is_damage(store):
    sample = store.manifest_file(7).read_bytes()
    for digit in re.finditer(rb"[0-9]", sample):
        other = b"%d" % ((int(digit[0]) + 1) % 10)
        store.manifest_file(7).write_bytes(sample[: digit.start()] + other + sample[digit.end() :])
        with pytest.raises(Damaged):
            store.manifest(7)


def test_a_changed_manifest_is_refused_or_usable(store):
    sound = store.manifest(7)
    for content, resealed in changes(sound.dump()):
        store.manifest_file(7).write_bytes(content)
        with suppress(Damaged, InputError):
            found = store.verify(7)
            assert resealed or found == sound
            assert 1 <= found.epoch <= found.epochs
            assert sum(found.position.values()) + found.records >= 0
            assert all(int(partition) >= 0 for partition in found.position)
            assert found.client_files(MODEL) == {}


@pytest.mark.parametrize("name", ["../run.json", "/etc/hostname", "a/b", ".draft", "a\0", ""])
def test_a_manifest_names_no_file_outside_its_snapshot(store, name):
    store.manifest_file(7).write_bytes(manifest(7).holding({name: b""}).dump())
    with pytest.raises(Damaged, match="'checksums' has an impossible value"):
        store.manifest(7)


def shared(run):
    """All but what a user may edit."""
    own = re.compile(r"brokers|security_protocol|ssl_.*|sasl_.*|device|precision|compile|threads")
    sections = {
        name: {key: value for key, value in run.config[name].items() if not own.fullmatch(key)}
        for name in ("log", "learner")
    }
    return replace(run, config=run.config | sections)


def test_a_changed_run_file_is_refused_or_usable(tmp_path):
    sound = opened(tmp_path)
    sound = sound.pin(sound.config | {"storage": {"url": "s3://bucket/run", "endpoint": None}})
    for content, resealed in changes((tmp_path / "run.json").read_bytes()):
        (tmp_path / "run.json").write_bytes(content)
        with suppress(InputError):
            found = RunFolder.open(tmp_path)
            assert resealed or shared(found) == shared(sound)
            assert len(found.key) == len(found.signing_key) == 32
            LEARNER.store(tmp_path)
            stored_config(found)
