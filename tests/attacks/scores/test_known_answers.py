"""Each attack against its formula, worked out from probabilities."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from privdrift.attacks.evidence import Evidence
from privdrift.attacks.scores import ATTACKS, loss_of, margin, threshold_accuracy
from privdrift.attacks.scores.attacker import _logistic_regression

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(scale=2, size=(50, 4))
LABELS = RNG.integers(4, size=50)
P = softmax(LOGITS, axis=1)[np.arange(50), LABELS]
REFERENCES = RNG.uniform(0.01, 0.99, size=(4, 50))


def score(name, logits=LOGITS, labels=LABELS, **known):
    return ATTACKS[name].score(Evidence(logits, labels, **known))


def score_margins(name, margins, **known):
    logits = np.column_stack([margins, np.zeros(len(margins))])
    return score(name, logits, np.zeros(len(margins), dtype=int), **known)


def test_the_margin_is_the_log_odds_and_gives_back_the_cross_entropy():
    margins = margin(LOGITS, LABELS)
    np.testing.assert_allclose(margins, logit(P))
    np.testing.assert_allclose(loss_of(margins), -log_softmax(LOGITS, 1)[np.arange(50), LABELS])


def test_margins_are_right_across_blocks_of_rows():
    logits, labels = np.tile(LOGITS, (500, 1)), np.tile(LABELS, 500)
    np.testing.assert_allclose(margin(logits, labels), np.tile(logit(P), 500))


@pytest.mark.parametrize("label", [-1, 4])
def test_a_label_outside_the_classes_is_refused(label):
    with pytest.raises(ValueError, match="from 0 to 3"):
        margin(LOGITS[:1], np.array([label]))


def test_missing_evidence_is_named():
    with pytest.raises(ValueError, match=r"Evidence\.offline"):
        score("rmia_offline")


def test_confidence_and_entropy_match_scipy():
    probabilities = softmax(LOGITS, axis=1)
    np.testing.assert_allclose(score("confidence"), logit(probabilities.max(axis=1)))
    np.testing.assert_allclose(np.exp(-score("entropy")), stats.entropy(probabilities, axis=1))


def test_modified_entropy_has_its_known_values():
    scores = score("modified_entropy", np.log([[0.7, 0.2, 0.1]] * 2), np.array([0, 2]))
    np.testing.assert_allclose(np.exp(-scores), [0.162167, 2.959736], atol=1e-6)


@pytest.mark.parametrize("name", ["loss", "confidence", "entropy", "modified_entropy"])
def test_order_survives_where_even_the_loss_underflows(name):
    scores = score_margins(name, [30.0, 39.9, 40.1, 800.0, 900.0, np.inf])
    assert (np.diff(scores) > 0).all()


def test_snapshot_attacks_follow_the_paper():
    before, after, prior = -np.log(REFERENCES[0]), -np.log(P), logit(REFERENCES[0])
    np.testing.assert_allclose(score("snapshot_difference", prior=prior), before - after)
    ratio = -(after + 0.0005) / (before + 0.0005)
    np.testing.assert_allclose(score("snapshot_ratio", prior=prior) - 1, ratio)


@pytest.mark.parametrize("name", ["snapshot_difference", "snapshot_ratio"])
def test_a_row_without_an_earlier_snapshot_has_no_score(name):
    scores = score_margins(name, [1.0, 1.0], prior=np.array([np.nan, 1.0]))
    np.testing.assert_array_equal(scores, [np.nan, 0.0])


def test_offline_lira_is_the_one_sided_test():
    out = np.tile([[-1.0], [0.0], [1.0]], 3)
    z = score_margins("lira_offline", [-3.0, 0.0, 3.0], offline=out)
    np.testing.assert_allclose(stats.norm.cdf(z), [0.00135, 0.5, 0.99865], atol=1e-5)


@pytest.mark.parametrize("count", [63, 64])
def test_lira_pools_the_variance_below_64_references(count):
    out = np.random.default_rng(1).normal(size=(count, 2)) * [1, 5]
    variance = out.var(axis=0, ddof=1)
    spread = np.sqrt(variance.mean() if count < 64 else variance)
    scores = score_margins("lira_offline", [2.0, 2.0], offline=out)
    np.testing.assert_allclose(scores, (2 - out.mean(axis=0)) / spread)


def test_online_lira_is_the_log_likelihood_ratio():
    online = np.array([[1.0], [2.0], [3.0], [-3.0], [0.0], [3.0]])
    trained = np.arange(6)[:, None] < 3
    expected = stats.norm(2, 1).logpdf(1.5) - stats.norm(0, 3).logpdf(1.5)
    scores = score_margins("lira_online", [1.5], online=online, online_trained=trained)
    np.testing.assert_allclose(scores, [expected])


@pytest.mark.parametrize("name", ["lira_online", "rmia_online"])
def test_online_attacks_score_only_rows_with_references_on_both_sides(name):
    trained = np.array([[True, True, False], [True, False, False]])
    scores = score_margins(name, [1.0] * 3, online=np.ones((2, 3)), online_trained=trained)
    assert np.isnan(scores).tolist() == [True, False, True]


def test_rmia_follows_the_paper():
    offline = score("rmia_offline", offline=logit(REFERENCES))
    np.testing.assert_allclose(np.exp(offline), P / ((1.3 * REFERENCES.mean(axis=0) + 0.7) / 2))
    trained = np.tile(np.arange(4)[:, None] < 1, 50)
    online = score("rmia_online", online=logit(REFERENCES), online_trained=trained)
    marginal = (REFERENCES[0] + REFERENCES[1:].mean(axis=0)) / 2
    np.testing.assert_allclose(np.exp(online), P / marginal)


def test_the_attackers_regression_matches_scikit_learn():
    target = LOGITS[:, 0] + LOGITS[::-1, 1] > 0
    theirs = LogisticRegression(fit_intercept=False, tol=1e-10).fit(LOGITS, target).coef_[0]
    np.testing.assert_allclose(_logistic_regression(LOGITS, target), theirs, atol=1e-5)


@pytest.mark.parametrize("name", ["class_threshold", "trained"])
def test_fitted_attacks_see_through_differences_between_classes(name):
    rng = np.random.default_rng(2)
    labels, member = rng.integers(2, size=8000), rng.random(8000) < 0.5
    margins = 20 * labels + member + rng.normal(size=8000)
    scores = score(name, np.eye(2)[labels] * margins[:, None], labels, member=member)
    known = ~np.isnan(scores)
    best = stats.norm.cdf(1 / np.sqrt(2))
    assert roc_auc_score(member[known], scores[known]) == pytest.approx(best, abs=0.025)


def test_threshold_accuracy_matches_exponential_losses():
    rng = np.random.default_rng(3)
    labels = rng.integers(2, size=20_000)
    scale = np.array([0.01, 1.0])[labels]
    members, others = (logit(np.exp(-rng.exponential(k * scale))) for k in (1, 3))
    expected = (1 - np.exp(-1) + np.exp(-1 / 3)) / 2
    found = threshold_accuracy(members, labels, others[:5000], labels[:5000])
    assert found == pytest.approx(expected, abs=0.01)
    assert threshold_accuracy(members[::-1], labels[::-1], others[:5000], labels[:5000]) == found


def test_threshold_accuracy_is_chance_on_like_sides_even_with_tiny_classes():
    rng = np.random.default_rng(4)
    labels = np.arange(8000) // 4
    found = threshold_accuracy(rng.normal(size=8000), labels, rng.normal(size=8000), labels)
    assert found == pytest.approx(0.5, abs=0.02)


def test_threshold_accuracy_needs_two_members_and_a_non_member():
    assert threshold_accuracy(P[:1], LABELS[:1], P, LABELS) is None
    assert threshold_accuracy(P, LABELS, P[:0], LABELS[:0]) is None
