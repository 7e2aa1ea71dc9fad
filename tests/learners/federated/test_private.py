"""DP-SGD within embedded clients."""

import numpy as np
import pytest

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.learners.snapshots.store import SnapshotStore
from privdrift.streams import InputError, RunError
from support.federated import TABLE, learner_of, records, tensors
from support.runs import run_jobs


def test_nothing_depends_on_the_datas_size_or_range_and_local_epochs_fit_the_budget():
    dp = {"epsilon": 3, "rate": 1, "steps": 2, "bounds": {"*": (0, 10)}}
    federation = {"clients": 3, "local_epochs": 2, "keep_models": True}
    learner = learner_of(federation, TABLE, dp, epochs=2, model="mlp")
    assert list(learner.learn(records(1), 1, 1)) == [None, None]
    own = [tensors(learner, f"client-{number}.{WEIGHTS}")["1.weight"] for number in (1, 2, 3)]
    after, facts = tensors(learner), learner.facts()
    assert not np.array_equal(own[0], own[1])
    assert after["1.weight"] == pytest.approx(np.mean(own, axis=0), abs=1e-6)
    assert after["privdrift.encoder.mean"].tolist() == [5, 5, 5]
    assert (facts["clients_trained"], facts["steps"], facts["private"]) == (3, 2 * 2 * 2, True)
    assert 2.99 < facts["epsilon_spent"] <= 3


def test_an_unreachable_budget_is_refused_before_any_client_trains():
    with pytest.raises(InputError, match="no noise reaches"):
        learner_of({"clients": 2}, dp={"epsilon": 0.01, "rate": 1})


def test_a_round_that_a_crash_undid_is_still_charged(tmp_path, monkeypatch):
    settings = "federation.clients=2", "data.limit=40", "learner.model=support.federated:tiny"
    settings += ("dp.noise=2", "dp.rate=1", "dp.steps=2")
    with monkeypatch.context() as patch, pytest.raises(RunError, match="ZeroDivisionError"):
        patch.setattr(SnapshotStore, "write", lambda *_: 1 / 0)
        run_jobs(tmp_path, *settings, jobs=["replay", "learner"])
    run_jobs(tmp_path, *settings, jobs=["learner"])
    assert LEARNER.store(tmp_path).manifest(1).facts[MODEL]["steps"] == 2 + 2
