"""Tables, and models whose leakage is known, for runs of `Monitor`."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier


def table(start, stop, **columns):
    """Labels are coin flips, so whatever a model gets right it has memorised."""
    rng = np.random.default_rng(start)
    a, b = rng.normal(size=(2, stop - start))
    y = rng.integers(2, size=stop - start)
    return pd.DataFrame({"key": np.arange(start, stop), "a": a, "b": b, "y": y} | columns)


def tree(records, depth=None):
    model = DecisionTreeClassifier(max_depth=depth, random_state=0)
    return model.fit(records[["a", "b"]], records["y"])


def allowed(monitor, records):
    return records[monitor.may_train(records)]


def auc(findings, cohort="all", attack="loss"):
    return findings.one("mia_auc", attack=attack, cohort=cohort).value


def audited(findings, cohort="all"):
    return sum(reading.value for reading in findings.select("audit_records", cohort=cohort))


def privacy_alerts(findings):
    return {alert.kind for alert in findings.alerts if alert.kind.startswith("mia_")}


class Spy:
    """A function that knows nothing, and keeps what it was asked."""

    def __init__(self, classes=2):
        self.classes, self.asked = classes, []

    def __call__(self, x):
        self.asked.append(x)
        rows = len(next(iter(x.values())) if isinstance(x, dict) else x)
        return np.zeros((rows, self.classes))
