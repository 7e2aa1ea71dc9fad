"""A table file as a user's own model expects it: numbers as numbers, and all else as text."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..tables.piece import Piece
from ..tables.source import quoted
from .cells import canonical, column_of, header_rows, numbers

_log = logging.getLogger(__name__)


def typed_table(pieces: Sequence[Piece], texts: Collection[str]) -> pa.Table:
    """The columns named in `texts` never become numbers, so "007" stays another id than "7"."""
    names = dict.fromkeys(name for piece in pieces for name in piece.columns)
    table = pa.table({name: _column(pieces, name, text=name in texts) for name in names})
    return table.filter(~np.concatenate([header_rows(piece) for piece in pieces]))


def _column(pieces: Sequence[Piece], name: str, *, text: bool) -> pa.Array | pa.ChunkedArray:
    parts = [column_of(piece, name) for piece in pieces]
    if not any(part.type in (pa.string(), pa.large_string()) for part in parts):
        try:
            tables = [pa.table({name: part}) for part in parts]
            return pa.concat_tables(tables, promote_options="permissive")[name]
        except pa.ArrowException as error:
            raise InputError(f"the column {quoted(name)} has values of several types.") from error
    if not text and (values := _numbers(pieces, name)) is not None:
        whole = (values == np.floor(values)).all() and np.abs(values).max() < 2**53
        return pa.array(values.astype(np.int64) if whole else values, from_pandas=True)
    return pa.chunked_array([canonical(part) for part in parts])


def _numbers(pieces: Sequence[Piece], name: str) -> np.ndarray | None:
    parts, strays, first = [], 0, None
    for piece in pieces:
        values, others = numbers(piece, name)
        headers = header_rows(piece)
        if len(odd := np.flatnonzero(others & ~headers)):
            strays += len(odd)
            first = first or (piece.rows[odd[0]], str(column_of(piece, name)[odd[0]]))
        parts.append(np.where(headers, 0, values))
    values = np.concatenate(parts)
    if first and (~np.isnan(values)).sum() > 10 * strays:
        _log.warning(
            "The column %s arrives as text, though nearly all of it is numbers: row %d has %s.",
            *(quoted(name), first[0], quoted(first[1])),
        )
    return None if strays else values
