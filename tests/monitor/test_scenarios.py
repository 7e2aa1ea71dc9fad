"""Real models on streams whose truth is known: which alerts fire, and which stay quiet."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from privdrift.learners.settings import ReferenceSettings
from privdrift.monitor import Findings
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.attack_choice import choose_attacks
from privdrift.monitor.audit_settings import AuditSettings
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.history.history import History
from privdrift.monitor.inspector import Inspector
from privdrift.monitor.scene import References
from privdrift.monitor.settings import MonitorSettings
from privdrift.streams import Batch, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings

SCHEMA = Schema(("a", "b", "rare"), (4,))
HOLDOUT = Holdout(b"key", HoldoutSettings())


@dataclass
class Probabilities:
    predict: object

    def scores(self, x):
        return np.log(self.predict(x) + 1e-9)


def window(number, size, separation=1.5):
    random = np.random.default_rng(number)
    y = random.choice(3, size, p=[0.5, 0.495, 0.005])
    x = random.normal(size=(size, 4))
    x[:, 0] += separation * (2 * (y == 1) - 1)
    return Batch(x, y, id=number * size + np.arange(size))


def logistic(records):
    return Probabilities(LogisticRegression().fit(records.x, records.y).predict_proba)


def forest(records):
    trees = ExtraTreesClassifier(20, random_state=0).fit(records.x, records.y)
    return Probabilities(trees.predict_proba)


def logistic_that_recalls_the_rare_class(records):
    usual, rare = logistic(records), records[records.y == 2]
    neighbours = KNeighborsClassifier(1).fit(rare.x, rare.y)

    def predict(x):
        recalled = neighbours.kneighbors(x)[0] < 1e-5
        return np.where(recalled, [0.01, 0.01, 0.98], usual.predict(x))

    return Probabilities(predict)


def alerts(folder, steps, offline):
    """The (kind, cohort) of the alerts after each step, which is a window and how to fit it."""
    attack_choice = choose_attacks((), ReferenceSettings(offline=offline))
    settings = AuditSettings(
        MonitorSettings(), AlertSettings(), DriftSettings(), attack_choice, HOLDOUT, folder
    )
    model, fired = None, []
    with closing(History(folder)) as history:
        inspector = Inspector(settings, SCHEMA, None, history)
        for number, (records, fit) in enumerate(steps, 1):
            inspector.admit(records, model)
            roles, findings = HOLDOUT.roles(records), Findings(str(number))
            model = fit(records[~roles.holdout])
            references = References([fit(records[~roles.audited])] if offline else ())
            inspector.audit(findings, model, references, end_of_window=True)
            assert all(r.value for r in findings.select("probe_success")), findings.warnings
            fired.append({(alert.kind, alert.cohort) for alert in findings.alerts})
    return fired


def kinds(fired):
    return {kind for kind, _ in fired}


@pytest.fixture(params=[0, 1], ids=["loss", "rmia"])
def offline(request):
    return request.param


def test_a_harder_cohort_raises_drift_alerts_and_no_privacy_alert(tmp_path, offline):
    steps = [(window(n, 8000, 1.5 if n < 3 else 0.3), logistic) for n in range(5)]
    fired = alerts(tmp_path, steps, offline)
    assert fired[:3] == [set()] * 3
    assert kinds(fired[3] | fired[4]) == {"concept_drift", "data_drift"}


def test_memorising_an_unchanged_stream_raises_privacy_alerts_and_no_drift(tmp_path, offline):
    steps = [(window(n, 8000, 0.7), logistic if n < 3 else forest) for n in range(4)]
    fired = alerts(tmp_path, steps, offline)
    assert fired[:3] == [set()] * 3
    assert {("mia_budget", "window-4"), ("mia_rise", "window-4")} <= fired[3]
    assert not kinds(fired[3]) & {"data_drift", "label_drift"}


@pytest.mark.slow
def test_memorising_one_rare_class_of_a_large_stream_raises_an_alert(tmp_path, offline):
    fits = logistic, logistic_that_recalls_the_rare_class
    fired = alerts(tmp_path, [(window(n, 120_000), fit) for n, fit in enumerate(fits)], offline)
    assert fired == [set(), {("mia_budget", "class:rare")}]
