"""What the replayer needs from a data set, and the `[data]` section that chooses one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from .batch import Batch
from .settings import Settings


class DataSettings(Settings):
    name: str = "cifar20"
    """`cifar20`, `digits`, or `module:name` of your own loader."""
    path: Path | None = None
    """Where the data is. Without it, CIFAR-100 is downloaded."""
    order: str = "ABCD"
    """CIFAR-20 partitions to replay, in order."""
    mixing: Literal["classes", "dirichlet", "iid"] = "classes"
    """How CIFAR-20's fine classes are dealt to the partitions."""
    concentration: float = Field(0.5, gt=0)
    """Parameter of the Dirichlet mixing; lower makes partitions differ more."""
    limit: int | None = Field(None, ge=1)
    """Most training records, and most test records, to take from each cohort."""


@dataclass(frozen=True)
class Schema:
    """What a model must know before it sees a record."""

    classes: tuple[str, ...]
    shape: tuple[int, ...]
    """Of one record's features: (height, width, channels) for images."""
    features: tuple[str, ...] = ()
    """The names of a table's columns."""
    categorical: tuple[int, ...] = ()
    """Which of those columns hold `category_codes` and not amounts."""


@dataclass(frozen=True)
class Dataset:
    """A finite stream. Every call of `records` or `evaluation` yields the same rows in order."""

    schema: Schema
    records: Callable[[], Iterable[Batch]]
    """Training records. A cohort ends where the `cohort` column changes."""
    evaluation: Callable[[], Iterable[Batch]] = tuple
    """Records that never train, with their `split` and, if they have one, `cohort`."""
    size: int | None = None
    """Number of training records, for progress bars."""
    note: str = ""
    """Anything that a reader of the results must be told about the data."""


Loader = Callable[[DataSettings, int], Dataset]
"""Builds a data set from its settings and a seed."""
