import numpy as np
import pytest
from scipy import stats

from privdrift.monitor.drift import distances
from privdrift.monitor.drift.rise import find_rises


def compare(count, against, before, after, level=0.05):
    cuts = distances.deciles(before)
    return against(count(before, cuts), count(after, cuts), level)


def features(before, after):
    return compare(distances.count_features, distances.compare_features, before, after)


def ranks(before, after):
    return compare(distances.count_ranks, distances.compare_ranks, before, after)


def classes(before, after):
    tallies = (distances.count_classes((rows[:, 0] * 3).astype(int)) for rows in (before, after))
    return distances.compare_classes(*tallies, 0.05)


def test_a_features_distance_is_just_under_kolmogorov_smirnovs():
    before, after = np.random.default_rng(0).normal(size=(2, 5000, 1))
    exact = stats.ks_2samp(before[:, 0], after[:, 0] + 0.5).statistic
    assert exact - 0.015 < features(before, after + 0.5).effect <= exact


def test_the_embeddings_distance_is_just_under_the_total_variation_of_shifted_gaussians():
    before, after = np.random.default_rng(0).normal(size=(2, 20_000, 25))
    exact = 2 * stats.norm.cdf(np.linalg.norm(np.full(25, 0.1)) / 2) - 1
    # Ranks, coarse cuts and the ridge each lose a few per cent of a Gaussian shift.
    assert 0.85 * exact < ranks(before, after + 0.1).effect <= exact


@pytest.mark.parametrize("test", [features, ranks, classes])
def test_skewed_correlated_samples_of_one_source_keep_within_the_level(test):
    rng = np.random.default_rng(0)
    mix = rng.random((6, 6)) ** 4
    samples = ([rng.exponential(size=(n, 6)) @ mix for n in (200, 600)] for _ in range(300))
    results = [test(*pair) for pair in samples]
    assert np.mean([result.effect > result.radius for result in results]) <= 0.05


@pytest.mark.parametrize(("old", "new"), [(0, 20), (4, 30), (40, 80), (100, 150), (170, 200)])
def test_a_rise_takes_fishers_exact_test_and_a_fall_is_no_rise(old, new):
    errors = np.r_[np.arange(200) < old, np.arange(200) < new]
    rise = find_rises(errors, (), 0.05, 0.05)[0]
    counts = [[new, 200 - new], [old, 200 - old]]
    assert (rise.start, rise.before, rise.after) == (200, old / 200, new / 200)
    fisher = stats.fisher_exact(counts, alternative="greater").pvalue
    assert rise.p_value == pytest.approx(fisher, abs=0, rel=1e-6)
    assert not find_rises(errors[::-1], (), 0.05, 0.05)
