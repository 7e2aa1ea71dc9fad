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


Objective = Callable[[Callable[["Tensor"], "Tensor"], Minibatch], "Tensor"]

OBJECTIVES = {"erm": f"{__name__}.erm:erm"}
