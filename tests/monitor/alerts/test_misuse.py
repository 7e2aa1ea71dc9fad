"""A model that has seen the holdouts' labels, beside honest ones that beat their references."""

import numpy as np
import pytest
from scipy.special import expit, log_expit
from scipy.stats import ttest_rel

from privdrift.monitor.alerts.misuse import knows_labels

RANDOM = np.random.default_rng(0)
TRUTH, NOISE = RANDOM.normal(0, 2, 4000), RANDOM.normal(size=4000)
LABELS = (RANDOM.random(4000) < expit(TRUTH)).astype(int)
PULLED = TRUTH + 0.8 * (LABELS - expit(TRUTH))
"""After a step of gradient descent on each record alone."""


def logits(odds):
    return np.c_[np.zeros(len(odds)), odds]


def test_a_model_that_each_holdout_has_pulled_knows_their_labels():
    assert knows_labels(logits(PULLED), logits(TRUTH + 0.1 * NOISE), LABELS)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        pytest.param(TRUTH, TRUTH + 1.5 * NOISE, id="noisy"),
        pytest.param(0.5 * TRUTH, 0.2 * TRUTH, id="timid"),
        pytest.param(TRUTH, 3 * TRUTH, id="rash"),
        pytest.param(TRUTH + 1, TRUTH + 2, id="leaning to a class"),
    ],
)
def test_a_worse_reference_does_not_make_an_honest_model_suspect(model, reference):
    losses = (-log_expit((2 * LABELS - 1) * odds) for odds in (model, reference))
    assert ttest_rel(*losses, alternative="less").pvalue < 1e-9
    assert not knows_labels(logits(model), logits(reference), LABELS)


def test_failed_outputs_and_a_class_that_only_one_model_has_hide_nothing():
    model = np.c_[logits(PULLED), np.full(4000, -np.inf)]
    model[:50] = np.nan
    assert knows_labels(model, logits(TRUTH), LABELS)


@pytest.mark.parametrize("rows", [0, 29])
def test_a_few_holdouts_show_nothing(rows):
    assert not knows_labels(logits(PULLED)[:rows], logits(TRUTH)[:rows], LABELS[:rows])
