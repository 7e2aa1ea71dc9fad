"""Some rows of a table, and their cells as text or as numbers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..batch import Array
from ..errors import InputError
from .kernels import pc
from .names import fold, tidy
from .notation import first_ambiguous, marks_shown, read_numbers
from .source import Source, quoted

_ONLY_WITH_A_POINT = re.compile(r"-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))")
_MARK_NAMES = {".": "point", ",": "comma"}
_SAY_WHICH = "Name the decimal mark: --decimal point or --decimal comma."


@dataclass(frozen=True, eq=False)
class Piece:
    source: Source
    rows: Array
    """Each record's row in the file, from 1. In a text file, headers and blank rows count."""
    columns: Mapping[str, pa.Array]
    """By name, without stray spaces. Cells of CSV files are text."""
    seams: tuple[int, ...] = ()
    """If several blocks of a text file were joined, the row with which each later one begins."""

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, wanted: str) -> str | None:
        """The column of this name in any letter case or spacing."""
        found = self._folded.get(fold(wanted), [])
        if len(found) > 1:
            raise self.source.fault(
                f"columns {quoted(found[0])} and {quoted(found[1])} could both be "
                f"{quoted(wanted)}. Rename one."
            )
        return found[0] if found else None

    def fault(self, at: int, column: str | None, cause: str) -> InputError:
        """An error that names the place of this piece's record number `at`."""
        return self.source.fault(cause, int(self.rows[at]), column)

    def text(self, name: str) -> Array:
        """A column as an array of `str`, with "" where a value is missing."""
        cells = self._strings(name).fill_null("")
        values = cells.to_numpy(zero_copy_only=False)
        if pc.all(pc.string_is_ascii(cells)).as_py():
            return values
        return np.array([tidy(value) for value in values], dtype=object)

    def numbers(self, name: str, *, strict: bool = True) -> Array:
        """A column as float64. A cell that is no number is refused, or NaN if not `strict`."""
        column = self._scalars(name)
        if _is_numeric(column.type):
            values = _floats(column)
        else:
            cells = self._strings(name)
            values = read_numbers(cells, self._decimal_mark(name, cells))
        if strict and np.isnan(values).any():
            at = int(np.isnan(values).argmax())
            raise self.fault(at, name, self._why_no_number(name, at))
        return values

    def arrays(self, name: str) -> Array:
        """A column whose cells are arrays of one shape, in their own type: (rows, ...)."""
        column, shape = self.columns[name], [len(self)]
        while _is_list(column.type):
            lengths = pc.list_value_length(column).fill_null(-1).to_numpy()
            odd = (lengths != lengths[0]) | (lengths < 1)
            if odd.any():
                at = int(odd.argmax()) * len(self) // len(lengths)
                raise self.fault(
                    at, name, "the list is empty, or differs in length from those above. Mend it."
                )
            column = column.flatten()
            shape.append(int(lengths[0]))
        if len(shape) == 1 or not _is_numeric(column.type):
            raise self.source.fault("expected a list of numbers in every row.", column=name)
        return column.to_numpy(zero_copy_only=False).reshape(shape)

    def holds_arrays(self, name: str) -> bool:
        return _is_list(self.columns[name].type)

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.columns:
            folded.setdefault(fold(name), []).append(name)
        return folded

    @cached_property
    def _marks_of_all_columns(self) -> set[str]:
        texts = (column for column in self.columns.values() if column.type == pa.string())
        return {mark for column in texts for mark in marks_shown(column)}

    def _scalars(self, name: str) -> pa.Array:
        column = self.columns[name]
        # Arrays of shape (rows, 1) are common in npz files.
        single = pa.types.is_fixed_size_list(column.type) and column.type.list_size == 1
        return column.flatten() if single and not column.null_count else column

    def _strings(self, name: str) -> pa.Array:
        column = self._scalars(name)
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        try:
            return column.cast(pa.string())
        except pa.ArrowException:
            raise self.source.fault(
                f"expected text or a number in each row, not {column.type}.", column=name
            ) from None

    def _decimal_mark(self, name: str, cells: pa.Array) -> str:
        """The mark that the caller named, or that this column shows, or that the others do."""
        source = self.source
        if known := source.decimal or source.marks.get(name):
            return known
        if _begins_with_a_point(cells):
            source.marks[name] = "."
        elif not pc.any(pc.match_substring_regex(cells, "[.,．，]")).as_py():
            return "."
        elif shown := marks_shown(cells[:100]) or marks_shown(cells):
            source.marks[name] = min(shown, key=shown.__getitem__)
        elif (at := first_ambiguous(cells)) is None:
            return "."
        elif "." in cells[at].as_py() and source.separator in (",", None):
            source.marks[name] = "."
        elif len(self._marks_of_all_columns) == 1:
            [source.marks[name]] = self._marks_of_all_columns
        elif "." in cells[at].as_py() and source.separator != ";":
            source.marks[name] = "."
        else:
            cause = f"{quoted(cells[at].as_py())} may have a decimal mark or a thousands mark."
            raise self.fault(at, name, f"{cause} {_SAY_WHICH}")
        return source.marks[name]

    def _why_no_number(self, name: str, at: int) -> str:
        cell = self._scalars(name)[at].as_py()
        if cell is None or cell == "":
            return "the cell is empty. Fill it in, or remove the row."
        for mark in marks_shown(pa.array([str(cell)])):
            return (
                f"{quoted(str(cell))} has a decimal {_MARK_NAMES[mark]}, unlike the rest of the "
                "column. Use one decimal mark throughout."
            )
        return f"{quoted(str(cell))} is not a number. Correct it, or remove the row."


def _begins_with_a_point(cells: pa.Array) -> bool:
    """A quick look that settles most columns, which a file with thousands of them needs."""
    first = next(filter(None, cells[:5].to_pylist()), "")
    return bool(_ONLY_WITH_A_POINT.fullmatch(first))


def _is_numeric(kind: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(check(kind) for check in checks)


def _is_list(kind: pa.DataType) -> bool:
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(check(kind) for check in checks)


def _floats(column: pa.Array) -> Array:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
