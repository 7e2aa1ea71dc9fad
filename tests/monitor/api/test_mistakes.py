"""Ways to use the API wrongly, or on awkward tables, that must not give a wrong reading."""

import numpy as np
import pandas as pd
import pytest

from privdrift.monitor import Monitor
from privdrift.streams import InputError
from support.own_loop import Spy, allowed, audited, table, tree

KEYED = {"label": "y", "id": "key", "seed": 1}
RECORDS = table(0, 3000)


def test_an_audit_says_so_if_nobody_asked_what_may_train(tmp_path):
    monitor = Monitor(tmp_path, **KEYED)
    monitor.observe(RECORDS)
    (warning,) = monitor.audit(tree(RECORDS, depth=9)).warnings
    assert "may_train() has never been called" in warning
    assert monitor.audit(tree(allowed(monitor, RECORDS), depth=2)).warnings == []


@pytest.mark.parametrize(("fit", "sign"), [(None, "every holdout"), (tree, "its reference")])
def test_a_model_that_knows_the_holdouts_is_pointed_out(tmp_path, fit, sign):
    monitor = Monitor(tmp_path, **KEYED, fit=fit)
    monitor.observe(RECORDS)
    honest = monitor.audit(tree(allowed(monitor, RECORDS)))
    assert not any("falsely safe" in warning for warning in honest.warnings)
    assert sum(sign in warning for warning in monitor.audit(tree(RECORDS)).warnings) == 1


def test_a_reference_clears_a_model_whose_task_is_easy(tmp_path):
    monitor, records = Monitor(tmp_path, **KEYED, fit=tree), RECORDS.assign(a=RECORDS.y)
    monitor.observe(records)
    assert monitor.audit(tree(allowed(monitor, records))).warnings == []


def test_a_reference_that_trained_on_members_is_refused(tmp_path):
    monitor = Monitor(tmp_path, **KEYED)
    monitor.observe(RECORDS)
    train = allowed(monitor, RECORDS)
    sound = tree(RECORDS[monitor.may_train(RECORDS, reference=True)])
    with pytest.raises(InputError, match="has trained on members"):
        monitor.audit(tree(train), reference=(sound, tree(train)))
    assert monitor.audit(tree(train), reference=(sound,)).snapshot == "1"


@pytest.mark.parametrize("side", ["members", "holdouts"])
def test_a_window_in_which_one_side_is_partly_missing_is_refused(tmp_path, side):
    monitor, later = Monitor(tmp_path, **KEYED, outputs="logits"), RECORDS[500:]
    monitor.observe(RECORDS[:500])
    later = later[monitor.may_train(later) == (side == "members")]
    for start in range(0, len(later), 150 if side == "members" else 20):
        monitor.observe(later[start : start + (150 if side == "members" else 20)])
    with pytest.raises(InputError, match="a fair coin"):
        monitor.audit(Spy())
    monitor.observe(RECORDS)
    assert audited(monitor.audit(Spy())) == (~monitor.may_train(RECORDS, reference=True)).sum()


def answers(seed, rows=2000):
    """Of a questionnaire: no id, and many people answer alike."""
    rng = np.random.default_rng(seed)
    a, b = rng.geometric(0.25, size=(2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": rng.integers(2, size=rows)})


def test_new_records_that_equal_earlier_ones_are_new_and_raise_no_drift_alert(tmp_path):
    monitor, found = Monitor(tmp_path, label="y", seed=1, outputs="logits"), []
    for day in map(answers, range(4)):
        found.append((monitor.observe(day), monitor.observe(day), monitor.audit(Spy()).alerts))
    assert found == [(2000, 0, [])] * 4


def test_a_grown_table_of_such_records_adds_only_its_new_rows(tmp_path):
    monitor, records = Monitor(tmp_path, label="y", seed=1), answers(0)
    assert [monitor.observe(records[:n][::-1]) for n in (1000, 1500, 2000)] == [1000, 500, 500]


@pytest.mark.parametrize("role", ["id", "group"])
def test_ids_that_became_floats_are_the_same_ids_unless_they_lost_digits(tmp_path, role):
    monitor = Monitor(tmp_path, label="y", seed=1, **{role: "key"})
    monitor.observe(RECORDS)
    assert monitor.observe(RECORDS.astype({"key": float})) == 0
    with pytest.raises(InputError, match=r"'key' .* lost their last digits"):
        monitor.may_train(RECORDS.assign(key=RECORDS.key + 2.0**60))


def test_a_feature_of_long_integers_may_become_floats(tmp_path):
    monitor = Monitor(tmp_path, **KEYED, outputs="logits")
    records = RECORDS.assign(nanoseconds=RECORDS.key + 2**60)
    monitor.observe(records[:1000])
    monitor.observe(records[1000:].astype({"nanoseconds": float}))
    assert audited(monitor.audit(Spy())) == (~monitor.may_train(records, reference=True)).sum()


def test_bands_and_periods_reach_the_model_as_they_were(tmp_path):
    monitor, spy = Monitor(tmp_path, **KEYED, outputs="logits"), Spy()
    months = pd.period_range("2000-01", periods=len(RECORDS), freq="M")
    records = RECORDS.assign(band=pd.cut(RECORDS.a, [-2, 0, 1, 9]), month=months)
    monitor.observe(records)
    monitor.audit(spy)
    expected = records[~monitor.may_train(records, reference=True)].drop(columns=["key", "y"])
    pd.testing.assert_frame_equal(spy.asked[0], expected.reset_index(drop=True))
