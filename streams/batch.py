"""Records in columns."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Array = NDArray[Any]

TEXT_COLUMNS = ("id", "cohort", "domain", "group", "match", "split")
UNLABELLED = -1
"""The class of a record that has none."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Any number of records, one a row.

    Images are uint8 of shape (rows, height, width, channels); other features are float32. A
    table's missing values are NaN. Labels are class numbers, or -1 for a record without one. For
    regression they are floats, or NaN; for several labels, a row of 0 and 1, or of -1. Every other
    column is text, and is either absent or given for every row.
    `split` marks evaluation records as "validation" or "test"; in a target domain also as "train",
    which only an attribute attacker is fitted on, or as "permuted", a test with misleading colours.

    >>> batch = Batch(np.zeros((3, 2), np.float32), np.array([0, 1, 1]), id=np.array([7, 8, 9]))
    >>> batch[batch.y == 1].id.tolist()
    ['8', '9']
    """

    x: Array
    y: Array
    id: Array | None = None
    cohort: Array | None = None
    domain: Array | None = None
    group: Array | None = None
    match: Array | None = None
    split: Array | None = None
    attributes: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        x, y = np.asarray(self.x), np.asarray(self.y)
        if x.ndim < 2 or y.ndim > 2 or y.shape[:1] != x.shape[:1]:
            raise InputError(
                f"features of shape {x.shape} do not match labels of shape {y.shape}. Give one row "
                "of features and one label for each record."
            )
        if y.size and y.dtype.kind not in ("iub" if y.ndim == 2 else "iubf"):
            raise InputError(f"labels must be class numbers, amounts or 0 and 1, not {y.dtype}.")
        if x.dtype != np.uint8:
            x = x.astype(np.float32, copy=False)
        kind = np.int8 if y.ndim == 2 else np.float64 if y.dtype.kind == "f" else np.int64
        columns: dict[str, object] = {"x": x, "y": y.astype(kind, copy=False)}
        columns |= {name: _text(name, values, len(y)) for name, values in self.text().items()}
        columns["attributes"] = {k: _text(k, v, len(y)) for k, v in self.attributes.items()}
        for name, values in columns.items():
            object.__setattr__(self, name, values)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        return _combine([self], lambda columns: columns[0][rows])

    @property
    def labelled(self) -> Array:
        """Which records have a target. The others never train, and count for data drift only."""
        if self.y.dtype.kind == "f":
            return ~np.isnan(self.y)
        return (self.y if self.y.ndim == 1 else self.y[:, 0]) != UNLABELLED

    def text(self) -> dict[str, Array]:
        """The text columns that are present, attributes aside."""
        return {n: values for n in TEXT_COLUMNS if (values := getattr(self, n)) is not None}

    def content(self) -> Array:
        """A hash of each record's features: the first 16 bytes of their SHA-256, in hex."""
        rows = np.ascontiguousarray(self.x)
        return np.array([hashlib.sha256(row.data).hexdigest()[:32] for row in rows], dtype=object)

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """Join one or more batches that have the same columns."""
        layouts = {(*b.text(), *sorted(b.attributes), b.x.shape[1:], b.x.dtype) for b in batches}
        if len(layouts) != 1:
            raise InputError(f"records of one stream must have the same columns, not {layouts}.")
        # An empty list of labels has no type of its own.
        batches = [batch for batch in batches if len(batch)] or batches[:1]
        return batches[0] if len(batches) == 1 else _combine(batches, np.concatenate)


def _combine(batches: Sequence[Batch], join: Callable[[list[Array]], Array]) -> Batch:
    first = batches[0]
    return Batch(
        **{name: join([getattr(b, name) for b in batches]) for name in ("x", "y", *first.text())},
        attributes={name: join([b.attributes[name] for b in batches]) for name in first.attributes},
    )


def _text(name: str, values: Array, rows: int) -> Array:
    column = np.asarray(values)
    if column.shape != (rows,):
        raise InputError(f"column {name!r} has shape {column.shape}, but there are {rows} records.")
    if column.dtype == object and set(map(type, column)) <= {str}:
        return column
    items = column.tolist()
    # One shared "None" would silently make all such records a single unit or cohort.
    if any(item is None or item != item for item in items):
        raise InputError(f"column {name!r} has missing values. Give one for every record.")
    return np.array([str(item) for item in items], dtype=object)


@dataclass(frozen=True)
class Rejected:
    """A record that cannot be used. A data set's `records` may yield these among its batches."""

    place: str
    """Where it came from: a file and row, or a topic, partition and offset."""
    reason: str
    """Without the record's own values, or with them in brackets, so that reasons can be counted."""
    content: str = ""
