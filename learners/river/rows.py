"""Records as river takes them: one dictionary each."""

import math
from collections.abc import Iterator
from itertools import compress, repeat
from typing import Any

import numpy as np

from ...streams.batch import Array
from ...streams.dataset import Schema
from ...streams.errors import InputError
from ...streams.texts import from_rows

LARGEST_IMAGE = 1024
_BLOCK = 16_384
"""Values turned into Python objects at once."""

Row = dict[str, Any]


def feature_names(schema: Schema) -> tuple[str, ...]:
    """A table's own names, else `x0`, `x1` and so on. A small image is a row of its pixels."""
    if schema.text:
        return ("text",)
    width = math.prod(schema.shape)
    if len(schema.shape) == 3 and width > LARGEST_IMAGE:
        raise InputError(
            f"a river model takes images of at most {LARGEST_IMAGE} values, but these have the "
            f"shape {schema.shape}: it handles every pixel on its own, which is slow and ignores "
            "where the pixel lies. Set learner.model to cnn."
        )
    return schema.features or tuple(f"x{number}" for number in range(width))


def rows_of(x: Array, schema: Schema) -> Iterator[Row]:
    """Amounts are floats and categories are text. A missing value has no key.

    >>> schema = Schema(("no", "yes"), (2,), ("age", "city"), categorical=(1,))
    >>> list(rows_of(np.array([[30, 12220438], [np.nan, np.nan]], np.float32), schema))
    [{'age': 30.0, 'city': '12220438'}, {}]
    """
    if schema.text:
        yield from ({"text": text} for text in from_rows(x)[0])
        return
    names = feature_names(schema)
    step = max(1, _BLOCK // len(names))
    for start in range(0, len(x), step):
        block = x[start : start + step].reshape(-1, len(names)).astype(np.float32, copy=False)
        missing = ~np.isfinite(block)
        # One flat list, and one dictionary alive at a time, keep the garbage collector asleep.
        values: list[Any] = block.ravel().tolist()
        for column in schema.categorical:
            codes = np.where(missing[:, column], 0, block[:, column]).astype(np.int64)
            values[column :: len(names)] = map(str, codes.tolist())
        rows = map(dict, map(zip, repeat(names, len(block)), repeat(iter(values))))
        if missing.any():
            present = (~missing).tolist()
            rows = (dict(compress(r.items(), kept)) for r, kept in zip(rows, present, strict=True))
        yield from rows
