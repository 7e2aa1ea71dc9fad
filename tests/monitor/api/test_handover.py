"""What is new, what is refused, and what survives."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from privdrift.monitor import Monitor
from privdrift.monitor.api.record_store import RecordStore
from privdrift.monitor.history.history import History
from privdrift.streams import InputError
from support.own_loop import Spy, allowed, auc, audited, privacy_alerts, table, tree
from support.runs import audits

KEYED = {"label": "y", "id": "key", "seed": 1}


def roles(monitor, records):
    """Members and holdouts, as the public answers imply them."""
    trains, reference = (monitor.may_train(records, reference=r) for r in (False, True))
    return trains & ~reference, ~trains


def test_the_auc_is_scikit_learns_on_the_members_and_holdouts(tmp_path):
    records, monitor = table(0, 4000), Monitor(tmp_path, **KEYED)
    model = tree(allowed(monitor, records), depth=12)
    assert monitor.observe(records) == 4000
    findings = monitor.audit(model)
    member, holdout = roles(monitor, records)
    right = model.predict_proba(records[["a", "b"]])[np.arange(4000), records.y]
    expected = roc_auc_score(member[member | holdout], right[member | holdout])
    assert auc(findings) == pytest.approx(expected, abs=1e-3)
    assert 0.08 < holdout.mean() < 0.12
    assert audits(tmp_path)[-1].verdict == findings.verdict
    assert findings.verdict.weak


@pytest.mark.parametrize("key", ["key", None])
def test_a_grown_and_reordered_table_adds_only_what_is_new(tmp_path, key, caplog):
    first, more = table(0, 1500), table(1500, 2200)
    options = KEYED | {"id": key, "features": ["a", "b"], "outputs": "logits"}
    with Monitor(tmp_path, **options) as monitor:
        answers = monitor.may_train(first)
        monitor.observe(first)
        monitor.audit(Spy())
    with Monitor(tmp_path, **options) as monitor:
        assert monitor.observe(pd.concat([first, more]).sample(frac=1, random_state=0)) == 700
        assert "refit=True" in caplog.text
        assert monitor.observe(more) == 0
        assert (monitor.may_train(first[::-1]) == answers[::-1]).all()
        findings = monitor.audit(Spy())
        assert audited(findings, "window-2") == (~monitor.may_train(more, reference=True)).sum()
    assert findings.snapshot == "2"


def test_a_record_under_a_known_id_is_audited_once_and_an_edit_is_reported(tmp_path):
    records, monitor = table(0, 1000), Monitor(tmp_path, **KEYED, outputs="logits")
    assert monitor.observe(pd.concat([records, records]), trained=allowed(monitor, records)) == 1000
    assert monitor.audit(Spy()).warnings == []
    assert monitor.observe(records[:40].assign(a=0.0)) == 0
    findings = monitor.audit(Spy())
    assert audited(findings) == (~monitor.may_train(records, reference=True)).sum()
    assert "40 records have the id of another" in findings.warnings[0]


def test_a_record_is_audited_once_its_label_arrives(tmp_path):
    records, monitor = table(0, 2000), Monitor(tmp_path, **KEYED, outputs="logits")
    pooled = ~monitor.may_train(records, reference=True)
    monitor.observe(records.assign(y=records.y.where(records.key < 1200)))
    assert audited(monitor.audit(Spy())) == pooled[:1200].sum()
    assert monitor.observe(records) == 800
    assert audited(monitor.audit(Spy())) == pooled.sum()


def test_a_refitted_model_is_judged_on_records_older_than_eight_audits(tmp_path):
    monitor = Monitor(tmp_path, **KEYED, refit=True)
    records = table(0, 9000)
    for night in range(10):
        grown = records[: 8000 + 100 * night]
        monitor.observe(grown)
        findings = monitor.audit(tree(allowed(monitor, grown), depth=2))
        assert findings.verdict.status == "within budget"
    monitor.observe(records)
    findings = monitor.audit(tree(allowed(monitor, records[:8000])))
    assert auc(findings, "table") > 0.68
    assert {"mia_budget", "mia_rise"} <= privacy_alerts(findings)


def test_a_refit_forgets_dropped_rows_and_follows_edited_ones(tmp_path):
    monitor, records = Monitor(tmp_path, **KEYED, refit=True), table(0, 8000)
    monitor.observe(records)
    monitor.audit(tree(allowed(monitor, records)))
    left = records[4000:].assign(y=1 - records.y[4000:])
    assert monitor.observe(left) == 0
    findings = monitor.audit(tree(allowed(monitor, left)))
    assert audited(findings) == (~monitor.may_train(left, reference=True)).sum()
    assert findings.one("accuracy", cohort="all", split="member").value == 1
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("records.sqlite*"))
    assert left.a.iloc[5].tobytes() in stored
    assert records.a.iloc[5].tobytes() not in stored


def test_a_refit_with_many_cohorts_leaves_none_out(tmp_path):
    records = table(0, 6000, site=np.arange(6000) // 500)
    monitor = Monitor(tmp_path, **KEYED, cohort="site", refit=True, outputs="logits")
    monitor.observe(records)
    findings, pooled = monitor.audit(Spy()), ~monitor.may_train(records, reference=True)
    assert audited(findings, "(others)") == pooled[:2500].sum()
    assert audited(findings, "11") == pooled[5500:].sum()
    assert audited(findings) == pooled.sum()


@pytest.mark.parametrize("refit", [False, True])
def test_fit_gets_every_train_record_and_no_audited_one(tmp_path, refit):
    given, records = [], table(0, 3000)

    def fit(rows):
        given.append(rows)
        return tree(rows, depth=3)

    for stop in (2000, 3000):
        with Monitor(tmp_path, **KEYED, fit=fit, refit=refit) as monitor:
            monitor.observe(records[:stop])
            findings = monitor.audit(tree(allowed(monitor, records[:stop])))
            expected = records[monitor.may_train(records, reference=True)]
    pd.testing.assert_frame_equal(given[-1], expected.reset_index(drop=True))
    assert 0.77 < len(expected) / 3000 < 0.83
    assert (findings.verdict.attack, findings.verdict.weak) == ("rmia_offline", False)
    assert auc(findings, attack="rmia_offline") > 0.68


def test_the_first_audit_fixes_the_attack_that_drives_alerts(tmp_path):
    records = table(0, 2000)
    strong, weak = (Monitor(tmp_path / name, **KEYED) for name in ("strong", "weak"))
    model = tree(allowed(strong, records))
    reference = tree(records[strong.may_train(records, reference=True)], depth=3)
    strong.observe(records), weak.observe(records)
    strong.audit(model, reference=reference), weak.audit(model)
    with pytest.raises(InputError, match="rest on the rmia_offline attack"):
        strong.audit(model)
    with pytest.raises(InputError, match="audited model itself"):
        strong.audit(model, reference=model)
    later = weak.audit(model, reference=[reference, reference])
    assert later.verdict.attack == "loss"
    assert auc(later, attack="rmia_offline") > 0.68
    weak.close()
    with pytest.raises(InputError, match="began without fit="):
        Monitor(tmp_path / "weak", **KEYED, fit=tree)


def test_what_would_read_falsely_safe_is_refused_and_leaves_no_trace(tmp_path):
    records, monitor = table(0, 2000), Monitor(tmp_path, **KEYED)
    train = allowed(monitor, records)
    with pytest.raises(InputError, match=f"{2000 - len(train)} of the records in trained= are hol"):
        monitor.observe(records, trained=records)
    with pytest.raises(InputError, match="members are among the records but not in trained="):
        monitor.observe(records, trained=train[:1000])
    with pytest.raises(InputError, match="not one holdout"):
        monitor.observe(train)
    with pytest.raises(InputError, match="nothing to audit"):
        monitor.audit(tree(train))
    for start in range(0, len(train), 100):
        monitor.observe(train[start : start + 100])
    with pytest.raises(InputError, match="not one holdout"):
        monitor.audit(tree(train))
    assert monitor.observe(records, trained=train[::-1]) == 2000 - len(train)
    assert monitor.audit(tree(train)).verdict.status == "over budget"


@pytest.mark.parametrize("declared", ["cutoff", "earlier"])
def test_an_older_model_is_audited_only_on_units_first_seen_later(tmp_path, declared):
    old = table(0, 4000, person=np.arange(4000), day="2026-01-31")
    new = table(4000, 8000, person=np.arange(2000, 6000), day="2026-02-01")
    options = {"cutoff": "2026-02-01"} if declared == "cutoff" else {}
    monitor = Monitor(tmp_path, **KEYED, group="person", time="day", **options)
    monitor.observe(old, trained=old, earlier=declared == "earlier")
    with pytest.raises(InputError, match="older than the run"):
        monitor.audit(tree(old))
    assert monitor.may_train(new)[:2000].all()
    monitor.observe(new)
    findings = monitor.audit(tree(pd.concat([old, allowed(monitor, new)])))
    assert audited(findings) == (~monitor.may_train(new, reference=True)).sum() < 500
    assert auc(findings) > 0.68
    assert "older than the run" in findings.details["note"]


def test_a_unit_that_turns_out_to_be_older_leaves_the_pool(tmp_path):
    records, monitor = table(0, 2000), Monitor(tmp_path, **KEYED, outputs="logits")
    pooled = ~monitor.may_train(records, reference=True)
    monitor.observe(records)
    monitor.audit(Spy())
    monitor.observe(records[:1000], earlier=True)
    assert [audited(monitor.audit(Spy())) for _ in range(2)] == [pooled[1000:].sum()] * 2


def test_bad_records_are_counted_and_mostly_bad_ones_refused(tmp_path, caplog):
    records, monitor = table(0, 1000), Monitor(tmp_path, **KEYED, outputs="logits")
    records.loc[[3, 7], "a"] = np.inf
    assert not monitor.may_train(records)[[3, 7]].any()
    assert [monitor.observe(records) for _ in range(2)] == [998, 0]
    assert "row 4: 'a' is infinite" in caplog.text
    assert monitor.audit(Spy()).one("bad_records").value == 2
    with pytest.raises(InputError, match=r"most records cannot be used \(1,000 of 1,000\)"):
        monitor.observe(records.assign(b=np.inf))


def test_concept_drift_is_measured_only_from_earlier_predictions(tmp_path):
    monitor = Monitor(tmp_path, **KEYED)
    days = [table(start, start + 1000) for start in range(0, 5000, 1000)]
    days = [day.assign(y=((day.a > 0) ^ (n >= 3)).astype(int)) for n, day in enumerate(days)]
    model, history = tree(allowed(monitor, days[0]), depth=1), []
    for day, before in zip(days, (None, model, model, model, None), strict=True):
        monitor.observe(day, before=before)
        history.append(monitor.audit(model))
    assert ["concept_drift" in {a.kind for a in f.alerts} for f in history[:4]] == [0, 0, 0, 1]
    assert history[2].one("prequential_accuracy").value > 0.98
    assert history[3].one("prequential_accuracy").value < 0.02
    for findings in (history[0], history[4]):
        assert not findings.select("concept_drift") + findings.select("prequential_accuracy")
        (gap,) = (gap for gap in findings.gaps if gap.metric == "concept_drift")
        assert "before=model" in gap.reason


def test_the_snapshot_attack_compares_with_the_model_before(tmp_path):
    monitor = Monitor(tmp_path, **KEYED, monitor={"attacks": ["snapshot_difference"]})
    records, before = table(0, 3000), tree(table(5000, 6000), depth=4)
    monitor.observe(records, before=before)
    after = tree(allowed(monitor, records), depth=9)
    member, holdout = roles(monitor, records)
    rows = records[member | holdout]
    p0, p1 = (m.predict_proba(rows[["a", "b"]])[range(len(rows)), rows.y] for m in (before, after))
    fall = np.log(p1.clip(1e-308)) - np.log(p0.clip(1e-308))
    expected = roc_auc_score(member[member | holdout], fall)
    assert auc(monitor.audit(after), attack="snapshot_difference") == pytest.approx(expected, 0.01)


@pytest.mark.parametrize(
    "step", [(RecordStore, "see"), (History, "commit"), (RecordStore, "replace")]
)
def test_a_job_that_fails_at_any_step_gives_the_same_audit_when_run_again(
    tmp_path, monkeypatch, step
):
    def job(folder, records):
        with Monitor(tmp_path / folder, **KEYED) as monitor:
            monitor.observe(records)
            findings = monitor.audit(tree(allowed(monitor, records), depth=9))
        return findings.select("mia_auc"), findings.select("audit_records")

    records = table(0, 2000)
    job("broken", records[:1000]), job("sound", records[:1000])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*step, lambda *_: 1 / 0)
        job("broken", records)
    again, once = (
        [(r.labels, r.value) for part in job(name, records) for r in part]
        for name in ("broken", "sound")
    )
    assert again == once


def test_a_killed_job_keeps_what_it_handed_over_and_nothing_it_only_asked_about(tmp_path):
    code = f"""
import os, sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec  # as where the two are not installed
PathFinder.find_spec = lambda name, *a: None if name in ("pandas", "polars") else find(name, *a)
from privdrift.monitor import Monitor
import numpy as np
x = np.arange(3000.0)[:, None]
monitor = Monitor({str(tmp_path)!r}, seed=1, outputs="logits")
monitor.observe((x[:500], np.arange(500) % 2))
monitor.audit(lambda x: np.zeros((len(x), 2)))
monitor.observe((x[500:1000], np.arange(500) % 2))
monitor.may_train((x, np.arange(3000) % 2))
print("torch" in sys.modules, flush=True)
os.kill(os.getpid(), 9)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-9, "False\n"), done.stderr
    monitor = Monitor(tmp_path, seed=1, outputs="logits")
    handed = np.arange(1000.0)[:, None], np.arange(1000) % 2
    assert audited(monitor.audit(Spy())) == (~monitor.may_train(handed, reference=True)).sum()


def test_one_monitor_has_a_folder_at_a_time(tmp_path):
    first = Monitor(tmp_path, **KEYED)
    with pytest.raises(InputError, match="another Monitor has"):
        Monitor(tmp_path, **KEYED)
    first.close()
    with pytest.raises(InputError, match="closed"):
        first.observe(table(0, 10))
    assert Monitor(tmp_path, **KEYED).observe(table(0, 10)) == 10


def test_arguments_are_open_until_the_first_records_and_fixed_after(tmp_path):
    with Monitor(tmp_path, label="yy", seed=1) as monitor, pytest.raises(InputError, match="'yy'"):
        monitor.may_train(table(0, 100))
    with Monitor(tmp_path, **KEYED) as monitor:
        monitor.may_train(table(0, 100))
    with pytest.raises(InputError, match=r"holdout\.share was 0\.1, not 0\.2"):
        Monitor(tmp_path, **KEYED, holdout={"share": 0.2})
    Monitor(tmp_path, **KEYED, name="churn", monitor={"port": 1234}).close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alerts": {"budgit": 0.7}}, "unknown setting alerts.budgit. Did you mean 'budget'"),
        ({"alerts": {"budget": 2}}, "alerts.budget: Input should be less than 1"),
        ({"monitor": {"every": 2}}, "monitor.every has no effect"),
        ({"cutoff": "2026-01-01"}, "cutoff needs time="),
        ({"label": "y", "features": ["a", "y"]}, "cannot be one of the features"),
        ({"outputs": "probs"}, "outputs is 'probs'"),
        ({"classes": [1, 1.0]}, "classes must list"),
        ({"fit": tree, "holdout": {"share": 0.5}}, "no record for fit"),
    ],
)
def test_wrong_arguments_are_refused_before_a_folder_is_made(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        Monitor(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("months", "status"), [(8, "within budget"), (9, "inconclusive")])
def test_a_cohort_that_was_never_audited_keeps_the_gate_shut(tmp_path, months, status):
    records = table(0, 2000 * months)
    records["month"] = records.key // 2000
    options = {"cohort": "month", "holdout": {"share": 0.5}, "features": ["a", "b"]}
    monitor = Monitor(tmp_path, **KEYED, **options)
    monitor.observe(records)
    findings = monitor.audit(tree(allowed(monitor, records), depth=2))
    assert str(findings.verdict).startswith(f"{status} (weak attacks only). The ")
    assert findings.one("verdict", status=status).value == 1
    with pytest.raises(ValueError, match="Also give: cohort"):
        findings.one("mia_auc", attack="loss")
