"""Cells that hold arrays of numbers: embeddings, series and images."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ..batch import Array
from ..tables.kernels import pc
from .cells import holds_numbers, python_values

SPARSE = pa.map_(pa.int64(), pa.float64())
"""The rows of a sparse matrix."""
_GOLDEN = (5**0.5 - 1) / 2
_SAMPLE = 25


def usual_shape(column: pa.Array) -> tuple[int, ...] | None:
    """The shape of most of the first cells, if they are arrays."""
    head = column[:1000].drop_null()[: 1 if pa.types.is_fixed_size_list(column.type) else _SAMPLE]
    if not len(head) or not (_is_list(column.type) or column.type == pa.string()):
        return None
    shapes = Counter(getattr(_array(cell), "shape", None) for cell in python_values(head))
    return shapes.most_common(1)[0][0]


def arrays(column: pa.Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The cells as one array, and which are not of `shape`. Those, and missing ones, are NaN."""
    wrong = np.zeros(len(column), bool)
    if (regular := _regular(column, shape)) is not None:
        return regular, wrong
    values = np.full((len(column), *shape), np.nan)
    for at, cell in enumerate(python_values(column)):
        if (array := _array(cell)) is not None and array.shape == shape:
            values[at] = array
        else:
            wrong[at] = cell not in (None, "")
    return values, wrong


def is_sparse(kind: pa.DataType) -> bool:
    return kind == SPARSE


def entries_of(column: pa.Array) -> tuple[Array, Array, Array]:
    """Of sparse rows: where each starts among the entries, and the entries' places and values."""
    starts = column.offsets.to_numpy()
    places, values = (each[starts[0] : starts[-1]] for each in (column.keys, column.items))
    return starts - starts[0], places.to_numpy(), values.to_numpy()


def folded(column: pa.Array, width: int) -> Array:
    """Sparse rows, added up into `width` columns."""
    starts, places, values = entries_of(column)
    rows, dense = np.repeat(np.arange(len(column)), np.diff(starts)), np.zeros((len(column), width))
    # Each turn round the columns has a weight of its own, so that rows which differ still do.
    np.add.at(dense, (rows, places % width), values * (1 + places // width * _GOLDEN % 1))
    return dense


def _regular(column: pa.Array, shape: tuple[int, ...]) -> Array | None:
    rows = len(column)
    for size in shape:
        if not _is_list(column.type) or column.null_count:
            return None
        if not pc.all(pc.equal(pc.list_value_length(column), size), min_count=0).as_py():
            return None
        column = column.flatten()
    if not (holds_numbers(column.type) or pa.types.is_boolean(column.type)):
        return None
    if column.type != pa.uint8() or column.null_count:
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False).reshape(rows, *shape)


def _array(cell: Any) -> Array | None:
    try:
        # One odd record turns a whole column of JSON lists into text.
        cell = json.loads(cell) if isinstance(cell, str) and cell.startswith("[") else cell
        return np.array(cell, np.float64) if isinstance(cell, list) and cell else None
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None


def _is_list(kind: pa.DataType) -> bool:
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(check(kind) for check in checks)
