"""An attacker that learns what members' outputs look like.

Reference: Shokri et al., 2017, "Membership Inference Attacks Against Machine Learning Models".
The auditor knows who is a member, so the classifier learns from the audited model itself and
needs no shadow models.
"""

import numpy as np

from ..evidence import Array, Evidence
from .halves import score_held_out
from .margin import class_margins, in_blocks, loss_of
from .thresholds import above_threshold

_TOP_CLASSES = 3
_NEWTON_STEPS = 8
_RIDGE = 1.0


def trained(evidence: Evidence) -> Array:
    """Log-odds of membership by logistic regression on the loss and the largest confidences.

    Half of the units fit, and have no score. Here members are the less confident side, which
    would fool the loss attack:

    >>> member = np.arange(400) < 200
    >>> logits = np.column_stack([np.where(member, 2.0, 6.0), np.zeros(400)])
    >>> scores = trained(Evidence(logits, np.zeros(400, dtype=int), member=member))
    >>> bool(np.nanmin(scores[member]) > np.nanmax(scores[~member]))
    True
    """

    def fit(fitting: Array, member: Array) -> Array:
        features = _features(evidence, fitting, member)
        spread = features[fitting].std(axis=0)
        features = (features - features[fitting].mean(axis=0)) / np.where(spread > 1e-9, spread, 1)
        features = np.column_stack([features, np.ones(len(features))])
        weights = _logistic_regression(features[fitting], member[fitting])
        # Unlike a matrix product, this gives equal rows equal scores wherever they stand.
        return (features * weights).sum(axis=1)

    return score_held_out(evidence, fit)


def _features(evidence: Evidence, fitting: Array, member: Array) -> Array:
    odds = in_blocks(_own_and_top_margins, evidence.logits, evidence.labels)
    odds = np.column_stack([odds, above_threshold(odds[:, 0], evidence.labels, fitting, member)])
    # arcsinh tames the long tails of margins without making them tie.
    tamed = np.arcsinh(np.clip(odds, -1e4, 1e4))
    return np.column_stack([tamed, tamed**2, np.exp(-loss_of(odds))])


def _own_and_top_margins(logits: Array, labels: Array) -> Array:
    margins = class_margins(logits)
    own = margins[np.arange(len(labels)), labels]
    return np.column_stack([own, np.sort(margins, axis=1)[:, -_TOP_CLASSES:]])


def _logistic_regression(features: Array, target: Array) -> Array:
    """Newton's method, since importing scikit-learn takes longer than a whole audit of a file."""
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = np.exp(-loss_of(features @ weights))
        gradient = features.T @ (p - target) + _RIDGE * weights
        curvature = (features.T * (p * (1 - p))) @ features + _RIDGE * np.eye(len(weights))
        weights = weights - np.linalg.solve(curvature, gradient)
    return weights
