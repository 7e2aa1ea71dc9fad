"""What a learner minimises: a network and a minibatch in, a loss out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["Minibatch"]


@dataclass(frozen=True)
class Minibatch:
    """The records of one step, on the learner's device. The network takes `x` as it is."""

    x: "Tensor"
    y: "Tensor"
    domain: "Tensor | None" = None
    """A number for each record's domain, the same all through the run, if the data has domains."""
    pairs: "Tensor | None" = None
    """With `objective.partners`, shape (2, pairs): the places in `x` of records that are partners.

    A step may have no pair.
    """


Objective = Callable[[Callable[["Tensor"], "Tensor"], Minibatch], "Tensor"]
