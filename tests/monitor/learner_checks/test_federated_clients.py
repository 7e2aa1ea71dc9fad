"""A federation's readings, against scikit-learn on the stored models."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from privdrift.cli.run_folder.closing import close_run
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.factory import build_model
from privdrift.learners.federated.shards import clients_of
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.monitor.catalogue.learners import LEARNERS
from privdrift.streams import Batch, Dataset
from support.federated import DIES, SCHEMA, records
from support.runs import audits, run_jobs
from support.streams import dataset_of, numbered

KEPT = "data.limit=300", "learner.epochs=1", "federation.clients=3", "federation.keep_models=true"
STREAM = numbered(0, 900)


def sites(settings, seed):
    """The client of site b fails on its records, and site c has none."""
    parts = records(100), records(40, site="b", fill=DIES)
    return Dataset(SCHEMA, lambda: [Batch.concat(parts)], size=140)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_jobs(tmp_path_factory.mktemp("clients"), *KEPT)


def chances(run, model_set, file):
    """Of each record's own class, under a model of the last snapshot."""
    config, folder = run
    store, model = (
        model_set.store(folder.path),
        build_model(config.recipe, dataset_of().schema, "cpu", b""),
    )
    model.load(store.read(store.manifest(3), f"{file}.safetensors"))
    return softmax(model.scores(STREAM.x).astype(float), axis=1)[np.arange(900), STREAM.y]


def expected(run, scores, client, first=0):
    holdout = run_of(*run).holdout
    roles, holders = holdout.roles(STREAM), clients_of(STREAM, holdout, run[0].federation)
    rows = roles.audited & (holders == client) & (np.arange(900) >= first)
    return pytest.approx(roc_auc_score(roles.member[rows], scores[rows]), abs=1e-3)


def rmia(own, reference):
    return own / ((1.3 * reference + 0.7) / 2)


@pytest.mark.parametrize("client", [1, 2, 3])
def test_the_global_model_is_audited_on_each_clients_records_of_all_cohorts(run, client):
    scores = rmia(chances(run, LEARNER, "model"), chances(run, REFERENCES, "offline-1"))
    found = audits(run[1].path)[-1].one("mia_client_auc", client=str(client))
    assert found.value == expected(run, scores, client)


@pytest.mark.parametrize("client", [1, 2, 3])
def test_a_clients_own_model_is_audited_on_its_last_shard_against_its_twin(run, client):
    own = chances(run, LEARNER, f"model.client-{client}")
    twin = chances(run, REFERENCES, f"offline-1.client-{client}")
    last = audits(run[1].path)[-1]
    for attack, scores in {"loss": own, "rmia_offline": rmia(own, twin)}.items():
        found = last.one("mia_client_model_auc", attack=attack, client=str(client))
        assert found.value == expected(run, scores, client, first=600)


def test_the_summary_shows_both_by_client(run, capsys):
    close_run(*run)
    shown, last = capsys.readouterr().out, audits(run[1].path)[-1]
    for metric in ("mia_client_auc", "mia_client_model_auc"):
        highest = max(last.select(metric, client="2"), key=lambda r: (r.low is not None, r.value))
        assert f"{highest.value:.3f}" in shown


def test_monitor_slices_bounds_the_clients_and_absent_references_leave_the_loss(tmp_path):
    few = "data.limit=100", "monitor.slices=2", "monitor.every=3", "monitor.patience=0.01"
    run_jobs(tmp_path, *KEPT, *few, jobs=("replay", "learner", "monitor"), supervised=False)
    (found,) = audits(tmp_path)
    assert [r.labels["attack"] for r in found.select("mia_client_model_auc")] == ["loss"] * 2
    assert [g.labels for g in found.gaps if g.metric == "mia_client_model_auc"] == [
        {"attack": "rmia_offline"}
    ]
    assert (
        sum(
            "2 commonest of 3 values of client" in w or "2 of 3 clients" in w
            for w in found.warnings
        )
        == 2
    )


def test_clients_dropped_between_audits_are_counted(tmp_path, capsys):
    run = run_jobs(
        tmp_path,
        *(f"data.name={__name__}:sites", "learner.objective=support.federated:fragile"),
        *("federation.clients=3", "federation.shards=column", "federation.column=domain"),
        *("federation.values=a,b,c", "federation.keep_models=true", "learner.epochs=3"),
        *("monitor.every=3", "probes.every=0", "references.offline=0"),
    )
    (found,) = audits(tmp_path)
    outcomes = {r.labels["outcome"]: r.value for r in found.select("round_clients")}
    assert outcomes == {"trained": 1, "empty": 1, "failed": 1, "stalled": 0, "diverged": 0}
    assert found.one("dropped_clients").value == 3
    assert [r.labels["client"] for r in found.select("mia_client_model_auc")] == ["1"]
    close_run(*run)
    assert (
        "1 trained, 1 empty, 1 failed. Dropped from all rounds so far: 3."
        in capsys.readouterr().out
    )


def test_an_ordinary_run_has_none_of_this(tmp_path):
    run_jobs(tmp_path, "data.limit=200", "monitor.every=9", "references.offline=0")
    (found,) = audits(tmp_path)
    assert not {r.metric for r in (*found.readings, *found.gaps)} & {m.name for m in LEARNERS}
    assert not [r for r in found.select("alert") if r.labels["kind"].startswith("dp_")]
    assert found.one("epsilon_lower_bound")
