"""What a probe may look at: a snapshot's model and the pool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..attacks.scores.margin import margin
from ..learners.interfaces import Model
from ..streams.batch import Array, Batch
from .readings import Findings


@dataclass(frozen=True, eq=False)
class Scene:
    """The model's outputs are computed once, for whichever probe asks first."""

    model: Model
    records: Batch
    """The pool: members and holdouts."""
    member: Array
    """Which of them the model trained on."""
    cohorts: Mapping[str, Array]
    """The rows of each active cohort, of `recent` and of `all`."""

    @cached_property
    def logits(self) -> Array:
        return logits_of(self.model, self.records)

    @cached_property
    def margins(self) -> Array:
        """The true class's logit minus the log-sum-exp of the others; high where loss is low."""
        return margin(self.logits, self.records.y)


@dataclass(frozen=True)
class References:
    offline: Sequence[Model] = ()
    online: Sequence[Model] = ()

    def __len__(self) -> int:
        return len(self.offline) + len(self.online)


class Scored:
    """Stands in for a model on the features that it has scored, each given with its logits."""

    def __init__(self, *known: tuple[Array, Array]) -> None:
        self._known = known

    def scores(self, x: Array) -> Array:
        for features, logits in self._known:
            if features is x:
                return logits
        raise ValueError("here the model scores only the pool: use scene.logits")


Probe = Callable[[Scene, Findings], None]


def logits_of(model: Model, records: Batch) -> Array:
    logits = model.scores(records.x)
    if (wrong := (np.isnan(logits) | np.isposinf(logits)).any(axis=1)).any():
        raise ValueError(f"the model's outputs are not numbers for {wrong.sum()} records")
    return logits


def margins_of(model: Model, records: Batch) -> Array:
    return margin(logits_of(model, records), records.y)
