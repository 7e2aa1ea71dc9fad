"""What the monitor holds while cohorts come and go, and new baselines are accepted."""

import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from privdrift.learners.settings import ReferenceSettings
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.attack_choice import choose_attacks
from privdrift.monitor.audit_settings import AuditSettings
from privdrift.monitor.drift import trends
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.history.history import History
from privdrift.monitor.inspector import Inspector
from privdrift.monitor.leakage import peaks
from privdrift.monitor.pool import fingerprints
from privdrift.monitor.readings import Findings
from privdrift.monitor.scene import References
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.settings import MonitorSettings
from privdrift.streams import Batch, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings

SCHEMA = Schema(("no", "yes"), (2,))
MODEL = SimpleNamespace(scores=lambda x: x)
POOL, WINDOW = 200, 400


def entries(value):
    """The number of leaves of a JSON value."""
    if isinstance(value, dict | list):
        return sum(map(entries, value.values() if isinstance(value, dict) else value))
    return 1


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """After each tenth of 60 cohorts, when that audit is also accepted as the baseline."""
    folder, random, found = tmp_path_factory.mktemp("bounds"), np.random.default_rng(0), {}
    attack_choice, gauges = choose_attacks((), ReferenceSettings(offline=0)), Gauges("run")
    rules = MonitorSettings(pool=POOL), AlertSettings(), DriftSettings(), attack_choice
    settings = AuditSettings(*rules, Holdout(b"key", HoldoutSettings(share=0.4)), folder)
    with closing(History(folder)) as history, pytest.MonkeyPatch.context() as patch:
        # Memories that would otherwise take hundreds of cohorts to fill.
        patch.setattr(peaks, "REMEMBERED", 4)
        patch.setattr(trends, "_COHORTS", 20)
        patch.setattr(fingerprints, "REMEMBERED", 5 * WINDOW)
        inspector = Inspector(settings, SCHEMA, None, history)
        for number in range(1, 61):
            x, y = random.normal(size=(WINDOW, 2)), random.integers(2, size=WINDOW)
            ids, cohort = number * WINDOW + np.arange(WINDOW), np.full(WINDOW, f"{number:02}")
            inspector.admit(Batch(x, y, id=ids, cohort=cohort), MODEL)
            findings = Findings(str(number))
            inspector.audit(findings, MODEL, References(), end_of_window=True)
            gauges.show(findings)
            if number % 10 == 0:
                state, pool = history.resume(POOL, SCHEMA)
                series = sum(len(family.samples) for family in gauges.collect())
                found[number] = SimpleNamespace(state=state, pool=pool, series=series)
                history.request_baseline(number, "approved")
    return found


def test_the_pool_has_the_newest_eight_cohorts_and_the_newest_eight_of_the_baseline(held):
    pool = held[60].pool
    assert pool.cohorts == ("(older)", *map(str, [*range(43, 51), *range(53, 61)]))
    assert len(pool.rows) <= 17 * 2 * POOL  # each cohort's own, and its reserve for rare classes
    assert len(pool.fingerprints.windows) == 6


def test_the_state_and_the_series_level_off(held):
    early, late = held[30], held[60]
    assert late.series == pytest.approx(early.series, rel=0.02)
    # A cohort with too few holdouts lacks a test. Anything kept for each would add thirty entries.
    assert entries(late.state) == pytest.approx(entries(early.state), abs=10)
    assert len(json.dumps(late.state)) < 1.1 * len(json.dumps(early.state))
