"""Embedded clients within a whole run."""

import numpy as np
import pytest

from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.factory import build_model
from privdrift.learners.federated.shards import clients_of
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.learners.snapshots.store import SnapshotStore
from privdrift.streams import RunError
from support import plugins
from support.runs import run_jobs
from support.streams import dataset_of, numbered

SMALL = ("federation.clients=3", "learner.model=support.federated:tiny", "data.limit=200")
TRAINING = ("replay", "learner")


def test_each_client_trains_on_its_shard_without_holdouts_and_references_are_sharded_alike(
    tmp_path,
):
    plugins.trained_on.clear()
    spying = "learner.objective=support.plugins:spying", "federation.shards=dirichlet"
    config, folder = run_jobs(tmp_path, *SMALL, *spying, jobs=(*TRAINING, "references"))
    records, holdout = numbered(0, 600), run_of(config, folder).holdout
    roles, clients = holdout.roles(records), clients_of(records, holdout, config.federation)
    expected = [
        np.flatnonzero(trains & (clients == client)).tolist()
        for trains in (~roles.holdout, ~roles.audited)
        for client in (1, 2, 3)
    ]
    assert sorted(sorted(set(ids)) for ids in plugins.trained_on.values()) == sorted(expected)


def test_crashes_change_nothing_and_old_snapshots_keep_models_but_not_clients_state(
    tmp_path, monkeypatch
):
    settings = *SMALL, "federation.per_round=2", "federation.keep_models=true"
    config, _ = run_jobs(tmp_path / "calm", *settings, jobs=TRAINING)
    write, crashed = SnapshotStore.write, set()

    def crashing(store, manifest, files):
        if manifest.number in {2, 5} - crashed:
            crashed.add(manifest.number)
            raise RunError("crash")
        return write(store, manifest, files)

    monkeypatch.setattr(SnapshotStore, "write", crashing)
    for _ in range(2):
        with pytest.raises(RunError, match="crash"):
            run_jobs(tmp_path / "shaken", *settings, jobs=TRAINING)
    run_jobs(tmp_path / "shaken", *settings, jobs=TRAINING)
    calm, shaken = (LEARNER.store(tmp_path / name) for name in ("calm", "shaken"))
    assert shaken.manifest(6).checksums == calm.manifest(6).checksums
    assert calm.manifest(6).facts[MODEL]["clients_trained"] == 2

    assert [n for n in calm.numbers() if any(calm.manifest_file(n).parent.glob("*.state.*"))] == [
        5,
        6,
    ]
    first, records = calm.manifest(1), numbered(0, 9)
    model = build_model(config.recipe, dataset_of().schema, "cpu", b"")
    scores = set()
    for file in (first.model_file(MODEL), *first.client_files(MODEL).values()):
        model.load(calm.read(first, file))
        scores.add(model.scores(records.x).tobytes())
    assert len(scores) == 3
