"""A data set in memory, read once for all the steps that use it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TypeVar, cast

from ..streams.batch import Batch, Rejected
from ..streams.dataset import DataSettings, Schema
from ..streams.datasets import load_dataset
from ..streams.errors import InputError
from ..streams.seeds import derive_seed

_Reader = TypeVar("_Reader", bound=Callable[..., object])


def _keeps_last(read: _Reader) -> _Reader:
    """Settings are frozen and so can be hashed, which the type checker does not see."""
    return cast(_Reader, lru_cache(maxsize=1)(read))


@dataclass(frozen=True, eq=False)
class Records:
    schema: Schema
    training: Batch
    """In the order of the stream, holdouts included."""
    evaluation: Batch


@_keeps_last
def read_records(settings: DataSettings, key: bytes) -> Records:
    dataset = load_dataset(settings, derive_seed(key, "data"))
    parts = (Batch.concat(list(_sound(read()))) for read in (dataset.records, dataset.evaluation))
    return Records(dataset.schema, *parts)


@_keeps_last
def first_records(settings: DataSettings, count: int) -> tuple[Schema, Batch, int | None]:
    """About `count` training records, and the number of all, without decoding the rest."""
    dataset, batches = load_dataset(settings, 0), []
    for batch in _sound(dataset.records()):
        batches.append(batch)
        if sum(map(len, batches)) >= count:
            break
    return dataset.schema, Batch.concat(batches), dataset.size


def fingerprint(settings: DataSettings) -> str:
    """Tells other data from a moved copy, by its classes, its size and its first records.

    It also finds a wrong path, and makes a download, before any worker starts.
    """
    dataset = load_dataset(settings, 0)
    digest = hashlib.sha256(repr((dataset.schema.classes, dataset.size)).encode())
    for read in (dataset.records, dataset.evaluation):
        for batch in islice(_sound(read()), 1):
            digest.update(batch.x.tobytes() + batch.y.tobytes())
    return digest.hexdigest()


def _sound(items: Iterable[Batch | Rejected]) -> Iterator[Batch]:
    for item in items:
        if isinstance(item, Rejected):
            raise InputError(
                f"a study needs every record, but {item.place} cannot be used: {item.reason}. "
                "Mend or remove it."
            )
        yield item
