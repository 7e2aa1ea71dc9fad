import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp, norm
from sklearn.metrics import roc_auc_score, roc_curve

from privdrift.attacks import audit_scores
from privdrift.attacks.roc import FPRS, Roc, auc

sides = st.lists(st.integers(-20, 20), min_size=1, max_size=80).map(np.array)


def labelled(members, nonmembers):
    return np.r_[np.ones(len(members)), np.zeros(len(nonmembers))], np.r_[members, nonmembers]


@pytest.fixture(params=[12, 1, 0], ids=["distinct", "tied", "coarse"])
def scores(request):
    rng = np.random.default_rng(0)
    return rng.normal(0.7, 1, 1700).round(request.param), rng.normal(0, 1, 2300).round(
        request.param
    )


def test_auc_equals_scikit_learns(scores):
    assert auc(*scores).value == pytest.approx(roc_auc_score(*labelled(*scores)), abs=1e-12)


@given(sides, sides)
def test_auc_equals_scikit_learns_on_small_tied_samples(members, nonmembers):
    expected = roc_auc_score(*labelled(members, nonmembers))
    assert auc(members, nonmembers).value == pytest.approx(expected, abs=1e-12)


def test_tpr_is_the_highest_point_of_the_curve_within_the_fpr(scores):
    fpr, tpr, _ = roc_curve(*labelled(*scores), drop_intermediate=False)
    audit = audit_scores(*scores)
    for rate in FPRS:
        assert audit.tpr[rate].value == pytest.approx(tpr[fpr <= rate].max(), abs=1e-12)


def test_advantage_is_the_one_sided_kolmogorov_smirnov_statistic(scores):
    expected = ks_2samp(*scores, alternative="less", method="asymp").statistic
    assert audit_scores(*scores).advantage.value == pytest.approx(expected, abs=1e-12)


def test_the_thinned_curve_has_only_points_of_the_real_one(scores):
    fpr, tpr, _ = roc_curve(*labelled(*scores), drop_intermediate=False)
    points = list(zip(*Roc(*scores).curve(20), strict=True))
    assert 3 < len(points) <= 20
    assert points == sorted(points)
    assert set(points) <= set(zip(fpr, tpr, strict=True))


def test_gaussian_scores_give_the_known_answers():
    rng = np.random.default_rng(1)
    audit = audit_scores(rng.normal(1, 1, 200_000), rng.normal(0, 1, 200_000))
    assert audit.auc == pytest.approx(norm.cdf(1 / np.sqrt(2)), abs=0.003)
    for rate, tpr in audit.tpr.items():
        assert tpr.low < norm.cdf(1 - norm.isf(rate)) < tpr.high < tpr.low + 0.015
    assert audit.advantage.low < 2 * norm.cdf(0.5) - 1 < audit.advantage.high


@given(sides, sides, st.randoms())
def test_order_and_monotone_transforms_change_nothing(members, nonmembers, random):
    shuffled = [np.array(random.sample(list(side), len(side))) for side in (members, nonmembers)]
    assert audit_scores(*(np.exp(side) for side in shuffled)) == audit_scores(members, nonmembers)


@given(sides, sides)
def test_swapping_sides_mirrors_the_auc(members, nonmembers):
    members, nonmembers = np.tile(members, 30), np.tile(nonmembers, 30)
    one, other = auc(members, nonmembers), auc(nonmembers, members)
    assert (one.value, one.low, one.high) == pytest.approx(
        (1 - other.value, 1 - other.high, 1 - other.low)
    )


def test_infinite_scores_rank_at_the_ends():
    assert auc([np.inf, 1, -np.inf], [0, -np.inf]).value == pytest.approx(4.5 / 6)


def test_small_samples_get_a_value_and_no_interval():
    audit = audit_scores(np.arange(29) + 0.5, np.arange(99))
    assert (audit.auc_low, audit.auc_high, audit.advantage.low) == (None, None, None)
    assert list(audit.tpr) == [0.1]
    assert list(audit_scores(np.arange(30), np.arange(100)).tpr) == [0.01, 0.1]
    assert auc(np.arange(30), np.arange(30)).low is not None


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([1, np.nan], "members has 1 NaN"),
        ([1, None], "members has 1 NaN"),
        ([], "members is empty"),
        ([[1, 2]], "one score for each record"),
        (3.0, "one score for each record"),
        (["high"], "real numbers"),
        (np.array([1j]), "real numbers"),
    ],
)
def test_scores_that_cannot_be_ranked_are_refused(members, message):
    with pytest.raises(ValueError, match=message):
        audit_scores(members, [0.0, 1.0])


def test_an_audit_loads_no_heavy_library():
    code = (
        "import sys; from privdrift.attacks import audit_scores;"
        "audit_scores(range(200), range(200));"
        "print(*(name for name in ('torch', 'sklearn', 'scipy.stats') if name in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
