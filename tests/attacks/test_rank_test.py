from itertools import combinations

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, rankdata

from privdrift.attacks.rank_test import can_reach, holm, rank_p_value


@pytest.mark.parametrize("sizes", [(4, 7), (7, 4), (1, 9)])
@pytest.mark.parametrize("levels", [2, 4, 1000])
def test_the_p_value_is_the_share_of_all_dealings_ties_included(sizes, levels):
    scores = np.random.default_rng(levels).integers(levels, size=sum(sizes)).astype(float)
    ranks, n = rankdata(scores), sizes[0]
    sums = np.array([sum(dealt) for dealt in combinations(ranks, n)])
    assert rank_p_value(scores[:n], scores[n:]) == pytest.approx((sums >= ranks[:n].sum()).mean())


@pytest.mark.parametrize(("size", "method"), [(20, "exact"), (800, "asymptotic")])
def test_larger_sides_agree_with_scipy(size, method):
    members, others = np.random.default_rng(0).normal(size=(2, size))
    members += 5 / np.sqrt(size)
    theirs = mannwhitneyu(members, others, alternative="greater", method=method).pvalue
    assert rank_p_value(members, others) == pytest.approx(theirs, rel=1e-6)


def test_equal_and_infinite_scores_are_no_evidence():
    assert rank_p_value(np.full(500, np.inf), np.full(500, np.inf)) == 1


def test_three_against_three_is_the_least_that_can_be_significant():
    assert [can_reach(n, m, 0.05) for n, m in ((3, 3), (2, 3), (1, 18), (1, 19))] == [
        True,
        False,
        False,
        True,
    ]


def test_holm_stops_at_the_first_failure_and_counts_the_tests_without_a_p_value():
    assert holm({"a": 0.001, "b": 0.03, "c": 0.04}, 3, 0.05) == ["a"]
    assert holm({"a": 0.001}, 51, 0.05) == []
