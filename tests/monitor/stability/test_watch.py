"""The probes inside audits: on the pool alone, across restarts, and in a user's own loop."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from privdrift.learners.settings import ReferenceSettings
from privdrift.monitor import Findings, Monitor
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.attack_choice import choose_attacks
from privdrift.monitor.audit_settings import AuditSettings
from privdrift.monitor.catalogue.stability import STABILITY
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.history.history import History
from privdrift.monitor.inspector import Inspector
from privdrift.monitor.scene import References
from privdrift.monitor.settings import MonitorSettings
from privdrift.monitor.stability.settings import ProbeSettings
from privdrift.streams import InputError
from privdrift.streams.holdout import Holdout, HoldoutSettings
from support.domains import SCHEMA, SOURCES, Linear, sightings
from support.own_loop import allowed, table

STABLE, SPURIOUS = Linear(1, 0.1), Linear(0, 1)
RECORDS = sightings(0, 1000, SOURCES)
LEAK, DROP = ("attribute_leak", "attribute:colour"), ("stability_drop", "rank:sources")


def audit(folder, model, records=RECORDS, last=False, tests=None, **settings):
    """The next audit of a run, by a monitor that starts afresh."""
    attack_choice = choose_attacks((), ReferenceSettings(offline=0))
    rules = MonitorSettings(), AlertSettings(), DriftSettings(), attack_choice
    probes = ProbeSettings(**{"attacker_steps": 400, "attributes": ("colour",)} | settings)
    chosen = AuditSettings(*rules, Holdout(b"key", HoldoutSettings(share=0.4)), folder, probes)
    with closing(History(folder)) as history:
        evaluation = None if tests is None else {"test": tests}
        inspector = Inspector(chosen, SCHEMA, None, history, evaluation=evaluation)
        before = history.audit()
        if before is None:
            inspector.admit(records, None)
        findings = Findings(str(int(before.snapshot) + 1 if before else 1))
        inspector.audit(findings, model, References(), end_of_window=True, last=last)
    return findings


def firing(findings):
    return {(alert.kind, alert.cohort): alert.since for alert in findings.alerts}


def test_holdouts_raise_both_alerts_and_a_new_baseline_ends_the_drop(tmp_path):
    found = [audit(tmp_path, model) for model in (STABLE, STABLE, SPURIOUS, SPURIOUS)]
    assert [firing(each) for each in found] == [{}, {}, *[{LEAK: "3", DROP: "3"}] * 2]
    (tmp_path / "off").mkdir()
    assert found[-1].verdict == audit(tmp_path / "off", SPURIOUS, every=0).verdict
    with closing(History(tmp_path)) as history:
        history.request_baseline(4, "a simpler model")
    after = audit(tmp_path, SPURIOUS)
    assert firing(after) == {LEAK: "3"}
    assert after.one("baseline_rank_share").value == found[-1].one("mean_rank_share").value


def test_between_runs_of_the_probes_alerts_stand_and_readings_do_not(tmp_path):
    found = [audit(tmp_path, SPURIOUS, every=2, last=number == 5) for number in range(1, 6)]
    assert [bool(each.select("mean_rank")) for each in found] == [False, True, False, True, True]
    assert [firing(each) for each in found] == [{}, *[{LEAK: "2"}] * 4]
    assert found[2].one("alert", kind="attribute_leak").value == 1
    assert "probes.every = 2" in next(g.reason for g in found[2].gaps if g.metric == "mean_rank")


@pytest.mark.parametrize(
    ("records", "every"), [(replace(RECORDS, domain=None), 1), (RECORDS, 0)], ids=["plain", "off"]
)
def test_an_ordinary_run_has_no_probe_no_reading_and_no_reason(tmp_path, records, every):
    found = audit(tmp_path, SPURIOUS, records, attributes=(), every=every)
    assert not {e.metric for e in (*found.readings, *found.gaps)} & {m.name for m in STABILITY}
    assert not [r for r in found.select("probe_success") if r.labels["probe"].startswith("rank")]


def test_a_probe_that_fails_costs_only_its_own_readings(tmp_path):
    class Brittle(Linear):
        def features(self, x):
            return np.full((len(x), 2), np.nan)

    found = audit(tmp_path, Brittle(1, 0), representation="features")
    assert [r.labels for r in found.select("probe_success") if not r.value] == [{"probe": DROP[1]}]
    assert (found.select("mean_rank"), len(found.select("attribute_accuracy"))) == ([], 1)


def mirrored(records, domain):
    """In that domain the shape has the other sign, so a model of it is always wrong there."""
    return replace(records, x=np.where((records.domain == domain)[:, None], -records.x, records.x))


def test_a_source_that_has_yet_to_arrive_does_not_read_as_memorisation(tmp_path):
    tests = mirrored(sightings(5000, 5500, (*SOURCES, "east"), "test"), "south")
    first = sightings(0, 3000, ["north"])
    found = audit(tmp_path, Linear(1, 0), first, tests=tests, attacker_steps=100)
    for metric in ("protocol_auc", "protocol_accuracy"):
        assert found.one(metric, protocol="source").value == pytest.approx(0.5, abs=0.04)


def test_where_only_a_target_has_test_records_holdouts_stand_for_the_sources(tmp_path):
    records = sightings(0, 1000, (*SOURCES, "east"))
    shown = np.column_stack([records.x[:, 0], 10 * (records.domain == "north")])
    records, target = replace(records, x=shown.astype(np.float32)), records.domain == "east"
    tests = replace(records[target], split=np.full(1000, "test"))
    settings = {"tests": tests, "attributes": ("domain",)}
    for name in ("stable", "leaky"):
        (tmp_path / name).mkdir()
    stable = audit(tmp_path / "stable", Linear(1, 0), records[~target], **settings)
    assert (stable.one("mean_rank", pairs="targets").value, firing(stable)) == (0, {})
    leaky = audit(tmp_path / "leaky", Linear(1, 1), records[~target], **settings)
    # North is 400 of the 1,800 unseen records, and all that can be told from the commonest domain.
    assert leaky.one("attribute_advantage").value == pytest.approx(400 / 1800, abs=0.05)


@pytest.mark.parametrize("size", [1, 12])
def test_a_tiny_pool_gives_reasons_and_no_fault(tmp_path, size):
    found = audit(tmp_path, STABLE, RECORDS[:size], randomised=("tint",))
    assert all(r.value for r in found.select("probe_success")), found.warnings
    assert "attribute_accuracy" in {gap.metric for gap in found.gaps}


def test_your_own_loop_infers_a_column_that_the_model_never_sees(tmp_path):
    records = table(0, 4000)
    records = records.assign(y=records.a + records.b > 0, region=records.a + records.b > 1)
    options = {"label": "y", "id": "key", "features": ["a", "b"], "holdout": {"share": 0.3}}
    probes = {"attributes": ["region"], "attacker_steps": 1000}
    with Monitor(tmp_path / "run", **options, probes=probes, seed=0) as monitor:
        train = allowed(monitor, records)
        monitor.observe(records)
        found = monitor.audit(LogisticRegression().fit(train[["a", "b"]], train.y))
    assert list(firing(found)) == [("attribute_leak", "attribute:region")]
    with pytest.raises(InputError, match=r"probes\.randomised has no effect"):
        Monitor(tmp_path / "other", **options, probes={"randomised": ["a"]})
