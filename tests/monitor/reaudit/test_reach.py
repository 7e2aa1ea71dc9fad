"""A reaudit finds the model and the records of the first audit again, or says why it cannot."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest

from privdrift.learners.external.publishing import publish
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.streams import RunError
from support.onnx_files import linear
from support.reaudits import (
    HARMLESS,
    ORACLE,
    aucs,
    checks,
    command,
    of_the_first_release,
    reaudit,
    results,
    said,
)
from support.runs import audits, run_jobs
from support.topics import Topic, loan

pytestmark = pytest.mark.slow
LONG = (
    *("data.name=support.reaudits:many_cohorts", "learner.model=river.softmax", "learner.epochs=1"),
    *("window.size=200", "monitor.pool=150", "monitor.every=3", "monitor.perturbations=0"),
)
"""Each cohort has two windows and more units than the pool takes, and the first ones leave it."""


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    run_jobs(out := tmp_path_factory.mktemp("passed"), *HARMLESS)
    return out


@pytest.fixture
def out(passed, tmp_path):
    return shutil.copytree(passed, tmp_path / "run")


def assert_repeats(out, *attacks, words=()):
    first = {int(a.snapshot): [*map(asdict, a.readings)] for a in audits(out)}
    _, lines = reaudit(out, "all", "--dry-run", *words)
    assert lines.keys() == first.keys()
    for number, line in lines.items():
        assert line["obstacle"] is None
        for attack in attacks:
            assert aucs(line["readings"], attack) == pytest.approx(aucs(first[number], attack))
    assert all(aucs(line["readings"], attack) for attack in attacks)
    return lines


def test_the_same_attacks_read_the_same_on_every_snapshot(out):
    assert_repeats(out, "loss", "rmia_offline", "snapshot_difference")


def test_a_pool_that_has_moved_on_is_read_from_the_log_again(tmp_path):
    run_jobs(tmp_path, *LONG)
    assert audits(tmp_path)[-1].select("mia_auc", cohort="(older)")
    assert_repeats(tmp_path, "loss", "rmia_offline")


@pytest.mark.parametrize("kind", ["table", "images", "online", "federated", "private", "river"])
def test_a_run_of_the_first_release_gets_the_attacks_of_this_one(kind, tmp_path):
    out = of_the_first_release(kind, tmp_path)
    lines = assert_repeats(out, "loss")
    assert all(aucs(line["readings"], "learned") for line in lines.values())
    assert (reaudit(out, "all", "--attacks", ORACLE)[0], checks(out, 1, 2)) == (3, [3, 3])
    stored = command("history", out, "--json").stdout.splitlines()
    then = json.loads((tmp_path / "then.json").read_text())
    assert [*map(json.loads, stored)] == then["readings"]


def test_a_pruned_run_of_the_first_release_names_what_is_out_of_reach(tmp_path):
    out = of_the_first_release("pruned", tmp_path)
    kept, (_, lines) = LEARNER.store(out).numbers(), reaudit(out, "all")
    deleted = {n for n, line in lines.items() if "retention.snapshots" in (line["obstacle"] or "")}
    assert deleted == lines.keys() - kept != set()
    assert (lines[44]["reaudit"], lines[44]["obstacle"]) == ("over budget", None)
    shutil.rmtree(LEARNER.store(out).manifest_file(32).parent)  # the end of the window before
    assert "two releases could not be made" in reaudit(out, 44, "--again")[1][44]["obstacle"]


def test_records_that_retention_deleted_put_a_snapshot_out_of_reach(tmp_path):
    run_jobs(tmp_path, *LONG, "retention.windows=1")
    status, lines = reaudit(tmp_path, 3, "newest")
    assert "retention.windows" in lines[3]["obstacle"]
    assert (status, lines[3]["reaudit"], lines[22]["obstacle"]) == (4, None, None)


def test_the_stored_pool_serves_where_the_log_is_trimmed(tmp_path):
    run_jobs(tmp_path, *HARMLESS, "retention.windows=1")
    assert_repeats(tmp_path, "loss")


def test_a_deleted_or_damaged_snapshot_costs_only_itself(out):
    store = LEARNER.store(out)
    shutil.rmtree(store.manifest_file(1).parent)
    manifest = store.manifest(3)
    store.file(manifest, manifest.model_file("model")).write_bytes(b"?")
    status, lines = reaudit(out)
    assert (status, results(lines)) == (4, ["out of reach", "holds", "out of reach"])
    shown = said(command("reaudit", out))
    assert "snapshot 1: the model was deleted" in shown and "is damaged" in shown
    assert checks(out, 1, 2, 3) == [0, 0, 0]


def test_other_weights_under_the_same_number_are_not_reaudited(out):
    store = LEARNER.store(out)
    name = store.manifest(2).model_file("model")
    store.amend(store.manifest(2), {name: store.read(store.manifest(1), name)})
    assert "not those that were audited" in reaudit(out, 2)[1][2]["obstacle"]


def test_without_its_references_a_snapshot_gets_the_other_attacks(out):
    shutil.rmtree(REFERENCES.store(out).manifest_file(2).parent)
    status, lines = reaudit(out, 2)
    assert (status, results(lines), checks(out, 2)) == (4, ["incomplete"], [0])
    assert "rmia_offline, lira_offline, loss_difference could not" in lines[2]["obstacle"]
    assert reaudit(out, 2, "--attacks", ORACLE)[0] == 3


def test_after_much_erasure_a_reaudit_can_show_a_leak_but_confirm_no_pass(out):
    command("erase", out, *range(60))
    assert results(reaudit(out, 1, "--dry-run")[1]) == ["holds"]
    command("erase", out, *range(2700))
    status, lines = reaudit(out, 1)
    assert (status, results(lines), checks(out, 1)) == (4, ["out of reach"], [0])
    assert "were erased" in lines[1]["obstacle"]
    assert (reaudit(out, 1, "--attacks", ORACLE)[0], checks(out, 1)) == (3, [3])
    command("erase", out, *range(3000))
    assert "were erased" in reaudit(out, 1, "--again")[1][1]["obstacle"]


def test_a_lost_log_is_named_and_not_waited_for(out):
    for file in out.glob("log.sqlite*"):
        file.unlink()
    with pytest.raises(RunError, match="the log has no message"):
        reaudit(out)


def test_a_damaged_log_costs_only_the_snapshots_that_need_it(tmp_path):
    run_jobs(tmp_path, *LONG)
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as db, db:
        records = "SELECT id FROM partitions WHERE topic LIKE '%.records'"
        db.execute(
            f"UPDATE messages SET value = x'00' WHERE offset = 0 AND partition IN ({records})"
        )
    _, lines = reaudit(tmp_path, 3, "newest")
    assert ("is damaged" in lines[3]["obstacle"], lines[22]["obstacle"]) == (True, None)


def test_a_trainers_models_are_reaudited_until_the_topic_expires(kafka, tmp_path):
    from kafka import TopicPartition

    topic, model = Topic(kafka, tmp_path), tmp_path / "model.onnx"
    topic.write([loan(n) for n in range(3000)])
    topic.open("own_trainer", "window.size=250", "monitor.pool=100")
    topic.do("replay")
    for number, share in enumerate((0.1, 0.3, 1), 1):
        weights = np.array([[0.001, 0], [0, 0.02 * number], [0, 0]])
        model.write_bytes(linear(weights).SerializeToString())
        offsets = {part: int(share * end) for part, end in topic.state().gated.items()}
        publish(topic.run, topic.config.trainer, model, offsets, None)
        topic.do("monitor")
    assert_repeats(topic.out, "loss")

    with topic.run.connect() as stream, topic.admin() as admin:
        name = stream.topic("records")
        admin.delete_records({TopicPartition(name, 0): stream.log.end(name)[0]})
    _, lines = reaudit(topic.out, "all")
    assert ("has expired" in lines[2]["obstacle"], lines[3]["obstacle"]) == (True, None)
