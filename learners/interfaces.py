"""What the learner loop and the monitor need from any kind of learner and model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ..streams.batch import Array, Batch
from ..streams.errors import RunError
from ..streams.holdout import Holdout
from ..streams.run.run import Run

WEIGHTS = "safetensors"
"""The part of a torch learner's snapshot that a `Model` loads."""
PICKLE = "pickle"
"""The same for a river learner. It is signed, and only `signing` may load it."""


@dataclass(frozen=True)
class LearnerContext:
    """Where a learner works. A study's has no run."""

    run: Run | None = None
    name: str = "model"
    """Of the model within its snapshots."""
    evaluation: Callable[[], Iterable[Batch]] = tuple
    """The records that never train. A learner may look at the validation split, and at no other."""
    holdout: Holdout | None = None
    """The roles that its audits go by, where there is no run to tell them."""


NO_RUN = LearnerContext()


class Learner(Protocol):
    def begin(self) -> None:
        """Get ready for a run that has no snapshot to restore."""
        ...

    def learn(self, records: Batch, window: int, first_epoch: int) -> Iterator[float | None]:
        """Train on a window, pausing after each epoch with its mean loss, if it has one.

        The result depends on nothing but the last snapshot, the arguments and the learner's seed.
        """
        ...

    def facts(self) -> dict[str, Any]:
        """JSON values that only the learner knows and the monitor exports, such as ε."""
        ...

    def snapshot(self) -> dict[str, bytes]:
        """All that `restore` needs, as named parts."""
        ...

    def restore(self, parts: Mapping[str, bytes]) -> None: ...


class Model(Protocol):
    def scores(self, x: Array) -> Array:
        """Logits of shape (rows, classes). A row's do not depend on the other rows."""
        ...


class FeatureModel(Model, Protocol):
    def features(self, x: Array) -> Array:
        """The penultimate layer's outputs, of shape (rows, width).

        A model that turns out to have no such layer raises an `InputError` that says so.
        """
        ...


class LoadableModel(Model, Protocol):
    def load(self, weights: bytes) -> None:
        """Become the model of a snapshot, given its `WEIGHTS` or `PICKLE` part."""
        ...


class Diverged(RunError):
    """The weights are no longer finite, which no restart mends.

    The other processes can still finish what came before.
    """


Epoch = Callable[[int], float | None]
"""Makes the pass with this number, from 1, and gives its mean loss if it has one to tell."""


class Descent(Protocol):
    """How one holder of records moves a network's weights. A federation has one a client."""

    def open(self, records: Batch, window: int, epochs: int) -> Epoch:
        """Get ready for `epochs` passes over a window. After a restart, not all are asked for."""
        ...

    def close(self, records: Batch, window: int) -> None:
        """The window's last pass is made, and its snapshot is still to be taken."""
        ...

    def facts(self) -> dict[str, Any]: ...

    def parts(self) -> dict[str, bytes]:
        """Its own state, without the network's and the optimiser's."""
        ...

    def restore(self, parts: Mapping[str, bytes]) -> None: ...
