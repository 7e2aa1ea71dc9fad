"""What the learner loop and the monitor need from any kind of model."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from ..streams.batch import Array, Batch

WEIGHTS = "safetensors"
"""The part of a torch learner's snapshot that a `Model` loads."""
PICKLE = "pickle"
"""The same for a river learner. It is signed, and only `signing` may load it."""


class Learner(Protocol):
    def begin(self) -> None:
        """Get ready for a run that has no snapshot to restore."""
        ...

    def learn(self, records: Batch, window: int, first_epoch: int) -> Iterator[float | None]:
        """Train on a window, pausing after each epoch with its mean loss, if it has one.

        The result depends on nothing but the last snapshot, the arguments and the learner's seed.
        """
        ...

    def snapshot(self) -> dict[str, bytes]:
        """All that `restore` needs, as named parts."""
        ...

    def restore(self, parts: Mapping[str, bytes]) -> None: ...


class Model(Protocol):
    def scores(self, x: Array) -> Array:
        """Logits of shape (rows, classes). A row's do not depend on the other rows."""
        ...


class LoadableModel(Model, Protocol):
    def load(self, weights: bytes) -> None:
        """Become the model of a snapshot, given its `WEIGHTS` or `PICKLE` part."""
        ...
