"""Signs in a model's answers of a mistake that blinds every attack."""

import math

import numpy as np

from ...attacks.estimate import MIN_UNITS
from ...attacks.scores.margin import log_sum_exp
from ...streams.batch import Array
from ...streams.tasks import Task

_CHANCE = 1e-6
_REMEDY = "Check that the model's classes, and their order, are those of the labels."
_FLOOR = 0.01
"""Added to a probability, so that a few certain errors do not decide a mean loss."""
_LEAST_GAIN = 0.06
"""Of the reference's loss. An unfinished fit gains less from a few more rows, however surely."""
_BEYOND_EXPECTED, _ON_EACH_SIDE = 4.0, 2.0
"""Standard errors."""
_HARD_TO_EASY = 2.0
"""A record pulls a fit in proportion to its error, so a model gains most on its hard members."""


def doubts_of(task: Task, outputs: Array, y: Array) -> list[str]:
    """Reasons to doubt the audit. The rows are those of members."""
    return mismatched_classes(outputs, y) if task.class_logits else task.doubts(outputs, y)


def mismatched_classes(logits: Array, labels: Array) -> list[str]:
    if len(labels) < MIN_UNITS:
        return []
    predicted, classes = logits.argmax(axis=1), logits.shape[1]
    right, unseen = int((predicted == labels).sum()), int((~np.isin(predicted, labels)).sum())
    by_luck = np.bincount(predicted, minlength=classes)[labels].mean()
    if unseen == len(labels):
        return [f"The model predicts only classes that match no label. {_REMEDY}"]
    if not right and len(labels) > classes:
        return [f"The model is right on none of the records that it trained on. {_REMEDY}"]
    # By Chernoff's bound, answers that have nothing to do with the labels seldom do so badly.
    if 2 * right < by_luck and (by_luck - right) ** 2 > -2 * by_luck * math.log(_CHANCE):
        share = f"{right / len(labels):.1%} of the records that it trained on"
        return [f"The model is right on only {share}, far fewer than guessing is. {_REMEDY}"]
    return []


def knows_labels(logits: Array, reference: Array, labels: Array) -> bool:
    """Whether a model's losses on holdouts are lower than a better fit would explain.

    That they are surely lower than the reference's says nothing, since honest models' often are.
    But if a model is right about the chances, it gains what those chances lead it to expect. One
    that is only bolder gains most on easy records, and one that leans to a class loses on some.
    """
    width = min(logits.shape[1], reference.shape[1])
    own, other = (_chances(each)[:, :width] for each in (logits, reference))
    known = ~np.isnan(own + other).any(axis=1)
    own, other, labels = own[known], other[known], labels[known]
    if len(labels) < MIN_UNITS:
        return False
    rows, gains = np.arange(len(labels)), np.log((own + _FLOOR) / (other + _FLOOR))
    gain, loss = gains[rows, labels], np.log((1 + _FLOOR) / (other[rows, labels] + _FLOOR))
    excess, easy = gain - (own * gains).sum(axis=1), (own + other).argmax(axis=1) == labels
    signs = np.sign(gain[easy]), np.sign(gain[~easy])
    return bool(
        gain.mean() > _LEAST_GAIN * loss.mean()
        and excess.mean() > _BEYOND_EXPECTED * excess.std() / math.sqrt(len(excess))
        and all(each.sum() > _ON_EACH_SIDE * math.sqrt(np.abs(each).sum()) for each in signs)
        and gain[~easy].mean() > _HARD_TO_EASY * gain[easy].mean()
    )


def _chances(logits: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.exp(logits - log_sum_exp(logits, axis=1)[:, None])
