"""One class a record. The outputs are logits, and `y` is a place in `classes`."""

from typing import TYPE_CHECKING

import numpy as np

from ..batch import Array
from .task import Task

if TYPE_CHECKING:
    from torch import Tensor


class Classification(Task):
    """
    >>> logits, y = np.log([[0.5, 0.25, 0.25]] * 2), np.array([0, 2])
    >>> Classification().losses(logits, y).round(3), Classification().errors(logits, y)
    (array([0.693, 1.386]), array([0., 1.]))
    """

    target = "class"
    class_logits = True
    utility = ("accuracy", "balanced_accuracy", "roc_auc", "pr_auc", "log_loss")

    def losses(self, outputs: Array, y: Array) -> Array:
        return np.logaddexp.reduce(outputs, axis=1) - outputs[np.arange(len(y)), y]

    def errors(self, outputs: Array, y: Array) -> Array:
        return (outputs.argmax(axis=1) != y).astype(np.float64)

    def training_losses(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, targets, reduction="none")
