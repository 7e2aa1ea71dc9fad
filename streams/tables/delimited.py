"""CSV and TSV."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..batch import Array
from .formulas import restore
from .header import Header, find_header, split_row
from .kernels import pc
from .limits import MAX_CELL_SIZE, MAX_COLUMNS, MAX_JOINED, MAX_ROW_SIZE, MAX_TITLE_ROWS
from .piece import Piece
from .source import Source

_COLUMNS_A_BLOCK = 50
_ENDLESS = (
    f"a quote is never closed, or a cell is longer than the limit of {MAX_CELL_SIZE:,} "
    'characters. Write a quote inside a cell as "".'
)


def read_delimited(blocks: Iterator[str], source: Source) -> Iterator[Piece]:
    first = next(blocks)
    header = find_header(first.split("\n", MAX_TITLE_ROWS + 1), source)
    source.separator = header.separator
    names = restore(pa.array(header.names)).to_pylist()
    parser = _Parser(header, source)
    first = first.split("\n", header.row)[-1]
    most = min(len(names) // _COLUMNS_A_BLOCK, MAX_JOINED)
    # Until the parser has learned of empty cells at the rows' ends, it takes them one by one.
    usual = len(split_row(first.partition("\n")[0], header.separator)) == parser.usual
    groups = _grouped(chain([first], blocks), most) if usual else [[first]]
    for group in chain(groups, _grouped(blocks, most)):
        seams = parser.row + np.cumsum([block.count("\n") for block in group[:-1]])
        rows, cells = parser.records("".join(group))
        cells = [pc.utf8_trim_whitespace(column) for column in cells]
        if not (filled := _each(pc.binary_length, cells).any(axis=0)).all():
            cells = [column.filter(filled) for column in cells]
        # A column without a name is a data frame's index.
        columns = {n: restore(c) for n, c in zip(names, cells, strict=False) if n}
        yield Piece(source, rows[filled], columns, tuple(seams.tolist()))
        if len(parser.unfinished) > MAX_ROW_SIZE:
            break
    if parser.unfinished:
        raise source.fault(_ENDLESS, parser.row)


def _grouped(blocks: Iterator[str], most: int) -> Iterator[list[str]]:
    """Each column of a piece has a fixed cost, which the few rows of one wide block cannot bear.

    A block whose quotes may span lines stays alone, since its rows cannot be counted in advance.
    """
    group: list[str] = []
    for block in blocks:
        if most < 2 or ('"' in block and any(line.count('"') % 2 for line in block.split("\n"))):
            yield from filter(None, [group, [block]])
            group = []
        elif len(group := [*group, block]) == most:
            yield group
            group = []
    yield from filter(None, [group])


def _each(measure: Callable[..., pa.Array], cells: list[pa.Array], *arguments: str) -> Array:
    return np.array([measure(column, *arguments).to_numpy() for column in cells])


class _Parser:
    """Arrow splits the text. Only rows that may be no record are looked at one by one."""

    def __init__(self, header: Header, source: Source) -> None:
        self.separator, self.source = header.separator, source
        self.row, self.first_record, self.unfinished = header.row + 1, math.inf, ""
        self.width = self.usual = max(at for at, name in enumerate(header.names, 1) if name)
        # Empty cells at the end are allowed only as the header or the first record has them.
        # One more in a single row is more likely a decimal comma that moved the other cells.
        self.lengths = {self.width, len(header.names)}

    def records(self, block: str) -> tuple[Array, list[pa.Array]]:
        text = (self.unfinished + block).lstrip("\n")
        start = self.row + len(self.unfinished + block) - len(text)
        cells, odd = self._split(text)
        self.row = start + len(cells[0]) + len(odd)
        rows, sizes = np.delete(np.arange(start, self.row), [*odd]), _each(pc.binary_length, cells)
        self.first_record = min([self.first_record, *rows[sizes.any(axis=0)][:1]])
        doubtful = (sizes.max(axis=0) > MAX_CELL_SIZE) | sizes[self.width :].any(axis=0)
        if '"' in text and text.count("\n") > self.row - start:
            doubtful |= (_each(pc.count_substring, cells, "\n") > 1).any(axis=0)
            doubtful[:1] |= len(text) > MAX_ROW_SIZE
        if not odd and not doubtful.any():
            return rows, cells[: self.width]
        listed = zip(*(column.filter(doubtful).to_pylist() for column in cells), strict=True)
        unusual = dict(zip(rows[doubtful].tolist(), listed, strict=True))
        unusual |= {start + at: split_row(line, self.separator) for at, line in odd.items()}
        kept = [row for row in sorted(unusual) if self._fits(unusual[row], row)]
        rows = np.append(rows[~doubtful], np.array(kept, np.int64))
        order, columns = rows.argsort(kind="stable"), []
        for at, column in enumerate(cells[: self.width]):
            added = pa.array([unusual[row][at] for row in kept], pa.string())
            columns.append(pa.concat_arrays([column.filter(~doubtful), added]).take(order))
        return rows[order], columns

    def _split(self, text: str) -> tuple[list[pa.Array], dict[int, str]]:
        """The columns of the rows of the usual length, and the text of the others by place."""
        separator, names, odd = self.separator, list(map(str, range(self.usual))), {}
        if '"' in text and ' "' in text:
            # Arrow sees an opening quote only if no space comes before it.
            quoted_cell = rf'(?<![^\n{re.escape(separator)}]) *+("[^"]*+(?:""[^"]*+)*+"?)'
            text = "".join(re.split(quoted_cell, text))
        # Arrow takes an open quote without a word. This line is too long whether it stands alone or
        # closes that quote, so it comes back as the last odd row, behind whatever is unfinished.
        end, mark = f'\a"{separator * self.usual}', separator if separator.isascii() else "\x1f"
        data = f"{text}{end}\n".replace(separator, mark).encode()

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            odd[row.number - 1] = row.text.replace(mark, separator)
            return "skip"

        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=names
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=mark, ignore_empty_lines=False, invalid_row_handler=set_aside
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        table = pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, as_text)
        self.unfinished = odd.popitem()[1].removesuffix(end)
        cells = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if mark != separator:
            cells = [pc.replace_substring(column, mark, separator) for column in cells]
        return cells, odd

    def _fits(self, cells: Sequence[str], row: int) -> bool:
        """Whether an unusual row is a record all the same."""
        joined, full = "".join(cells), self.width - 1
        if not cells or max(map(len, cells)) > MAX_CELL_SIZE or len(joined) > MAX_ROW_SIZE:
            raise self.source.fault(_ENDLESS, row)
        # Two stray quotes would make one cell of all the records between them.
        for at, cell in enumerate(cells if full and "\n" in joined else ()):
            counts = [line.count(self.separator) for line in cell.split("\n")]
            if len(counts) > 2 and counts == [full - at, *[full] * (len(counts) - 2), at]:
                cause = "a quoted cell swallows the rows below it. Remove the stray quote."
                raise self.source.fault(cause, row)
        if not joined.strip() or (full and len(cells) == 1 and cells[0].startswith("#")):
            return False
        if len(cells) >= self.width and not "".join(cells[self.width :]).strip():
            if row < self.first_record:
                self.first_record, self.usual = row, min(len(cells), MAX_COLUMNS)
                self.lengths.add(len(cells))
            if len(cells) in self.lengths:
                return True
        remedy = (
            f"Put quotes around a cell that holds {self.separator!r}, or name the extra column."
            if len(cells) > self.width
            else "Complete or remove the row."
        )
        self.source.reject(
            f"the header has {self.width} cells, but this row has {len(cells)}. {remedy}", row
        )
        return False
