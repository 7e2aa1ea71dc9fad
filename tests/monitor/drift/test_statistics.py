from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from privdrift.monitor.drift import distances
from privdrift.monitor.drift.rise import find_rises
from privdrift.monitor.drift.variation import Variation


def compare(measure, before, after, level=0.05):
    cuts = measure.cuts(before)
    tallies = (measure.count(rows, cuts) for rows in (before, after))
    return measure.compare(*tallies, level / before.shape[1], np.ones(before.shape[1]))


def features(before, after):
    return compare(distances.DecileMeasure(), before, after)


def ranks(before, after):
    return compare(distances.RankMeasure(), before[:, None], after[:, None])


def classes(before, after, steps=3):
    codes = ((rows[:, :1] * steps).astype(int) for rows in (before, after))
    return compare(distances.MixMeasure(), *codes)


def many_classes(before, after):
    return classes(before, after, 300)


def test_a_features_distance_is_just_under_kolmogorov_smirnovs():
    before, after = np.random.default_rng(0).normal(size=(2, 5000, 1))
    exact = stats.ks_2samp(before[:, 0], after[:, 0] + 0.5).statistic
    assert exact - 0.015 < features(before, after + 0.5).effect <= exact


def test_the_embeddings_distance_is_just_under_the_total_variation_of_shifted_gaussians():
    before, after = np.random.default_rng(0).normal(size=(2, 20_000, 25))
    exact = 2 * stats.norm.cdf(np.linalg.norm(np.full(25, 0.1)) / 2) - 1
    # Ranks, coarse cuts and the ridge each lose a few per cent of a Gaussian shift.
    assert 0.85 * exact < ranks(before, after + 0.1).effect <= exact


@pytest.mark.parametrize("test", [features, ranks, classes, many_classes])
def test_skewed_correlated_samples_of_one_source_keep_within_the_level(test):
    rng = np.random.default_rng(0)
    mix = rng.random((6, 6)) ** 4
    samples = ([rng.exponential(size=(n, 6)) @ mix for n in (200, 600)] for _ in range(300))
    results = [test(*pair) for pair in samples]
    assert np.mean([result.exceeds(0).any() for result in results]) <= 0.05


@pytest.mark.parametrize(("old", "new"), [(0, 20), (4, 30), (40, 80), (100, 150), (170, 200)])
def test_a_rise_takes_fishers_exact_test_and_a_fall_is_no_rise(old, new):
    errors = np.r_[np.arange(200) < old, np.arange(200) < new]
    rise = find_rises(errors, (), 0.05, 0.05)[0]
    counts = [[new, 200 - new], [old, 200 - old]]
    assert (rise.start, rise.before, rise.after) == (200, old / 200, new / 200)
    fisher = stats.fisher_exact(counts, alternative="greater").pvalue
    assert rise.p_value == pytest.approx(fisher, abs=0, rel=1e-6)
    assert not find_rises(errors[::-1], (), 0.05, 0.05)


def test_replacing_a_share_of_many_categories_reads_as_nearly_that_share():
    before, after = np.random.default_rng(0).integers(1000, size=(2, 2000, 1))
    after[after < 600] += 1000
    assert 0.5 < classes(before, after, 1).effect[0] <= 0.6


def test_errors_between_0_and_1_are_tested_by_their_own_variance():
    errors = np.random.default_rng(0).normal(np.repeat([0.4, 0.47], 200), 0.15).clip(0, 1)
    (rise,) = find_rises(errors, (), 0.05, 0.01)
    student = stats.ttest_ind(errors[200:], errors[:200], alternative="greater").pvalue
    assert np.log(rise.p_value) == pytest.approx(np.log(student), rel=0.2)


@pytest.mark.parametrize("cluster", [1, 10, 50])
def test_the_design_effect_of_repeated_records_is_about_their_number_of_copies(cluster):
    rng, measure, variation, last = (
        np.random.default_rng(0),
        distances.DecileMeasure(),
        Variation(),
        None,
    )
    cuts = measure.cuts(rng.normal(size=(2000, 50)))
    for _ in range(32):
        block = np.repeat(rng.normal(size=(2000 // cluster, 50)), cluster, axis=0)
        pieces = [measure.count(piece, cuts) for piece in np.split(block, 8)]
        inside = np.array([measure.scatter(*pair) for pair in pairwise(pieces)])
        tally = measure.count(block, cuts)
        factor, last = variation.observe(inside, last and measure.scatter(last, tally)), tally
    # Kish's formula gives the number of copies. The estimate is meant to err high.
    assert cluster <= np.median(factor) <= 2 * cluster - 1
