import numpy as np
import pytest

from privdrift.attacks.epsilon import epsilon_bound, epsilon_ceiling, epsilon_from_scores


@pytest.mark.parametrize(
    ("units", "right", "delta", "expected"),
    [(100, 75, 0, 0.702214), (1000, 75, 1e-4, 0.672985), (1000, 50, 1e-5, 0), (100, 0, 0, 0)],
)
def test_bound_agrees_with_jax_privacy(units, right, delta, expected):
    bound = epsilon_bound(units=units, guesses=100, right=right, delta=delta)
    assert bound == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("guesses", [10, 100, 20_000])
def test_all_guesses_right_gives_the_closed_form(guesses):
    q = 0.05 ** (1 / guesses)
    bound = epsilon_bound(units=guesses, guesses=guesses, right=guesses, delta=0)
    assert bound == pytest.approx(np.log(q / (1 - q)), abs=1e-5)


def test_randomised_response_is_bounded_closely_and_rarely_from_above():
    rng = np.random.default_rng(0)
    bounds = []
    for _ in range(100):
        member = rng.random(1000) < 0.5
        told = member ^ (rng.random(1000) < 1 / (1 + np.e))
        scores = told + rng.random(1000) / 10
        bounds.append(epsilon_from_scores(scores[member], scores[~member], delta=0, alpha=0.05))
    assert np.mean(np.array(bounds) > 1) <= 0.05
    assert np.median(bounds) > 0.75


def test_tied_scores_show_nothing():
    assert epsilon_from_scores(np.ones(500), np.ones(500), delta=0, alpha=0.05) == 0


def test_a_perfect_attack_reaches_the_ceiling():
    scores = np.arange(2000.0)
    bound = epsilon_from_scores(scores[1000:], scores[:1000], delta=1e-5, alpha=0.01)
    assert bound == epsilon_ceiling(2000, delta=1e-5, alpha=0.01) > 3


def test_more_right_answers_than_guesses_are_refused():
    with pytest.raises(ValueError, match="right <= guesses"):
        epsilon_bound(units=10, guesses=5, right=6, delta=0)
