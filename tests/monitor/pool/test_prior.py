"""The margins of the model as it was before a window."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from privdrift.learners.settings import ReferenceSettings
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.attack_choice import choose_attacks
from privdrift.monitor.audit_settings import AuditSettings
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.history.history import History
from privdrift.monitor.inspector import Inspector
from privdrift.monitor.readings import Findings
from privdrift.monitor.scene import References
from privdrift.monitor.settings import MonitorSettings
from privdrift.streams import Batch, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_an_earlier_output_that_is_no_number_costs_only_its_record(tmp_path, fault):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(1000, 2)), random.integers(2, size=1000)
    choice = choose_attacks(["snapshot_difference"], ReferenceSettings(offline=0))
    rules = MonitorSettings(), AlertSettings(), DriftSettings(), choice
    settings = AuditSettings(*rules, Holdout(b"key", HoldoutSettings(share=0.4)), tmp_path)
    before = SimpleNamespace(scores=lambda x: np.where(x > 2, fault, 0.0))
    with closing(History(tmp_path)) as history:
        inspector, findings = (
            Inspector(settings, Schema(("a", "b"), (2,)), None, history),
            Findings("1"),
        )
        inspector.admit(Batch(x, y, id=np.arange(1000)), before)
        inspector.audit(
            findings, SimpleNamespace(scores=lambda x: x), References(), end_of_window=True
        )
    rows = inspector.pool.rows
    assert (
        np.isnan(rows.prior).tolist()
        == (rows.records.x > 2).any(axis=1).tolist()
        != [False] * len(rows)
    )
    reading = findings.one("mia_auc", attack="snapshot_difference", cohort="all")
    assert reading.low < 0.5 < reading.high
