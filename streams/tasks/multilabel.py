"""Any number of labels a record. Each class has a logit in the outputs, and a 0 or 1 in `y`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..batch import Array
from .task import Task

if TYPE_CHECKING:
    from torch import Tensor

_COUNTS = ("no label", "1 label", "2 labels", "3 labels", "4 labels or more")
_FEWEST = 30
_CLEARLY = 0.4
"""By how much another output must correlate better with a label than its own does."""


class Multilabel(Task):
    """A record's loss is the sum over its labels, and it is right only if all of them are.

    >>> task, y = Multilabel(("a", "b")), np.array([[1, 0], [1, 1]])
    >>> np.exp(-task.losses(np.log([[3, 1 / 3]] * 2), y)), task.slices(y)
    (array([0.5625, 0.1875]), (array([0, 1, 1]), array(['a', 'a', 'b'], dtype=object)))
    """

    target = "labels"
    utility = ("accuracy", "f1", "log_loss")

    def losses(self, outputs: Array, y: Array) -> Array:
        return np.logaddexp(0, np.where(y == 1, -outputs, outputs), dtype=np.float64).sum(axis=1)

    def errors(self, outputs: Array, y: Array) -> Array:
        return ((outputs > 0) != y).mean(axis=1)

    def training_losses(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

        return cross_entropy(outputs.float(), targets.float(), reduction="none").sum(dim=1)

    def headline(self, outputs: Array, y: Array) -> float:
        return float((self.errors(outputs, y) == 0).mean())

    def utilities(self, outputs: Array, y: Array) -> dict[str, float]:
        said, true = outputs > 0, y == 1
        both, each = (said & true).sum(), said.sum() + true.sum()
        # One probability of zero would be all that the mean shows.
        loss = self.losses(outputs.clip(-36, 36), y).mean()
        return {"f1": 2 * both / each if each else np.nan, "log_loss": loss}

    def doubts(self, outputs: Array, y: Array) -> list[str]:
        sizes = np.minimum(y.sum(axis=0), len(y) - y.sum(axis=0))
        if len(y) < _FEWEST or not len(seen := np.flatnonzero(sizes > 1)):
            return []
        fits = _standardised(y[:, seen]).T @ _standardised(np.tanh(outputs / 2)) / len(y)
        gains = fits.max(axis=1) - fits[np.arange(len(seen)), seen]
        # Rare labels count only together, since any one may follow another output by chance.
        telling = gains if gains.mean() >= _CLEARLY else np.where(sizes[seen] < _FEWEST, 0, gains)
        if telling.max() < _CLEARLY:
            return []
        label, output = int(seen[telling.argmax()]), int(fits[telling.argmax()].argmax())
        return [
            f"The output for {self.classes[output]!r} predicts the label {self.classes[label]!r} "
            "far better than its own does. Check the order of the model's outputs."
        ]

    @property
    def strata_names(self) -> Sequence[str]:
        return _COUNTS

    def strata(self, y: Array) -> Array:
        return np.minimum(y.sum(axis=1), len(_COUNTS) - 1)

    def slices(self, y: Array) -> tuple[Array, Array]:
        rows, labels = np.nonzero(np.column_stack([y == 1, ~y.any(axis=1)]))
        return rows, np.array([*self.classes, f"({_COUNTS[0]})"], object)[labels]

    def no_targets(self, rows: int) -> Array:
        return np.full((rows, len(self.classes)), -1, np.int8)

    def invalid(self, y: Array) -> Array:
        return ~(np.isin(y, (0, 1)).all(axis=1) | (y == -1).all(axis=1))


def _standardised(columns: Array) -> Array:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)
