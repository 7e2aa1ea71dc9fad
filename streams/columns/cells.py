"""Single values as text or as numbers, the same whichever format they were saved in."""

import json
import math
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..batch import Array
from ..tables.kernels import pc
from ..tables.names import tidy
from ..tables.parquet import plain_column
from ..tables.piece import Piece
from ..tables.source import Source
from .amounts import read_amounts, with_minus_first

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?", "\\N")
"""What people and programs write for a value that they do not have."""
EMPTY_ONLY = ("",)
"""The same in a typed table, which has nulls of its own."""
_NO_NUMBER = pa.array([*MISSING, "None", "none", "na", "NAN", "-", "--", "."])
_YEARS = r"(?: *(?:years?|yrs)(?: old)?)?"
_BOUND = (
    rf"(?i)^(?:[<>]=?|[≤≥]|(?:under|over|less than|more than) ) *(.*\d.*?){_YEARS}$"
    rf"|^(.*\d.*?){_YEARS} *"
    rf"(?:\+|plus|(?:or|and) (?:over|older|more|above|under|younger|less|below)){_YEARS}$"
)


def as_piece(table: Piece | pa.Table, name: str = "the table") -> Piece:
    """A plain table as a piece. A struct's fields become columns named `outer.inner`."""
    return table if isinstance(table, Piece) else _piece(table, name)


def _piece(table: pa.Table, name: str) -> Piece:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    source, names = Source(name, decimal="."), [tidy(each) for each in table.column_names]
    source.check_names(names)
    columns = (plain_column(column.combine_chunks()) for column in table.columns)
    return Piece(source, np.arange(len(table)) + 1, dict(zip(names, columns, strict=True)))


def column_of(piece: Piece, name: str) -> pa.Array:
    """All null if the piece lacks it, as a piece of JSON records may."""
    found = name if name in piece.columns else piece.find(name)
    if found is None:
        return pa.nulls(len(piece))
    column = piece.columns[found]
    single = pa.types.is_fixed_size_list(column.type) and column.type.list_size == 1
    if single and not column.null_count:
        return column.flatten()
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def canonical(column: pa.Array, missing: tuple[str, ...] = MISSING) -> pa.Array:
    """Text that does not depend on the format, with null for a missing value.

    >>> [canonical(pa.array([v])).to_pylist() for v in (7, 7.0, "7", "7.0", "007", 1e15, "TRUE")]
    [['7'], ['7'], ['7'], ['7'], ['007'], ['1000000000000000'], ['true']]
    """
    if pa.types.is_integer(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    if pa.types.is_floating(column.type):
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.if_else(whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        text = pc.coalesce(digits, column.cast(pa.string()))
        return pc.if_else(pc.is_nan(column), None, text)
    encoded = _strings(column).dictionary_encode()
    text = encoded.dictionary
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pa.array([tidy(each) for each in text.to_pylist()], pa.string())
    text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    truth = pc.is_in(text, pa.array(["True", "TRUE", "False", "FALSE"]))
    text = pc.if_else(truth, pc.ascii_lower(text), text)
    text = pc.if_else(pc.is_in(text, pa.array(missing, pa.string())), None, text)
    return text.take(encoded.indices)


def canonical_names(names: Iterable[str], missing: tuple[str, ...] = ()) -> list[str]:
    """Names from the config, as cells that held them would be read."""
    return canonical(pa.array([name.strip() for name in names], pa.string()), missing).to_pylist()


def class_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by their value, then words by the alphabet."""

    def key(name: str) -> tuple[float, str]:
        try:
            return (math.inf if math.isnan(value := float(name)) else value), name
        except ValueError:
            return math.inf, name

    return tuple(sorted(names, key=key))


def distinct(text: pa.Array) -> tuple[list[str | None], Array]:
    """The different values in order of appearance, and each row's place among them."""
    encoded = text.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def numbers(piece: Piece, name: str) -> tuple[Array, Array]:
    """Float64 with NaN where there is no number, and which cells hold something else."""
    column = column_of(piece, name)
    if holds_numbers(column.type):
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, np.zeros(len(piece), bool)
    cells = numerals(column)
    values, others = _parsed(piece, name, cells)
    if others.any() and (signed := with_minus_first(cells)) != cells:
        return _parsed(piece, name, signed)
    return values, others


def amounts(piece: Piece, name: str, unit: str, mark: str) -> tuple[Array, Array]:
    """As `numbers`, for a column whose cells carry a unit."""
    cells = numerals(column_of(piece, name))
    values = read_amounts(cells, unit, mark)
    return values, np.isnan(values) & cells.is_valid().to_numpy(zero_copy_only=False)


def unbounded(piece: Piece, name: str) -> Piece:
    """With 80 in this column for `80+`, `>=80` or `80 or older`, as extreme values are coded."""
    cells = pc.replace_substring_regex(_strings(column_of(piece, name)), _BOUND, r"\1\2")
    return replace(piece, columns=ChainMap({name: cells}, piece.columns))  # pyright: ignore[reportArgumentType]


def numerals(column: pa.Array) -> pa.Array:
    """As text, with null for whatever stands for no number."""
    cells = _strings(column)
    return pc.if_else(pc.is_in(cells, _NO_NUMBER), None, cells)


def python_values(column: pa.Array) -> list[object]:
    """Python's dates cannot hold every time that Arrow's can."""
    try:
        return column.to_pylist()
    except (OverflowError, ValueError):
        if len(column) == 1:
            return ["(a time out of range)"]
        return [python_values(column[at : at + 1])[0] for at in range(len(column))]


def holds_numbers(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def header_rows(piece: Piece) -> Array:
    """Which rows repeat the column names, as where two CSV files were joined."""
    same = np.full(len(piece), piece.source.separator is not None)
    for name, column in piece.columns.items():
        if not same.any():
            break
        same &= pc.equal(column, name).fill_null(False).to_numpy(zero_copy_only=False)
    return same


def _parsed(piece: Piece, name: str, cells: pa.Array) -> tuple[Array, Array]:
    columns = ChainMap({name: cells}, piece.columns)  # pyright: ignore[reportArgumentType]
    values = replace(piece, columns=columns).numbers(name, strict=False)
    return values, np.isnan(values) & cells.is_valid().to_numpy(zero_copy_only=False)


def _strings(column: pa.Array) -> pa.Array:
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        return pa.array([_spelled(value) for value in python_values(column)], pa.string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    return text


def _spelled(value: object) -> str | None:
    if value is None:
        return None
    return value.hex() if isinstance(value, bytes) else json.dumps(value, default=str)
