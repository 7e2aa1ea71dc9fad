import numpy as np
import pytest
from scipy.stats import beta, norm

from privdrift.attacks.roc import Roc
from privdrift.attacks.tpr import allowed_errors, exposure_p_value


def p_value(members, nonmembers, tpr=0.05):
    return exposure_p_value(
        Roc(members, nonmembers).found, len(members), len(nonmembers), 0.01, tpr
    )


def test_allowed_errors_are_not_lost_to_rounding():
    assert [allowed_errors(0.29, 100), allowed_errors(0.001, 999)] == [29, 0]


@pytest.mark.parametrize(("size", "shift"), [(200, 0), (200, 3.29), (2000, 1), (2000, 3.29)])
def test_the_interval_covers_the_truth(size, shift):
    rng = np.random.default_rng(0)
    rocs = [Roc(rng.normal(shift, 1, size), rng.normal(0, 1, size)) for _ in range(400)]
    for fpr in (0.01, 0.1):
        truth, estimates = norm.cdf(shift - norm.isf(fpr)), [roc.tpr(fpr) for roc in rocs]
        assert np.mean([each.low <= truth <= each.high for each in estimates]) >= 0.95


def test_the_interval_allows_for_the_threshold_and_is_not_much_wider():
    rng, size = np.random.default_rng(0), 20_000
    rocs = [Roc(rng.normal(2, 1, size), rng.normal(0, 1, size)) for _ in range(40)]
    width = np.mean([(tpr := roc.tpr(0.01)).high - tpr.low for roc in rocs])
    cut = norm.isf(0.01)
    rate, slope = norm.sf(cut - 2), norm.pdf(cut - 2) / norm.pdf(cut)
    asymptotic = 2 * 1.96 * np.sqrt((rate * (1 - rate) + slope**2 * 0.01 * 0.99) / size)
    assert asymptotic < width < 1.4 * asymptotic


@pytest.mark.parametrize(("share", "truth"), [(0.008, 0.3), (0.012, 0.0)])
def test_the_interval_covers_the_truth_of_two_valued_scores(share, truth):
    rng = np.random.default_rng(0)
    rocs = (Roc(rng.random(2000) < 0.3, rng.random(2000) < share) for _ in range(400))
    assert np.mean([(tpr := roc.tpr(0.01)).low <= truth <= tpr.high for roc in rocs]) >= 0.95


def test_the_p_value_of_perfect_separation_is_just_above_its_integral():
    highest = beta(1, 100)
    exact = 2 * (highest.expect(lambda fpr: (5 * fpr) ** 100, ub=0.2) + highest.sf(0.2))
    assert exact <= p_value(np.ones(100), np.zeros(100)) <= 4 * exact


@pytest.mark.parametrize("size", [100, 1000])
def test_the_p_value_holds_on_the_steepest_curve_that_is_within_budget(size):
    rng = np.random.default_rng(0)
    draws = (p_value(-rng.random(size) / 5, -rng.random(size)) for _ in range(1500))
    assert 0.005 < np.mean([p < 0.05 for p in draws]) <= 0.05


def test_a_tenth_of_the_members_fully_exposed_is_proven_with_a_thousand_a_side():
    rng = np.random.default_rng(0)
    members = rng.normal(size=1000) + 10 * (np.arange(1000) < 100)
    assert p_value(members, rng.normal(size=1000)) < 1e-5
