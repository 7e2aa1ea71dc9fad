"""The seam of tasks: all that learners and audits know of a model's outputs and its targets."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from ..batch import Array

if TYPE_CHECKING:
    from torch import Tensor

Target = Literal["class", "amount", "labels", "text"]


@dataclass(frozen=True)
class Task(ABC):
    """Outputs have the shape (rows, `width`), and every row of `y` has a target."""

    classes: Sequence[str] = ()
    scale: Sequence[float] = ()
    bands: Sequence[float] = ()
    """These three are the schema's."""

    target: ClassVar[Target]
    """How the label is read, and how a user's model is asked."""
    class_logits: ClassVar[bool] = False
    """Whether the outputs are logits of exclusive classes, as some attacks and probes need."""
    attacks: ClassVar[tuple[str, ...]] = ()
    """Its default attacks besides `loss` and `learned` that need no reference."""
    calibrated: ClassVar[tuple[str, ...]] = ("rmia_offline", "lira_offline", "loss_difference")
    """Those that need one. The first is the run's fixed attack."""
    utility: ClassVar[tuple[str, ...]]
    """Its measures of usefulness. The first is reported for members too."""

    @property
    def width(self) -> int:
        return len(self.classes)

    @abstractmethod
    def losses(self, outputs: Array, y: Array) -> Array:
        """Minus the logarithm of the chance, from 0 to 1, that the model gives each target."""

    @abstractmethod
    def errors(self, outputs: Array, y: Array) -> Array:
        """How wrong each prediction is, from 0 to 1."""

    @abstractmethod
    def training_losses(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Of each row, given a network's own outputs and the `training_targets`."""

    def headline(self, outputs: Array, y: Array) -> float:
        """The first of `utility`."""
        return float((1 - self.errors(outputs, y)).mean())

    def utilities(self, outputs: Array, y: Array) -> dict[str, float]:
        """The others. One that is not defined may be NaN."""
        return {}

    def signals(self, outputs: Array, y: Array) -> Mapping[str, Array]:
        """Further numbers for each row, which its `attacks` read. No role may enter them."""
        return {}

    def doubts(self, outputs: Array, y: Array) -> list[str]:
        """Signs, in the answers about members, of a mistake that blinds every attack."""
        return []

    def warnings(self, outputs: Array) -> list[str]:
        return []

    @property
    def strata_names(self) -> Sequence[str]:
        return self.classes

    def strata(self, y: Array) -> Array:
        """Each row's place in `strata_names`. Rows of one stratum are about equally hard."""
        return y

    def slices(self, y: Array) -> tuple[Array, Array]:
        """Rows, and the name of a slice that each is in. A row may be in several."""
        return np.arange(len(y)), np.array(self.strata_names, object)[self.strata(y)]

    def no_targets(self, rows: int) -> Array:
        """The `y` of records that have none."""
        return np.full(rows, -1)

    def invalid(self, y: Array) -> Array:
        """Which rows hold neither a target nor the mark for none."""
        return (y < -1) | (y >= len(self.classes))

    def training_targets(self, y: Array) -> Array:
        return y

    def from_network(self, outputs: Array) -> Array:
        """The outputs of a model that has learned the `training_targets`, on the scale of `y`."""
        return outputs


def band_names(edges: Sequence[float], unit: str = "") -> tuple[str, ...]:
    """
    >>> band_names([2, 1500.5], " kg")
    ('under 2 kg', '2 to under 1500.5 kg', '1500.5 kg or more')
    """
    if not edges:
        return ("any",)
    said = [f"{edge:.10g}" for edge in edges]
    between = (f"{low} to under {high}{unit}" for low, high in pairwise(said))
    return f"under {said[0]}{unit}", *between, f"{said[-1]}{unit} or more"
