"""Loss attacks with a threshold for each class, since some classes are easier than others.

References: Song and Mittal, 2021, "Systematic Evaluation of Privacy Risks of Machine Learning
Models"; Mahajan, Tople and Sharma, "The Connection between Out-of-Distribution Generalization and
Privacy of ML Models" (`threshold_accuracy`).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..evidence import Array, Evidence
from .halves import random_half, score_held_out
from .margin import difference, loss_of, margin


def class_threshold(evidence: Evidence) -> Array:
    """The margin minus its class's threshold. Half of the units fit, and have no score.

    >>> labels = np.arange(400) % 2
    >>> member = np.arange(400) < 200
    >>> logits = np.eye(2)[labels] * (10.0 * labels + member)[:, None]
    >>> scores = class_threshold(Evidence(logits, labels, member=member))
    >>> np.unique(scores[member]), np.unique(scores[~member])
    (array([0.5, nan]), array([-0.5,  nan]))
    """
    margins = margin(evidence.logits, evidence.labels)

    def fit(fitting: Array, member: Array) -> Array:
        return above_threshold(margins, evidence.labels, fitting, member)

    return score_held_out(evidence, fit)


def above_threshold(margins: Array, labels: Array, fitting: Array, member: Array) -> Array:
    """How far each margin is above the midpoint of its class's member and non-member medians."""
    # The threshold of best accuracy, which Song and Mittal use, is far noisier in a small class.
    finite = np.clip(margins, -1e300, 1e300)
    medians = [
        _by_class(np.median, finite[side], labels[side], labels)
        for side in (fitting & member, fitting & ~member)
    ]
    thresholds = (medians[0] + medians[1]) / 2
    return difference(margins, np.where(np.abs(thresholds) < 1e299, thresholds, 0.0))


def threshold_accuracy(
    member_margins: Array, member_labels: Array, other_margins: Array, other_labels: Array
) -> float | None:
    """Balanced accuracy of "a member if its loss is under its class's mean member loss".

    Each half of the members is judged by the other half's means. None without two members and a
    non-member.

    >>> margins, labels = np.array([9.0] * 9 + [1.0]), np.zeros(10, dtype=int)
    >>> threshold_accuracy(np.tile(margins, 10), np.tile(labels, 10), -margins, labels)
    0.95
    """
    members, member_labels = _known_losses(member_margins, member_labels)
    others, other_labels = _known_losses(other_margins, other_labels)
    if len(members) < 2 or not len(others):
        return None
    half = random_half(members, member_labels)
    rates = []
    for fitting in (half, ~half):
        fitted = (np.mean, members[fitting], member_labels[fitting])
        rates.append(np.mean(members[~fitting] < _by_class(*fitted, member_labels[~fitting])))
        rates.append(np.mean(others >= _by_class(*fitted, other_labels)))
    return float(np.mean(rates))


def _known_losses(margins: Array, labels: Array) -> tuple[Array, Array]:
    losses = loss_of(margins)
    known = ~np.isnan(losses)
    return losses[known], np.asarray(labels)[known]


def _by_class(centre: Callable[[Array], Any], values: Array, labels: Array, wanted: Array) -> Array:
    """The centre of each wanted class's values, or of all values for a class that has none."""
    order = np.argsort(labels)
    classes, starts = np.unique(labels[order], return_index=True)
    centres = np.array([centre(group) for group in np.split(values[order], starts[1:])])
    place = np.minimum(np.searchsorted(classes, wanted), len(classes) - 1)
    return np.where(classes[place] == wanted, centres[place], centre(values))
