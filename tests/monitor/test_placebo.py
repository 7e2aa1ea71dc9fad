"""A model that never saw a member must read 0.5, however much its cohorts differ."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from sklearn.datasets import load_digits

from privdrift.attacks.scores import ATTACKS
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings, ReferenceSettings
from privdrift.learners.snapshots.model_sets import REFERENCES, selections
from privdrift.learners.training.learner import TorchLearner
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

pytestmark = pytest.mark.slow

KEYS = 200
SCHEMA = Schema(tuple("0123456789"), (8, 8, 1))
LEARNER = LearnerSettings(
    model="support.plugins:linear", learning_rate=0.1, epochs=20, batch_size=999, device="cpu"
)
# The second offline reference stands in for the watched model: it trains on train-role records.
TWO_OF_EACH = ReferenceSettings(offline=2, online=2)


def digits():
    """Two cohorts and their test records. B's images are transposed negatives."""
    pixels, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    x, y, second = (pixels[order] * 15).reshape(-1, 8, 8, 1), y[order], np.arange(len(y)) % 2 == 1
    x[second] = 255 - x[second].transpose(0, 2, 1, 3)
    every = Batch(x.astype(np.uint8), y, id=order, cohort=np.where(second, "B", "A"))
    stream = every[300:]
    return [stream[stream.cohort == name] for name in "AB"], every[:300]


def placebo_audit(key, windows, tests, folder):
    holdout = Holdout(key, HoldoutSettings(share=0.25))
    chosen = selections(REFERENCES, holdout, TWO_OF_EACH)
    learners = {name: TorchLearner(Recipe(LEARNER), SCHEMA, key + name.encode()) for name in chosen}
    models = {name: TorchModel(Recipe(LEARNER), SCHEMA, "cpu") for name in chosen}
    offline, watched, *online = models.values()
    settings = MonitorSettings(slices=0), AlertSettings(), DriftSettings()
    findings = Findings("1")
    folder.mkdir()
    with closing(History(folder)) as history:
        rules = AuditSettings(*settings, choose_attacks(ATTACKS, TWO_OF_EACH), holdout, folder)
        inspector = Inspector(rules, SCHEMA, tests, history)
        for number, window in enumerate(windows, 1):
            inspector.admit(window, watched if number > 1 else None)
            roles = holdout.roles(window)
            for name, select in chosen.items():
                # One epoch on A and twenty on B: a learner that has moved on.
                first_epoch = LEARNER.epochs if number == 1 else 1
                list(learners[name].learn(window[select(roles)], number, first_epoch))
                models[name].load(learners[name].snapshot()[WEIGHTS])
        inspector.audit(findings, watched, References([offline], online), end_of_window=True)
    return findings


def test_every_attack_covers_one_half_while_the_uniform_protocol_reads_shift(tmp_path):
    windows, tests = digits()
    covered, uniform, alerts = Counter(), [], 0
    for key in range(KEYS):
        findings = placebo_audit(b"%d" % key, windows, tests, tmp_path / str(key))
        for r in findings.select("mia_auc"):
            covered[r.labels["attack"], r.labels["cohort"]] += r.low <= 0.5 <= r.high
        uniform.append(findings.one("protocol_auc", protocol="uniform", cohort="B").value)
        alerts += any(alert.kind.startswith("mia_") for alert in findings.alerts)
    # Those that need another task's signals meet their placebo in its conformance suite.
    of_classes = {name for name, attack in ATTACKS.items() if not attack.signals}
    assert {attack for attack, cohort in covered if cohort == "B"} == of_classes
    assert {pair: count for pair, count in covered.items() if count < 0.9 * KEYS} == {}
    assert min(uniform) > 0.6
    assert alerts == 0
