"""A model's outputs for any task, as the attacks take them."""

import numpy as np

from ..attacks.evidence import Evidence
from ..attacks.scores.margin import margin, margin_of_loss
from ..learners.interfaces import Model
from ..streams.batch import Array, Batch
from ..streams.tasks import Task


def logits_of(model: Model, records: Batch) -> Array:
    logits = model.scores(records.x)
    if (wrong := (np.isnan(logits) | np.isposinf(logits)).any(axis=1)).any():
        raise ValueError(f"the model's outputs are not numbers for {wrong.sum()} records")
    return logits


def margins_in(task: Task, outputs: Array, y: Array) -> Array:
    """The log-odds of each row's target. From class logits they keep more digits than a loss."""
    return margin(outputs, y) if task.class_logits else margin_of_loss(task.losses(outputs, y))


def margins_of(task: Task, model: Model, records: Batch) -> Array:
    return margins_in(task, logits_of(model, records), records.y)


def predictions_in(task: Task, outputs: Array, y: Array) -> Array:
    """For drift, one number a row: the class, or in a task without classes the error."""
    return outputs.argmax(axis=1) if task.class_logits else task.errors(outputs, y)


def evidence_in(task: Task, outputs: Array, y: Array) -> Evidence:
    if task.class_logits:
        return Evidence(outputs, y)
    margins = margins_in(task, outputs, y)
    return Evidence(outputs, task.strata(y), margins=margins, signals=task.signals(outputs, y))
