"""A sheet of an Excel workbook, which is read as the CSV file that it would be saved as."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, BinaryIO

from ..errors import InputError
from .delimited import read_delimited
from .limits import MAX_TITLE_ROWS, PIECE_SIZE
from .names import fold
from .piece import Piece
from .source import Source, quoted


def read_workbook(stream: BinaryIO, source: Source) -> Iterator[Piece]:
    blocks = _blocks(stream, source)
    if first := next(blocks, ""):
        yield from read_delimited(chain([first], blocks), source)


def _blocks(stream: BinaryIO, source: Source) -> Iterator[str]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield from _as_text(_chosen(book, source), source.decimal or ".")
    except InputError:
        raise
    except Exception as error:  # Its parsers raise nearly anything.
        raise source.fault(f"the workbook is damaged ({error}). Save it again.") from None


def _chosen(book: Any, source: Source) -> Any:
    """The first visible sheet with the most of the expected columns; None if all are empty."""
    wanted, found = set(map(fold, source.expect)), {}
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        sheet.reset_dimensions()  # Some programs state wrong ones.
        top = chain.from_iterable(islice(sheet.values, MAX_TITLE_ROWS + 1))
        if cells := {fold(str(cell)) for cell in top if cell is not None}:
            found[sheet] = len(cells & wanted)
    sheet: Any = max(found, key=found.__getitem__, default=None)
    if len(found) > 1:
        twins = [*found.values()].count(found[sheet]) > 1
        tell = source.note_gap if twins else source.notes.append
        tell(f"Of {len(found)} sheets, only {quoted(sheet.title)} is read.")
    return sheet


def _as_text(sheet: Any, mark: str) -> Iterator[str]:
    if sheet is None:
        return
    # A row ends at its last filled cell.
    width, text = max(map(len, islice(sheet.values, MAX_TITLE_ROWS + 1))), io.StringIO()
    for number, row in enumerate(sheet.values):
        cells = [_written(cell, mark) for cell in row] + [None] * (width - len(row))
        csv.writer(text, lineterminator="\n").writerow(cells)
        if text.tell() > PIECE_SIZE and number > MAX_TITLE_ROWS:
            yield text.getvalue()
            text = io.StringIO()
    yield from filter(None, [text.getvalue()])


def _written(cell: Any, mark: str) -> Any:
    if isinstance(cell, float):
        return repr(cell).replace(".", mark)
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell
