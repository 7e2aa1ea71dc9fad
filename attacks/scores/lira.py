"""LiRA: how unusual a record's margin is among reference models' margins on that record.

Reference: Carlini et al., 2022, "Membership Inference Attacks From First Principles".
"""

import numpy as np

from ..evidence import Array, Evidence, required
from .margin import own_margins

OWN_VARIANCE_FROM = 64
"""With fewer references than this, the variance is pooled over records."""

# A Gaussian cannot be fitted to an infinite margin. This is that of the least float64 probability.
_CERTAIN = 745.0


def lira_offline(evidence: Evidence) -> Array:
    """z = (φ - μ_out)/σ_out. The paper's one-sided score is Φ(z), which rounds to 1 past z = 8.

    >>> references = np.array([[-1.0], [0.0], [1.0]])
    >>> lira_offline(Evidence(np.array([[3.0, 0.0]]), np.array([0]), offline=references))
    array([3.])
    """
    references = required(evidence.offline, "offline")
    mean, variance = _gaussian(references, np.ones(references.shape, dtype=bool))
    return (_observed(evidence) - mean) / np.sqrt(1.0 if variance is None else variance)


def lira_online(evidence: Evidence) -> Array:
    """ln N(φ; μ_in, σ_in) - ln N(φ; μ_out, σ_out).

    A record that every reference trained on, or none did, has no score.

    >>> references = np.array([[1.0], [2.0], [3.0], [-1.0], [0.0], [1.0]])
    >>> trained = np.array([[True]] * 3 + [[False]] * 3)
    >>> logits, labels = np.array([[2.0, 0.0]]), np.array([0])
    >>> lira_online(Evidence(logits, labels, online=references, online_trained=trained))
    array([2.])
    """
    references = required(evidence.online, "online")
    trained = required(evidence.online_trained, "online_trained").astype(bool)
    mean_in, variance_in = _gaussian(references, trained)
    mean_out, variance_out = _gaussian(references, ~trained)
    if variance_in is None or variance_out is None:
        # With one variance for both sides, its value does not change the order of the scores.
        variance_in = variance_out = 1.0
    observed = _observed(evidence)
    return 0.5 * (
        (observed - mean_out) ** 2 / variance_out
        - (observed - mean_in) ** 2 / variance_in
        + np.log(variance_out / variance_in)
    )


def _observed(evidence: Evidence) -> Array:
    return _finite(own_margins(evidence))


def _finite(margins: Array) -> Array:
    return np.where(np.isinf(margins), np.copysign(_CERTAIN, margins), margins).astype(np.float64)


def _gaussian(references: Array, chosen: Array) -> tuple[Array, Array | float | None]:
    """Each record's mean over its chosen references, and the variance if any can be estimated."""
    chosen = chosen & ~np.isnan(references)
    margins = np.where(chosen, _finite(references), 0.0)
    count = chosen.sum(axis=0)
    with np.errstate(invalid="ignore"):
        mean = margins.sum(axis=0) / count
    squares = np.where(chosen, (margins - mean) ** 2, 0.0).sum(axis=0)
    # One stand-in for infinity would swamp every other record's spread.
    usable = (count > 1) & ~(chosen & np.isinf(references)).any(axis=0)
    if not squares[usable].any():
        return mean, None
    pooled = float(squares[usable].sum() / (count[usable] - 1).sum())
    if len(references) < OWN_VARIANCE_FROM:
        return mean, pooled
    return mean, np.where(squares > 0, squares / np.maximum(count - 1, 1), pooled)
