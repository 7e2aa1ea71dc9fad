import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.monitor import Monitor
from privdrift.streams import InputError

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"id": [f"n-{n}" for n in range(4000)], "a": RANDOM.normal(size=4000)})
TABLE = TABLE.assign(b=RANDOM.normal(size=4000), y=RANDOM.integers(2, size=4000))
BARE, LABELS = TABLE.drop(columns="y"), TABLE[["id", "y"]]
FORMS = {
    "no column": lambda rows: rows,
    "None": lambda rows: rows.assign(y=None),
    "NaN": lambda rows: rows.assign(y=np.nan),
    "polars": lambda rows: pl.DataFrame(rows.to_dict("list")),
}


def fit(records):
    return DecisionTreeClassifier(random_state=0).fit(records[["a", "b"]], records["y"])


def opened(folder, **options):
    return Monitor(folder, **{"label": "y", "id": "id", "seed": 1, "labels": {}} | options)


def counts(findings):
    names = "join_waiting", "join_expired", "joined_labels", "second_labels"
    found = (r for r in findings.readings if r.metric in names and r.value)
    return {" ".join((r.metric, *r.labels.values())): r.value for r in found}


def aucs(findings):
    return [(r.labels, r.value) for r in findings.select("mia_auc", cohort="all")]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_late_labels_give_the_audit_that_whole_records_give(tmp_path, form):
    with opened(tmp_path / "whole", labels=None, fit=fit) as monitor:
        model = fit(TABLE[monitor.may_train(TABLE)])
        monitor.observe(TABLE)
        expected = monitor.audit(model)
    with opened(tmp_path / "late", fit=fit) as monitor:
        assert monitor.observe_labels(LABELS[:500]) == 0
        assert monitor.observe(FORMS[form](BARE)) == 4000
        assert (monitor.may_train(FORMS[form](BARE)) == monitor.may_train(TABLE)).all()
    with opened(tmp_path / "late", fit=fit) as monitor:
        assert monitor.observe_labels(LABELS[:499:-1]) == 3500
        assert monitor.observe_labels(LABELS[:10].assign(y=1 - LABELS.y)) == 0
        found = monitor.audit(model)
    assert found.verdict.status == expected.verdict.status == "over budget"
    assert aucs(found) == aucs(expected) != []
    assert counts(found) == {"joined_labels": 4000, "second_labels": 10}


def test_records_wait_across_audits_within_bounds_and_count_once_for_data_drift(tmp_path):
    def features(findings):
        return [(r.labels, r.value) for r in findings.readings if "feature" in r.labels]

    with opened(tmp_path, labels={"most": 2500}) as monitor:
        model = fit(TABLE[monitor.may_train(BARE)])
        monitor.observe(TABLE[:1000])
        monitor.audit(model)
        monitor.observe(BARE[1000:].assign(a=BARE.a + 1))
        before = monitor.audit(model)
        assert "data_drift" in [alert.kind for alert in before.alerts]
        assert counts(before) == {"join_waiting record": 2500, "join_expired record": 500}
        assert monitor.observe_labels(LABELS[1400:3000], before=model) == 1500
        after = monitor.audit(model)
        assert features(after) == features(before) != []
        assert after.one("prequential_accuracy")
    with opened(tmp_path, labels={"seconds": 1e-6}) as monitor:
        assert monitor.observe_labels({"id": ["n-3000"], "y": [1]}) == 1
        assert counts(monitor.audit(model)) == {
            "joined_labels": 1501,
            "join_expired record": 1499,
            "join_expired label": 100,
        }


@pytest.mark.slow
@pytest.mark.parametrize("expired", ["record", "label"])
def test_a_missed_join_is_a_doubt_until_the_whole_records_are_observed(tmp_path, expired):
    with opened(tmp_path, labels={"seconds": 1e-6}, alerts={"budget": 0.7}) as monitor:
        model = fit(TABLE[3000:][monitor.may_train(TABLE)[3000:]])
        monitor.observe(TABLE[:3000])
        monitor.observe_labels({"id": ["unknown", "n-1"], "y": [0, 1]})
        halves = [(monitor.observe, BARE), (monitor.observe_labels, LABELS)]
        for hand_over, half in halves if expired == "record" else halves[::-1]:
            hand_over(half[3000:])
        verdict = monitor.audit(model).verdict
        assert verdict.status == "inconclusive"
        assert verdict.reason.startswith("1,000 records and their labels")
        monitor.observe(TABLE[3000:3990])
        assert any(w.startswith("10 records and") for w in monitor.audit(model).warnings)
        monitor.observe(TABLE[3990:])
        assert not any("too far apart" in w for w in monitor.audit(model).warnings)


def test_erasure_reaches_what_waits(tmp_path):
    with opened(tmp_path) as monitor:
        monitor.observe(BARE[:100])
        monitor.observe_labels(LABELS[777:778])
    assert CliRunner().invoke(app, ["erase", str(tmp_path), "n-77", "n-777"]).exit_code == 0
    assert b"n-77" not in (tmp_path / "records.sqlite").read_bytes()
    with opened(tmp_path) as monitor:
        assert monitor.observe_labels(LABELS[:100]) == 99
        found = monitor.audit(fit(TABLE[monitor.may_train(TABLE)]))
    assert counts(found)["second_labels"] == 1
    assert not any("too far apart" in warning for warning in found.warnings)


def test_mistakes_are_named_and_change_nothing(tmp_path):
    for options in ({"id": None}, {"refit": True}):
        with pytest.raises(InputError, match="labels= needs id="):
            opened(tmp_path, **options)
    with pytest.raises(InputError, match="Did you mean 'most'"):
        opened(tmp_path, labels={"mots": 1})
    with (
        opened(tmp_path, labels=None) as monitor,
        pytest.raises(InputError, match="no record waits"),
    ):
        monitor.observe_labels(LABELS)
    with opened(tmp_path) as monitor:
        monitor.observe(BARE[:100])
        monitor.observe_labels(LABELS[:1])
        faults = {
            "no column 'y'": BARE,
            "row 2 of the labels has no 'id'": pd.DataFrame({"id": ["n-1", None], "y": [0, 1]}),
            "but earlier records had int64": LABELS[200:].assign(y="yes"),
        }
        for message, labels in faults.items():
            with pytest.raises(InputError, match=message):
                monitor.observe_labels(labels)
        assert monitor.observe_labels(LABELS[:100]) == 99


def doubts(findings):
    return [w for w in findings.warnings if "not joined" in w or "came again" in w]


def harmless(records):
    return DummyClassifier().fit(records[["a", "b"]], records["y"])


@pytest.mark.parametrize("later", ["under other ids", "never"])
def test_labels_that_the_trainer_has_and_the_monitor_lacks_block_the_pass(tmp_path, later):
    with opened(tmp_path, alerts={"budget": 0.7}) as monitor:
        monitor.observe(BARE)
        monitor.observe_labels(LABELS[:3000])
        if later != "never":
            monitor.observe_labels(LABELS[3000:].assign(id=LABELS.id.str.upper()))
        model = harmless(TABLE[monitor.may_train(BARE)])
        waiting = monitor.audit(model)
        assert waiting.verdict.status == "within budget"
        assert any("matched no record" in w for w in waiting.warnings) == (later != "never")
        monitor.may_train(TABLE)
        verdict = monitor.audit(model).verdict
        assert verdict.status == "inconclusive" and verdict.reason.startswith("1,000 records")
        monitor.observe_labels(LABELS[3000:])
        assert monitor.audit(model).verdict.status == "within budget"


PARTLY = TABLE.assign(y=TABLE.y.where(TABLE.index < 3000))


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("calls", [("observe", "may_train"), ("may_train", "observe")])
def test_labels_that_only_the_trainer_has_block_the_pass_where_none_wait(tmp_path, calls, refit):
    with opened(tmp_path, labels=None, refit=refit, alerts={"budget": 0.7}) as monitor:
        for call in calls:
            getattr(monitor, call)(PARTLY if call == "observe" else TABLE)
        verdict = monitor.audit(harmless(TABLE)).verdict
        assert verdict.status == "inconclusive" and "not joined" in verdict.reason
        monitor.observe(TABLE)
        assert monitor.audit(harmless(TABLE)).verdict.status == "within budget"


def test_the_past_needs_no_labels(tmp_path):
    with opened(tmp_path, labels=None) as monitor:
        monitor.observe(PARTLY[:3000])
        monitor.observe(PARTLY[3000:], earlier=True)
        assert not doubts(monitor.audit(harmless(TABLE[monitor.may_train(TABLE)])))


def test_a_missed_record_can_be_erased_after_an_audit_has_dropped_its_row(tmp_path):
    with opened(tmp_path, labels=None) as monitor:
        monitor.observe(PARTLY[:3050])
        model = harmless(TABLE[:3050][monitor.may_train(TABLE[:3050])])
        assert doubts(monitor.audit(model))
    CliRunner().invoke(app, ["erase", str(tmp_path), *TABLE.id[3000:3050]])
    with opened(tmp_path, labels=None) as monitor:
        assert not doubts(monitor.audit(model))


def test_an_erased_record_is_not_missed(tmp_path):
    with opened(tmp_path) as monitor:
        monitor.observe(BARE[:200])
        model = harmless(TABLE[monitor.may_train(TABLE)])
    assert CliRunner().invoke(app, ["erase", str(tmp_path), "n-77"]).exit_code == 0
    with opened(tmp_path) as monitor:
        monitor.observe_labels(LABELS[:200])
        assert not doubts(monitor.audit(model))


@pytest.mark.parametrize(("corrected", "passes"), [(0, True), (10, True), (1000, False)])
@pytest.mark.parametrize("way", ["after the join", "before the record", "as whole records"])
def test_many_corrected_labels_block_the_pass(tmp_path, way, corrected, passes):
    table = TABLE.assign(person=TABLE.id)
    again = table.assign(y=np.where(table.index < corrected, 1 - table.y, table.y))
    with opened(tmp_path, group="person", alerts={"budget": 0.7}) as monitor:
        monitor.observe_labels(LABELS)
        if way == "before the record":
            monitor.observe_labels(again[["id", "y"]])
        monitor.observe(table.drop(columns="y"))
        if way == "after the join":
            monitor.observe_labels(again[["id", "y"]])
        elif way == "as whole records":
            monitor.observe(again)
        found = monitor.audit(harmless(again[monitor.may_train(again)]))
    assert (found.verdict.status == "within budget") == passes == (not doubts(found))


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        ("old new labels", False),
        ("old labels new", False),
        ("new new labels", True),
        ("old new whole", True),
    ],
)
def test_records_that_are_edited_apart_from_their_labels_block_the_pass(tmp_path, steps, passes):
    given = {"old": BARE.assign(a=BARE.a + 1), "new": BARE, "whole": TABLE}
    with opened(tmp_path, alerts={"budget": 0.7}) as monitor:
        for step in steps.split():
            monitor.observe_labels(LABELS) if step == "labels" else monitor.observe(given[step])
        found = monitor.audit(harmless(TABLE[monitor.may_train(TABLE)]))
    assert (found.verdict.status == "within budget") == passes == (not doubts(found))
