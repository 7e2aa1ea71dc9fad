"""Attacks that compare a record's loss L₁ with its loss L₀ before the model could have seen it.

Reference: Jagielski et al., 2023, "How to Combine Membership-Inference Attacks on Multiple
Updated Machine Learning Models".
"""

import numpy as np

from ..evidence import Array, Evidence, required
from .margin import difference, loss_of, own_margins

DAMPING = 0.0005


def snapshot_difference(evidence: Evidence) -> Array:
    """L₀ - L₁. A record with no earlier snapshot has no score.

    >>> now = np.log([[0.8, 0.2], [0.8, 0.2]])
    >>> snapshot_difference(Evidence(now, np.array([0, 0]), prior=np.array([0, np.nan]))).round(2)
    array([0.47,  nan])
    """
    return difference(*_losses(evidence))


def snapshot_ratio(evidence: Evidence) -> Array:
    """1 - (L₁+c)/(L₀+c): the paper's ratio, shifted so that tiny losses do not round into c.

    >>> now = np.log([[0.8, 0.2], [0.5, 0.5]])
    >>> snapshot_ratio(Evidence(now, np.array([0, 0]), prior=np.zeros(2))).round(2)
    array([0.68, 0.  ])
    """
    before, after = _losses(evidence)
    fall = difference(before, after)
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(before), np.sign(fall), fall / (before + DAMPING))


def _losses(evidence: Evidence) -> tuple[Array, Array]:
    before = loss_of(required(evidence.prior, "prior"))
    return before, loss_of(own_margins(evidence))
