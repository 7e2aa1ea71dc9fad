"""RMIA: how much likelier the model finds a record than models in general do.

The attacks score ln r, with r = p/Pr. That is the order of the paper's score at γ = 1 with a
large population, and no record's score depends on another's.

Reference: Zarifzadeh, Liu and Shokri, 2024, "Low-Cost High-Power Membership Inference Attacks".
"""

import numpy as np

from ..evidence import Array, Evidence, required
from .margin import difference, log_sum_exp, loss_of, own_margins

OFFLINE_A = 0.3
"""The paper's a. It is fixed, because choosing it on the audited records would inflate the AUC."""


def rmia_offline(evidence: Evidence) -> Array:
    """ln(p/Pr), with Pr = ((1+a)·mean p_out + (1-a))/2.

    >>> outputs = Evidence(np.log([[0.9, 0.1]]), np.array([0]), offline=np.array([[0.0]]))
    >>> np.exp(rmia_offline(outputs)).round(4)  # 0.9 / 0.675
    array([1.3333])
    """
    losses = loss_of(own_margins(evidence))
    return rmia_from_losses(losses, loss_of(required(evidence.offline, "offline")))


def rmia_from_losses(losses: Array, reference_losses: Array) -> Array:
    """`rmia_offline` from cross-entropies: one a row, and (references, rows) of them."""
    shortfall = np.expm1(-np.asarray(reference_losses, dtype=np.float64)).mean(axis=0)
    return -losses - np.log1p((1 + OFFLINE_A) / 2 * shortfall)


def rmia_online(evidence: Evidence) -> Array:
    """ln(p/Pr), with Pr the mean of the IN references' and the OUT references' mean p.

    A record that every reference trained on, or none did, has no score.

    >>> references, trained = np.log([[9.0], [1.0]]), np.array([[True], [False]])
    >>> logits, labels = np.log([[0.84, 0.16]]), np.array([0])
    >>> outputs = Evidence(logits, labels, online=references, online_trained=trained)
    >>> np.exp(rmia_online(outputs)).round(4)  # 0.84 / 0.7
    array([1.2])
    """
    log_p = -loss_of(required(evidence.online, "online"))
    trained = required(evidence.online_trained, "online_trained").astype(bool)
    count = np.where(trained, trained.sum(axis=0), (~trained).sum(axis=0))
    weight = 0.5 / count
    shortfall = (weight * np.expm1(log_p)).sum(axis=0)
    # The first form keeps its digits where Pr is near 1, the second where it is near 0.
    log_pr = np.where(
        shortfall > -0.5,
        np.log1p(np.maximum(shortfall, -0.5)),
        log_sum_exp(log_p + np.log(weight), axis=0),
    )
    scores = difference(-loss_of(own_margins(evidence)), log_pr)
    return np.where(trained.any(axis=0) & ~trained.all(axis=0), scores, np.nan)
