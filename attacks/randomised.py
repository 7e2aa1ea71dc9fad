"""How well a model still separates the classes once some features are shuffled among the records.

Reference: Shah et al., 2020, "The Pitfalls of Simplicity Bias in Neural Networks".
"""

from collections.abc import Sequence

import numpy as np

from .evidence import Array
from .roc import twice_below
from .scores.margin import class_margins
from .share import Share, effective_units, variance_of


def randomised(
    x: Array, columns: Sequence[int], points: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """The row that each point comes from, and the points, whose `columns` are some other row's.

    The columns move together. With more points than rows, each row is used with several shuffles.
    """
    rounds = range(-(-points // len(x)))
    rows, donors = (
        np.concatenate([random.permutation(len(x)) for _ in rounds])[:points] for _ in range(2)
    )
    shuffled = x[rows]
    shuffled[:, columns] = x[:, columns][donors]
    return rows, shuffled


def class_auc(logits: Array, labels: Array, units: Array) -> Share | None:
    """The mean AUC of each class present against the rest, by its log-odds. None with one class.

    For two classes this is the AUC of z[1] - z[0]. `units` numbers each row's unit.

    >>> logits = np.array([[0, 0.1], [0, 0.4], [0, 0.35], [0, 0.8]])
    >>> class_auc(logits, np.array([0, 0, 1, 1]), np.arange(4)).value
    0.75
    """
    classes = np.unique(labels)
    if len(classes) < 2:
        return None
    if logits.shape[1] == 2:
        # The plain difference keeps ties that a detour through probabilities would round apart.
        classes, margins = classes[1:], logits.astype(np.float64) - logits[:, ::-1]
    else:
        margins = class_margins(logits)
    aucs, sizes, terms = [], [], np.zeros(len(labels))
    for label in classes:
        inside = labels == label
        own, rest = margins[inside, label], margins[~inside, label]
        wins, losses = _share_below(own, rest), 1 - _share_below(rest, own)
        aucs.append(wins.mean())
        terms[inside] += (wins - aucs[-1]) / len(own)
        terms[~inside] += (losses - aucs[-1]) / len(rest)
        sizes.append(min(effective_units(units[inside]), effective_units(units[~inside])))
    size = min(len(sizes) ** 2 / sum(1 / size for size in sizes), effective_units(units))
    return Share(float(np.mean(aucs)), variance_of(terms / len(classes), units), size)


def _share_below(scores: Array, others: Array) -> Array:
    """Of the others, below each score. Ties count half."""
    return twice_below(scores, others) / (2 * len(others))
