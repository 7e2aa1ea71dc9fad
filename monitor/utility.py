"""How useful a model is on records that it did not train on."""

import numpy as np

from ..attacks.roc import twice_below
from ..attacks.scores.margin import class_margins, loss_of
from ..streams.batch import Array
from .readings import Findings

UTILITIES = ("accuracy", "balanced_accuracy", "roc_auc", "pr_auc", "log_loss")
_MOST_LOSS = -np.log(np.finfo(float).eps)
"""As in scikit-learn, or one probability of zero would be all that the mean shows."""


def utilities(logits: Array, labels: Array) -> dict[str, float]:
    """Those that are defined. Curves are of the second of two classes, else a mean over classes.

    >>> found = utilities(np.log([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]]), np.array([0, 0, 1]))
    >>> [round(found[name], 3) for name in UTILITIES]
    [0.667, 0.75, 1.0, 1.0, 0.415]
    """
    if not len(labels):
        return {}
    margins, right = class_margins(logits), logits.argmax(axis=1) == labels
    present = np.unique(labels)
    found = {
        "accuracy": right.mean(),
        "balanced_accuracy": np.mean([right[labels == each].mean() for each in present]),
        "log_loss": loss_of(margins[np.arange(len(labels)), labels]).clip(0, _MOST_LOSS).mean(),
    }
    if len(present) > 1:
        classes = present[1:] if len(present) == 2 else present
        areas = [_areas(margins[:, each], labels == each) for each in classes]
        found["roc_auc"], found["pr_auc"] = np.mean(areas, axis=0)
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def report_utility(findings: Findings, cohort: str, logits: Array, labels: Array) -> None:
    """All but accuracy, which is reported for members too. The rows are those of holdouts."""
    found = utilities(logits, labels)
    for name in UTILITIES[1:]:
        if name in found:
            findings.add(name, {"cohort": cohort}, found[name])
        else:
            findings.skip(name, {"cohort": cohort}, "not enough data: it needs more holdouts")


def _areas(scores: Array, positive: Array) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision."""
    own, others = np.sort(scores[positive]), np.sort(scores[~positive])
    hits, errors = (len(side) - side.searchsorted(own) for side in (own, others))
    return twice_below(own, others).mean() / (2 * len(others)), (hits / (hits + errors)).mean()
