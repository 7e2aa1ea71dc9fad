"""Attacks on the uncertainty of a prediction.

Both score minus the logarithm of an entropy. That orders records as minus the entropy does, and
still tells them apart where the entropy itself underflows.

References: Salem et al., 2019, "ML-Leaks" (entropy); Song and Mittal, 2021, "Systematic
Evaluation of Privacy Risks of Machine Learning Models" (modified entropy).
"""

import numpy as np

from ..evidence import Array, Evidence
from .margin import class_margins, in_blocks, log_sum_exp, loss_of


def entropy(evidence: Evidence) -> Array:
    """-ln H, with H = -Σ p_i·ln p_i.

    >>> fair_coin = Evidence(np.zeros((1, 2)), labels=np.array([0]))
    >>> np.exp(-entropy(fair_coin)).round(4)
    array([0.6931])
    """
    return -in_blocks(_log_entropy, evidence.logits, evidence.labels)


def modified_entropy(evidence: Evidence) -> Array:
    """-ln M, with M = -(1-p_y)·ln p_y - Σ_{i≠y} p_i·ln(1-p_i).

    >>> outputs = Evidence(np.log([[0.7, 0.2, 0.1]] * 2), labels=np.array([0, 2]))
    >>> np.exp(-modified_entropy(outputs)).round(6)
    array([0.162167, 2.959736])
    """
    return -in_blocks(_log_modified_entropy, evidence.logits, evidence.labels)


def _log_entropy(logits: Array, _labels: Array) -> Array:
    margins = class_margins(logits)
    with np.errstate(invalid="ignore"):
        terms = _log_loss(margins) - loss_of(margins)
    return log_sum_exp(np.where(margins == -np.inf, -np.inf, terms), axis=1)


def _log_modified_entropy(logits: Array, labels: Array) -> Array:
    # Every term is -q·ln(1-q), where q is the probability of being wrong about that class.
    wrong = class_margins(logits)
    wrong[np.arange(len(wrong)), labels] *= -1
    return log_sum_exp(_log_loss(-wrong) - loss_of(wrong), axis=1)


def _log_loss(margins: Array) -> Array:
    # Past 40 the loss equals exp(-margin) to the last digit.
    return np.where(margins > 40, -margins, np.log(loss_of(np.minimum(margins, 40))))
