"""Signs in a model's answers that they are not matched to the labels, which blinds every attack."""

import math

import numpy as np

from ...attacks.estimate import MIN_UNITS
from ...streams.batch import Array

_CHANCE = 1e-6
_REMEDY = "Check that the model's classes, and their order, are those of the labels."


def mismatched_classes(logits: Array, labels: Array) -> list[str]:
    """A reason to doubt the audit, if there is one. The rows are those of members."""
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
