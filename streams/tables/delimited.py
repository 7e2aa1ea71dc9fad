"""CSV and TSV."""

import csv
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..batch import Array
from .formulas import restore
from .header import Header, find_header
from .kernels import pc
from .limits import MAX_CELL_SIZE, MAX_ROW_SIZE, MAX_TITLE_ROWS
from .piece import Piece
from .source import Source


def read_delimited(blocks: Iterator[str], source: Source) -> Iterator[Piece]:
    first = next(blocks)
    header = find_header(first.split("\n", MAX_TITLE_ROWS + 1), source)
    source.separator = header.separator
    body = first.split("\n", header.row)[-1]
    names = restore(pa.array(header.names)).to_pylist()
    for rows, cells in _Rows(header, source, chain([body], blocks)):
        cells = [pc.utf8_trim_whitespace(column) for column in cells]
        filled = np.zeros(len(rows), dtype=bool)
        for column in cells:
            filled |= pc.binary_length(column).to_numpy() > 0
            if filled.all():
                break
        else:
            cells = [column.filter(filled) for column in cells]
        # A column without a name is a data frame's index.
        columns = {n: restore(c) for n, c in zip(names, cells, strict=False) if n}
        yield Piece(source, rows[filled], columns)


class _Rows:
    """Splits blocks of text into columns: by Arrow where that is safe, else row by row."""

    def __init__(self, header: Header, source: Source, blocks: Iterator[str]) -> None:
        self.separator, self.source, self.blocks = header.separator, source, blocks
        self.row = header.row
        self.width = max(at for at, name in enumerate(header.names, 1) if name)
        # Empty cells at the end are allowed only as the header or the first record has them.
        # One more in a single row is more likely a decimal comma that moved the other cells.
        self.lengths = {self.width, len(header.names)}
        self.first_record = True
        self.unread = ""

    def __iter__(self) -> Iterator[tuple[Array, list[pa.Array]]]:
        while (block := self.unread or next(self.blocks, None)) is not None:
            self.unread = ""
            if block.strip("\n"):
                yield self._plain(block) or self._careful(block)
            else:
                self.row += len(block)

    def _plain(self, block: str) -> tuple[Array, list[pa.Array]] | None:
        """Arrow is several times faster, but cannot tell on which row a fault lies."""
        if '"' in block or not self.separator.isascii():
            return None
        names, data = [str(at) for at in range(self.width)], block.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        cells = [column.combine_chunks() for column in table.columns]
        large = (column for column in cells if column.nbytes > MAX_CELL_SIZE)
        if any(pc.max(pc.binary_length(column)).as_py() > MAX_CELL_SIZE for column in large):
            return None
        rows = np.arange(len(table)) + self.row + 1
        self.row, self.first_record = int(rows[-1]), False
        return rows, cells

    def _careful(self, block: str) -> tuple[Array, list[pa.Array]]:
        rows, records = [], []
        for cells in self._records(block):
            if len(cells) == self.width or self._fits(cells):
                rows.append(self.row)
                records.append(cells[: self.width])
                self.first_record = False
        columns = zip(*records, strict=True) if records else [()] * self.width
        return np.array(rows, dtype=np.int64), [pa.array(c, pa.string()) for c in columns]

    def _records(self, block: str) -> Iterator[list[str]]:
        """The block's rows, the last of which may run on into the next block inside quotes."""
        pending, size = block.split("\n")[-2::-1], 0

        def lines() -> Iterator[str]:
            nonlocal size
            while True:
                if not pending:
                    pending.extend(next(self.blocks, "").split("\n")[-2::-1])
                if not pending or size > MAX_ROW_SIZE:
                    raise csv.Error
                size += len(pending[-1]) + 1
                yield pending.pop() + "\n"

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True)
        own_lines = len(pending)
        while reader.line_num < own_lines:
            self.row, size, start = self.row + 1, 0, reader.line_num
            try:
                cells = next(reader)
            except csv.Error:
                raise self.source.fault(
                    f"a quote is never closed, or a cell is longer than the limit of "
                    f'{MAX_CELL_SIZE:,} characters. Write a quote inside a cell as "".',
                    self.row,
                ) from None
            if reader.line_num > start + 2:
                self._check_quotes(cells)
            yield cells
        self.unread = "".join(line + "\n" for line in reversed(pending))

    def _check_quotes(self, cells: list[str]) -> None:
        """Two stray quotes would make one cell of all the records between them."""
        full = self.width - 1
        for at, cell in enumerate(cells):
            counts = [line.count(self.separator) for line in cell.split("\n")]
            if full and len(counts) > 2 and counts == [full - at, *[full] * (len(counts) - 2), at]:
                raise self.source.fault(
                    "a quoted cell swallows the rows below it. Remove the stray quote.", self.row
                )

    def _fits(self, cells: list[str]) -> bool:
        """Whether a row with an unusual number of cells is a record all the same."""
        if not "".join(cells).strip() or (len(cells) == 1 and cells[0].startswith("#")):
            return False
        spare_is_empty = len(cells) > self.width and not "".join(cells[self.width :]).strip()
        if spare_is_empty and (self.first_record or len(cells) in self.lengths):
            self.lengths.add(len(cells))
            return True
        remedy = (
            f"Put quotes around a cell that holds {self.separator!r}, or name the extra column."
            if len(cells) > self.width
            else "Complete or remove the row."
        )
        self.source.reject(
            f"the header has {self.width} cells, but this row has {len(cells)}. {remedy}", self.row
        )
        return False
