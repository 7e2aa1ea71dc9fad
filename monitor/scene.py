"""What a probe may look at: a snapshot's model and the pool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..learners.interfaces import Model
from ..streams.batch import Array, Batch
from ..streams.tasks import Task
from ..streams.tasks.classification import Classification
from .margins import logits_of, margins_in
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
    task: Task = field(default_factory=Classification)
    """Internal, as is its class. `margins` holds for every task."""

    @cached_property
    def logits(self) -> Array:
        """For a task without classes, the model's outputs."""
        return logits_of(self.model, self.records)

    @cached_property
    def margins(self) -> Array:
        """The true class's logit minus the log-sum-exp of the others; high where loss is low."""
        return margins_in(self.task, self.logits, self.records.y)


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
