"""How useful a model is on records that it did not train on."""

from collections.abc import Mapping

import numpy as np

from ..attacks.roc import twice_below
from ..attacks.scores.margin import class_margins, loss_of
from ..streams.batch import Array
from ..streams.tasks import Task
from .readings import Findings

LOWER_IS_BETTER = ("log_loss", "perplexity", "mean_absolute_error", "root_mean_squared_error")
_MOST_LOSS = -np.log(np.finfo(float).eps)
"""As in scikit-learn, or one probability of zero would be all that the mean shows."""


def utilities(task: Task, outputs: Array, y: Array) -> dict[str, float]:
    """Those that are defined."""
    if not len(y):
        return {}
    others = _of_classes(outputs, y) if task.class_logits else task.utilities(outputs, y)
    found = {task.utility[0]: task.headline(outputs, y), **others}
    return {
        name: float(found[name]) for name in task.utility if np.isfinite(found.get(name, np.nan))
    }


def _of_classes(logits: Array, labels: Array) -> dict[str, float]:
    """Curves are of the second of two classes, else a mean over classes.

    >>> found = _of_classes(np.log([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]]), np.array([0, 0, 1]))
    >>> {name: round(float(value), 3) for name, value in found.items()}
    {'balanced_accuracy': 0.75, 'log_loss': 0.415, 'roc_auc': 1.0, 'pr_auc': 1.0}
    """
    margins, right = class_margins(logits), logits.argmax(axis=1) == labels
    present = np.unique(labels)
    found = {
        "balanced_accuracy": np.mean([right[labels == each].mean() for each in present]),
        "log_loss": loss_of(margins[np.arange(len(labels)), labels]).clip(0, _MOST_LOSS).mean(),
    }
    if len(present) > 1:
        classes = present[1:] if len(present) == 2 else present
        areas = [_areas(margins[:, each], labels == each) for each in classes]
        found["roc_auc"], found["pr_auc"] = np.mean(areas, axis=0)
    return found


def report_headline(
    findings: Findings, task: Task, labels: Mapping[str, str], outputs: Array, y: Array
) -> None:
    """The task's first measure, such as accuracy, on one split of one cohort."""
    if len(y):
        findings.add(task.utility[0], labels, task.headline(outputs, y))
    else:
        findings.skip(task.utility[0], labels, f"not enough data: no {labels['split']} yet")


def report_utility(findings: Findings, task: Task, cohort: str, outputs: Array, y: Array) -> None:
    """Its other measures. The rows are those of holdouts."""
    found = utilities(task, outputs, y)
    for name in task.utility[1:]:
        if name in found:
            findings.add(name, {"cohort": cohort}, found[name])
        else:
            findings.skip(name, {"cohort": cohort}, "not enough data: it needs more holdouts")


def _areas(scores: Array, positive: Array) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision."""
    own, others = np.sort(scores[positive]), np.sort(scores[~positive])
    hits, errors = (len(side) - side.searchsorted(own) for side in (own, others))
    return twice_below(own, others).mean() / (2 * len(others)), (hits / (hits + errors)).mean()
