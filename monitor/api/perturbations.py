"""Slightly changed copies of a user's own rows, in their own types."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa

from ...streams.columns.guesses import is_image_shape
from ...streams.columns.lists import SPARSE, entries_of, is_sparse
from ...streams.tables.kernels import pc
from ..probes.perturbations import neighbours, perturbed
from .arrays import cell_shape, cells_of, to_column

_DROPPED = 0.1
"""Of a sparse row's entries."""


def perturbed_rows(
    rows: pa.Table, features: Sequence[str], random: np.random.Generator
) -> Iterator[pa.Table]:
    """Copies without end, in which only the `features` differ."""
    columns = [
        _perturbed(rows[name], random) if name in features else repeat(rows[name])
        for name in rows.column_names
    ]
    return (pa.table(list(each), schema=rows.schema) for each in zip(*columns, strict=False))


def _perturbed(column: pa.ChunkedArray, random: np.random.Generator) -> Iterator[pa.Array]:
    if is_sparse(column.type):
        return _thinned(column.combine_chunks(), random)
    if (shape := cell_shape(column.type)) and not column.null_count:
        copies = perturbed(cells_of(column), random, image=is_image_shape(shape))
        return (to_column("a copy", copy)[0].cast(column.type) for copy in copies)
    try:
        ranks = pc.rank(column, tiebreaker="dense").to_numpy()
    except pa.ArrowNotImplementedError:  # such as lists of several lengths, which have no order
        return repeat(column)
    return (column.take(rows[:, 0]) for rows in neighbours(ranks[:, None], random))


def _thinned(column: pa.Array, random: np.random.Generator) -> Iterator[pa.Array]:
    starts, places, values = entries_of(column)
    while True:
        kept = random.random(len(places)) >= _DROPPED
        offsets = np.append(0, kept.cumsum())[starts].astype(np.int32)
        yield pa.MapArray.from_arrays(offsets, places[kept], values[kept], SPARSE)
