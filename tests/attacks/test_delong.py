import numpy as np
import pytest
from scipy.special import expit, logit, ndtri

from privdrift.attacks.delong import difference, weighted_mean
from privdrift.attacks.roc import Roc, auc


def gaussians(rng, truth, members, nonmembers):
    return rng.normal(np.sqrt(2) * ndtri(truth), 1, members), rng.normal(0, 1, nonmembers)


def covariance(*samples):
    """DeLong's covariance matrix, from its definition over all pairs."""
    wins = np.array([(a[:, None] > b) + (a[:, None] == b) / 2 for a, b in samples])
    return np.cov(wins.mean(2)) / wins.shape[1] + np.cov(wins.mean(1)) / wins.shape[2]


def keyed(members, nonmembers, first=0):
    units = np.arange(len(members)) + first, np.arange(len(nonmembers)) + first
    return Roc(members, nonmembers, units).auc()


@pytest.mark.parametrize("decimals", [12, 1])
def test_the_interval_is_delongs_on_the_logit_scale(decimals):
    sample = [side.round(decimals) for side in gaussians(np.random.default_rng(0), 0.8, 70, 110)]
    estimate = auc(*sample)
    reach = 1.959964 * np.sqrt(covariance(sample)) / (estimate.value * (1 - estimate.value))
    expected = expit(logit(estimate.value) + np.array([-reach, reach]))
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_zero_variance_gets_hoeffdings_interval():
    reach = np.sqrt(np.log(40) / (2 * 50))
    perfect, tied = auc(np.ones(50), np.zeros(80)), auc(np.full(50, 0.1), np.full(70, 0.1))
    assert (perfect.low, perfect.high) == pytest.approx((1 - reach, 1))
    assert (tied.low, tied.high) == pytest.approx((0.5 - reach, 0.5 + reach))


@pytest.mark.parametrize("truth", [0.5, 0.8, 0.99])
def test_the_interval_covers_the_truth_93_to_97_times_in_100(truth):
    rng = np.random.default_rng(0)
    estimates = (auc(*gaussians(rng, truth, 200, 200)) for _ in range(6000))
    assert 0.93 <= np.mean([each.low <= truth <= each.high for each in estimates]) <= 0.97


def test_alert_bounds_hold_where_one_side_is_small():
    rng = np.random.default_rng(0)
    aucs = [Roc(*gaussians(rng, 0.9, 30, 1000)).auc() for _ in range(3000)]
    assert np.mean([each.bounds(0.005)[0] > 0.9 for each in aucs]) > 0.01
    assert np.mean([each.alert_bounds(0.005)[0] > 0.9 for each in aucs]) <= 0.005


def test_shared_units_give_delongs_covariance():
    rng = np.random.default_rng(0)
    before = gaussians(rng, 0.7, 60, 90)
    after = [(side + rng.normal(0, 0.5, len(side))).round(1) for side in before]
    matrix = covariance(after, before)
    paired = difference(keyed(*after), keyed(*before))
    assert paired.correlation == pytest.approx(matrix[0, 1] / np.sqrt(matrix.diagonal().prod()))
    weights = np.array([0.25, 0.75])
    mean = weighted_mean([keyed(*after), keyed(*before)], [1, 3])
    assert mean.variance == pytest.approx(weights @ matrix @ weights)
    assert (mean.members, mean.nonmembers) == (60, 90)


def test_separate_or_anonymous_units_add_their_variances():
    rng = np.random.default_rng(0)
    one, other = gaussians(rng, 0.7, 60, 90), gaussians(rng, 0.6, 60, 90)
    expected = (covariance(one) + covariance(other)) / 4
    for pair in ([keyed(*one), keyed(*other, 1000)], [Roc(*one).auc(), Roc(*other).auc()]):
        assert difference(*pair).correlation == 0
        assert weighted_mean(pair, [1, 1]).variance == pytest.approx(expected)


@pytest.mark.parametrize("first", [0, 100, 200], ids=["all shared", "half", "none"])
def test_a_differences_interval_covers_the_truth(first):
    rng, covered = np.random.default_rng(0), []
    low, high = np.sqrt(2) * ndtri([0.6, 0.7])
    for _ in range(1500):
        then = rng.normal(size=(2, 400))
        now = (0.9 * then + np.sqrt(0.19) * rng.normal(size=(2, 400)))[:, first : first + 200]
        before, after = (
            keyed(then[0, :200] + low, then[1, :200]),
            keyed(now[0] + high, now[1], first),
        )
        bounds = difference(after, before).bounds()
        covered.append(bounds[0] <= 0.1 <= bounds[1])
    assert 0.93 <= np.mean(covered) <= 0.97


def test_the_mean_of_many_tiny_cohorts_has_a_true_interval():
    rng = np.random.default_rng(0)
    means = (
        weighted_mean([Roc(*gaussians(rng, 0.8, 5, 5)).auc() for _ in range(8)], [1] * 8).estimate()
        for _ in range(600)
    )
    assert np.mean([mean.low <= 0.8 <= mean.high for mean in means]) >= 0.93


@pytest.mark.parametrize(("few", "size", "bounded"), [(2, 8, False), (10, 39, True)])
def test_a_mean_of_lopsided_cohorts_counts_the_units_that_it_rests_on(few, size, bounded):
    rng = np.random.default_rng(0)
    parts = [Roc(*gaussians(rng, 0.6, *sides)).auc() for sides in ((500, few), (few, 500))]
    mean = weighted_mean(parts, [1, 1])
    assert size == round(4 / (1 / 500 + 1 / few))
    assert (mean.members, mean.nonmembers, mean.bounded) == (size, size, bounded)
