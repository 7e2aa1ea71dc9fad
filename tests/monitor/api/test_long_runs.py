"""What a user's own loop holds after many audits and many baselines."""

from contextlib import closing

import numpy as np
import pytest

from privdrift.monitor import Monitor
from privdrift.monitor.history.history import History
from privdrift.monitor.pool.pool import MOST_HELD
from privdrift.streams import InputError
from support.own_loop import Spy, auc, audited, table
from support.runs import audits

KEYED = {"label": "y", "id": "key", "seed": 1, "outputs": "logits", "holdout": {"share": 0.4}}


def test_old_audits_and_outputs_go_and_the_limit_may_come_late(tmp_path):
    options = KEYED | {"monitor": {"outputs": True}}
    with Monitor(tmp_path, **options) as monitor:
        monitor.observe(table(0, 400))
        monitor.audit(Spy())
    (tmp_path / "outputs" / ".99.parquet.draft").touch()
    with Monitor(tmp_path, **options, retention={"audits": 32}) as monitor:
        for _ in range(35):
            last = monitor.audit(Spy())
    assert last.snapshot == "36"
    expected = [1, *range(5, 37)]  # the first is the baseline
    assert [int(findings.snapshot) for findings in audits(tmp_path)] == expected
    assert sorted(int(path.stem) for path in (tmp_path / "outputs").iterdir()) == expected


def test_limits_on_what_an_own_loop_does_not_have_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"retention\.snapshots has no effect in your own loop"):
        Monitor(tmp_path, retention={"snapshots": 5})


def test_new_baselines_pin_no_more_cohorts_and_a_leak_that_was_accepted_is_no_rise(tmp_path):
    """The first five sites leak nothing, and the rest all that they can."""
    size = 200
    records = table(
        0, 33 * size, site=np.arange(33 * size) // size, place=np.arange(33 * size) + 0.5
    )
    options = KEYED | {"cohort": "site", "features": ["place"], "monitor": {"pool": 10_000}}
    monitor = Monitor(tmp_path, **options, refit=True)
    known = monitor.may_train(records) & (records.site >= 5)
    logits = 5.0 * np.eye(2)[records.y] * np.asarray(known)[:, None]

    def model(x):
        return logits[np.asarray(x).astype(int).ravel()]

    for sites in (12, 19, 26, 33, 33):
        monitor.observe(records[records.site < sites])
        findings = monitor.audit(model)
        with closing(History(tmp_path)) as history:
            history.request_baseline(int(findings.snapshot), "approved")
        cohorts = {reading.labels["cohort"] for reading in findings.select("audit_records")}
        assert len(cohorts - {"all", "recent"}) <= 7 + 8 + MOST_HELD + 1
        assert (
            audited(findings) == (~monitor.may_train(records, reference=True))[: sites * size].sum()
        )
        assert "mia_rise" not in {alert.kind for alert in findings.alerts}
    # More sites leak than are held, so some have joined the others.
    assert findings.one("mia_auc", attack="loss", cohort="(others)").value > 0.7


def sites(folder, count):
    """A monitor, a table of so many sites, and a model that gives away those that it is told."""
    place = np.arange(count * 300)
    records = table(0, len(place), site=place // 300, place=place + 0.5)
    options = KEYED | {"cohort": "site", "features": ["place"], "monitor": {"pool": 10_000}}
    monitor = Monitor(folder, **options, refit=True)
    trained = np.asarray(monitor.may_train(records))

    def audit(present, leaky):
        logits = 5.0 * np.eye(2)[records.y] * (trained & np.isin(records.site, leaky))[:, None]
        noisy = logits + np.random.default_rng(0).normal(0, 2, logits.shape)
        monitor.observe(records[records.site.isin(present)])
        findings = monitor.audit(lambda x: noisy[np.asarray(x).astype(int).ravel()])
        return findings, {alert.cohort for alert in findings.alerts if alert.kind == "mia_rise"}

    return audit


def test_later_cohorts_that_are_no_rise_raise_none_when_they_join_the_others(tmp_path):
    audit, leaky = sites(tmp_path, 26), range(5, 26)
    first, _ = audit(range(12), leaky)
    last, risen = audit(range(26), leaky)
    assert auc(last, "(others)") > auc(first, "(others)") + 0.15
    assert not risen


def test_a_leaky_cohort_that_has_left_the_table_hides_no_rise_of_the_others(tmp_path):
    audit = sites(tmp_path, 19)
    audit(range(12), [5])
    findings, _ = audit(range(19), [5])
    with closing(History(tmp_path)) as history:
        history.request_baseline(int(findings.snapshot), "approved")
    assert "(others)" in audit([site for site in range(19) if site != 5], range(11))[1]
