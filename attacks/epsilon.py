"""The one-run lower bound on epsilon (Steinke, Nasr and Jagielski, 2023).

It holds only if a fair coin put each unit in or out of training, and if neither the choice of
units nor their scores looked at the coins.
"""

import math

import numpy as np

from .evidence import Array

_GUESSES = ((0.02, 0.0), (0.1, 0.0), (0.1, 0.1), (0.5, 0.5))
"""Shares of units, from the top and the bottom, to call members and non-members."""


def epsilon_bound(
    *, units: int, guesses: int, right: int, delta: float, alpha: float = 0.05
) -> float:
    """The largest epsilon that `right` answers out of `guesses` refute at level `alpha`, or 0.

    >>> round(epsilon_bound(units=100, guesses=100, right=75, delta=0), 4)
    0.7022
    """
    from scipy.special import gammaln

    if not 0 <= right <= guesses <= units:
        raise ValueError(f"need right <= guesses <= units, not {right}, {guesses} and {units}.")
    if not (0 <= delta < 1 and 0 < alpha < 1):
        raise ValueError(f"delta and alpha must be probabilities, not {delta} and {alpha}.")
    if right == 0:
        return 0.0
    hits = np.arange(guesses + 1)
    ways = gammaln(guesses + 1) - gammaln(hits + 1) - gammaln(guesses - hits + 1)

    def refuted(epsilon: float) -> bool:
        mass = np.exp(ways + hits * epsilon - guesses * np.logaddexp(0, epsilon))
        just_below = np.cumsum(mass[right - 1 :: -1]) / hits[1 : right + 1]
        return mass[right:].sum() + 2 * units * delta * just_below.max() < alpha

    if not refuted(0):
        return 0.0
    # Beyond this, guessing everything right is itself more likely than alpha.
    low, high = 0.0, math.log(guesses / -math.log(alpha)) + 1
    while high - low > 1e-8:
        middle = (low + high) / 2
        low, high = (middle, high) if refuted(middle) else (low, middle)
    return low


def epsilon_from_scores(members: Array, nonmembers: Array, *, delta: float, alpha: float) -> float:
    """The best bound from a few fixed numbers of guesses, which share `alpha`."""
    scores = np.sort(np.concatenate([members, nonmembers]))
    tries = []
    for top, bottom in _counts(len(scores)):
        # A tie at the cut counts as a wrong guess: breaking it by row order could see the coins.
        right = (members > scores[-top - 1]).sum() + (nonmembers < scores[bottom]).sum()
        tries.append((top + bottom, int(right)))
    return _best(len(scores), tries, delta, alpha)


def epsilon_ceiling(units: int, *, delta: float, alpha: float) -> float:
    """What `epsilon_from_scores` would give if every guess were right."""
    return _best(units, [(sum(count), sum(count)) for count in _counts(units)], delta, alpha)


def _counts(units: int) -> list[tuple[int, int]]:
    return [(int(top * units), int(bottom * units)) for top, bottom in _GUESSES]


def _best(units: int, tries: list[tuple[int, int]], delta: float, alpha: float) -> float:
    return max(
        epsilon_bound(units=units, guesses=n, right=right, delta=delta, alpha=alpha / len(tries))
        for n, right in tries
    )
