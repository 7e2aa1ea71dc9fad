"""A store that is away in the midst of an audit costs no reading, whichever probe meets it."""

import errno
from pathlib import Path

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.streams import RunError
from privdrift.streams.storage import s3 as s3_client
from support.buckets import requests, storage
from support.runs import audits, run_jobs

CLIENTS = ("federation.clients=2", "federation.keep_models=true", "references.offline=0")
CLIENTS += ("learner.epochs=1", "data.limit=300")


def trained(out, *settings):
    """The file of a client's model, which only the probe `client_models` reads."""
    run_jobs(out, *settings, jobs=["replay", "learner"])
    store = LEARNER.store(out)
    return store.file(manifest := store.manifest(2), manifest.client_files(MODEL)[1])


def successes(out):
    return [each.one("probe_success", probe="client_models").value for each in audits(out)]


def test_a_bucket_that_is_away_during_a_probe_stops_the_audit(s3, tmp_path, monkeypatch):
    file = trained(tmp_path, *storage(s3), *CLIENTS)

    def away(made):
        if file.url.endswith(made[-1][1]):
            raise ConnectionResetError

    monkeypatch.setattr(s3_client, "PATIENCE_SECONDS", 0)
    with requests(monkeypatch, away), pytest.raises(RunError, match="cannot reach"):
        run_jobs(tmp_path, *storage(s3), *CLIENTS, jobs=["monitor"])
    run_jobs(tmp_path, *storage(s3), *CLIENTS, jobs=["monitor"])
    assert successes(tmp_path) == [1, 1, 1]


def test_so_does_a_disk_but_a_damaged_file_costs_only_its_probe(tmp_path, monkeypatch):
    file, read = trained(tmp_path, *CLIENTS), Path.read_bytes

    def failing(path):
        if path == file:
            raise OSError(errno.EIO, "Input/output error")
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", failing)
        with pytest.raises(RunError, match="Input/output error"):
            run_jobs(tmp_path, *CLIENTS, jobs=["monitor"])
    assert successes(tmp_path) == [1]
    file.write_bytes(b"cut")
    run_jobs(tmp_path, *CLIENTS, jobs=["monitor"])
    assert successes(tmp_path) == [1, 0, 1]
