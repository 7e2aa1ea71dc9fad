import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

from privdrift.monitor import Monitor
from privdrift.monitor.utility import utilities
from privdrift.streams.tasks.classification import Classification
from support.recipes import FEATURES, noisy


@pytest.mark.parametrize("classes", [2, 4])
def test_they_are_those_of_scikit_learn_also_with_ties(classes):
    random = np.random.default_rng(0)
    labels, kinds = random.integers(classes, size=500), random.normal(size=(30, classes))
    logits = kinds[random.integers(30, size=500)] + np.eye(classes)[labels] * (labels % 2)[:, None]
    chances, predicted = softmax(logits, axis=1), logits.argmax(axis=1)
    curves = (labels, chances[:, 1]) if classes == 2 else (np.eye(classes)[labels], chances)
    assert utilities(Classification(), logits, labels) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
            "roc_auc": metrics.roc_auc_score(*curves),
            "pr_auc": metrics.average_precision_score(*curves),
            "log_loss": metrics.log_loss(labels, chances),
        }
    )


def test_one_class_has_no_curves_and_a_probability_of_zero_a_finite_loss():
    found = utilities(Classification(), np.array([[0, -np.inf], [-np.inf, 0]]), np.array([1, 1]))
    assert found.keys() == {"accuracy", "balanced_accuracy", "log_loss"}
    assert found["log_loss"] == pytest.approx(metrics.log_loss([1, 1], [0.0, 1.0], labels=[0, 1]))


def test_an_audit_reports_them_on_its_holdouts(tmp_path):
    records = noisy(2000)
    with Monitor(tmp_path, label="y", id="id", seed=0) as monitor:
        keep = monitor.may_train(records)
        monitor.observe(records)
        model = GaussianNB().fit(records[keep][FEATURES], records.y[keep])
        findings = monitor.audit(model)
    held = records[~keep]
    expected = metrics.roc_auc_score(held.y, model.predict_proba(held[FEATURES])[:, 1])
    assert findings.one("roc_auc", cohort="all").value == pytest.approx(expected)
