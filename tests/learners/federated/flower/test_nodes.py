"""The engine and the nodes' code in one process, with a clock that need not be waited for."""

import json
from dataclasses import replace

import pytest
from opacus.accountants import RDPAccountant

from privdrift.learners.federated.flower.messages import NodeMessage
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from privdrift.learners.snapshots.store import SnapshotStore
from privdrift.streams import RunError
from privdrift.streams.run.folder import RunFolder
from support.fleet import fleet_in
from support.runs import run_jobs

SMALL = ("federation.clients=3", "learner.model=support.federated:tiny", "data.limit=60")
FLOWER = (*SMALL, "federation.engine=flower")
PRIVATE = ("dp.noise=2", "dp.rate=1", "dp.steps=2", "dp.seed=1", "dp.canaries=10")
TRAINING = ("replay", "learner")


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return fleet_in(tmp_path / "run", monkeypatch)


def manifests(out, model_set=LEARNER):
    store = model_set.store(out)
    return [store.manifest(number) for number in store.numbers()]


def counts(out, name):
    return [manifest.facts[MODEL][f"clients_{name}"] for manifest in manifests(out)]


@pytest.mark.slow
@pytest.mark.parametrize("more", [("federation.per_round=2", "learner.buffer=9"), PRIVATE])
def test_nodes_train_as_embedded_clients_do_and_a_round_asked_twice_is_trained_once(
    tmp_path, fleet, monkeypatch, more
):
    jobs = (*TRAINING, "references")
    run_jobs(tmp_path / "embedded", *SMALL, *more, jobs=jobs)
    write = SnapshotStore.write
    with monkeypatch.context() as patch, pytest.raises(RunError, match="ZeroDivisionError"):
        patch.setattr(SnapshotStore, "write", lambda s, m, f: 1 / (m.number - 4) and write(s, m, f))
        run_jobs(tmp_path / "run", *FLOWER, *more, jobs=jobs)
    run_jobs(tmp_path / "run", *FLOWER, *more, jobs=jobs)
    for model_set, name in ((LEARNER, MODEL), (REFERENCES, "offline-1")):
        found, expected = (
            [
                (m.checksums[m.model_file(name)], m.facts)
                for m in manifests(tmp_path / out, model_set)
            ]
            for out in ("run", "embedded")
        )
        assert len(found) == 6
        assert found == expected


def test_a_stalled_client_costs_one_timeout_is_charged_for_its_reply_and_comes_back(
    tmp_path, fleet
):
    fleet.twist = lambda node, turn, reply: None if node == 2 and (1, 1) < turn < (3, 1) else reply
    run_jobs(tmp_path / "run", *FLOWER, *PRIVATE, "dp.disjoint=false", jobs=TRAINING)
    assert counts(tmp_path / "run", "stalled") == [0, 1, 1, 1, 0, 0]
    assert counts(tmp_path / "run", "trained") == [3, 2, 2, 2, 3, 3]
    assert 600 < fleet.now < 700

    store, accountant = LEARNER.store(tmp_path / "run"), RDPAccountant()
    told = json.loads(store.read(store.manifest(6), f"{MODEL}.clients.json"))["told"]
    assert [told[client]["steps"] for client in "123"] == [12, 2 * (3 + 1), 12]
    accountant.history = [(2, 1, 12)]
    worst = store.manifest(6).facts[MODEL]["epsilon_spent"]
    assert worst == pytest.approx(accountant.get_epsilon(1e-5))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda reply: NodeMessage({"error": "its process was killed"}), "failed"),
        (lambda reply: replace(reply, weights=reply.weights[:-4]), "failed"),
        (lambda reply: replace(reply, weights=reply.weights[:-4] + b"\xff" * 4), "diverged"),
    ],
)
def test_a_node_that_fails_or_sends_bad_weights_is_left_out_without_a_wait(
    tmp_path, fleet, spoil, cause
):
    fleet.twist = lambda node, turn, reply: spoil(reply) if (node, turn) == (3, (2, 1)) else reply
    run_jobs(tmp_path / "run", *FLOWER, jobs=TRAINING)
    assert counts(tmp_path / "run", cause) == [0, 0, 1, 0, 0, 0]
    assert fleet.now == 0


def test_a_missing_node_is_awaited_once_and_too_few_stop_the_run(tmp_path, fleet):
    del fleet.nodes[3]
    run_jobs(tmp_path / "run", *FLOWER, jobs=TRAINING)
    assert counts(tmp_path / "run", "failed") == [1] * 6
    assert 600 <= fleet.now < 700
    fleet.nodes = {1: (tmp_path / "alone", 1)}
    with pytest.raises(RunError, match=r"1 of 3 clients answered.*client 2 has no node online"):
        run_jobs(tmp_path / "alone", *FLOWER, jobs=TRAINING)


def test_a_node_of_another_run_or_with_anothers_number_is_named(tmp_path, fleet):
    RunFolder.create(tmp_path / "other", run_jobs(tmp_path / "x", jobs=["replay"])[1].config, 1)
    fleet.nodes[3] = tmp_path / "other", 3
    with pytest.raises(RunError, match=r"client 3 failed: the run\.json in .* of another run"):
        run_jobs(tmp_path / "run", *FLOWER, "federation.min_clients=3", jobs=TRAINING)
    fleet.nodes[3] = tmp_path / "other", 2
    with pytest.raises(RunError, match="both say that they are client 2"):
        run_jobs(tmp_path / "run", *FLOWER, jobs=TRAINING)
