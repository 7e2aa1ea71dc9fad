"""A column as its feature says to read it."""

import pyarrow as pa

from ..batch import Array
from ..tables.piece import Piece
from . import cells
from .layout import Feature


def amounts_of(piece: Piece, feature: Feature) -> tuple[Array, Array]:
    """Float64 with NaN where there is no number, and which cells hold something else."""
    name = feature.name
    if feature.unit:
        return cells.amounts(cells.unbounded(piece, name), name, feature.unit, feature.mark)
    values, wrong = cells.numbers(piece, name)
    return cells.numbers(cells.unbounded(piece, name), name) if wrong.any() else (values, wrong)


def texts_of(piece: Piece, name: str) -> tuple[list[str], bool]:
    """With "" for a missing one, and whether the column holds text at all."""
    column = cells.column_of(piece, name)
    if column.type != pa.string():
        return [""] * len(piece), column.null_count == len(piece)
    return column.fill_null("").to_pylist(), True
