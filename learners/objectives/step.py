"""What the built-in objectives are given, and the terms that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor
from torch.nn.functional import cross_entropy

from ...streams.tasks import Task
from ...streams.tasks.classification import Classification
from . import Minibatch
from .settings import ObjectiveSettings


def ramp(epoch: int, epochs: int) -> float:
    """The share of a penalty that applies in a window's epoch, counted from 1.

    >>> [ramp(epoch, 3) for epoch in (1, 2, 3)]
    [0.25, 0.5, 0.75]
    """
    return epoch / (epochs + 1)


@dataclass(frozen=True)
class TrainingStep(Minibatch):
    settings: ObjectiveSettings = field(default_factory=ObjectiveSettings.model_construct)
    """With the objective's defaults filled in."""
    smoothing: float = 0.0
    ramp: float = 1.0
    epochs_done: int = 0
    """Over all windows."""
    plain: int = 0
    """How many records at the end of `x` were drawn from all records, and are nobody's partners."""
    originals: Tensor | None = None
    """Those records before their augmentation."""
    adversary: Callable[[Tensor, Tensor], Tensor] | None = None
    """From logits and labels to the log-odds of membership, in a window that has non-members."""
    task: Task = field(default_factory=Classification)

    @property
    def weight(self) -> float:
        return self.settings.weight or 0.0

    def cross_entropy(self, logits: Tensor, rows: slice | None = None) -> Tensor:
        logits, y = (logits, self.y) if rows is None else (logits[rows], self.y[rows])
        return cross_entropy(logits, y, label_smoothing=self.smoothing)

    def match_penalty(self, logits: Tensor) -> Tensor:
        """λ · r(e) · the mean squared distance between partners' logits, or 0 without partners."""
        assert self.pairs is not None
        one, other = (logits.index_select(0, side).float() for side in self.pairs)
        return (one - other).square().sum() * (self.weight * self.ramp / max(1, len(one)))
