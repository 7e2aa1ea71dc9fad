"""Finding a CSV file's separator and its header, below any title rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from .limits import MAX_TITLE_ROWS
from .names import fold, tidy
from .source import Source

_SEPARATORS = ",;\t|"
_NUMERAL = re.compile(r"[-+.]?\d")


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    """One for each cell, empty where a column has no name."""
    row: int


def find_header(lines: list[str], source: Source) -> Header:
    """The row with the most expected names or, failing that, the first as wide as the table."""
    lines = lines[: MAX_TITLE_ROWS + 1]
    hint = re.fullmatch(r'"?sep=([^"\n])"?[,;\t ]*', lines[0], re.IGNORECASE)
    if hint:
        lines = ["", *lines[1:]]
    # Those that never occur all read the file alike, as one column.
    absent = [each for each in _SEPARATORS if not any(each in line for line in lines)]
    separators = hint[1] if hint else [each for each in _SEPARATORS if each not in absent[1:]]
    expected = {fold(name) for name in source.expect}
    candidates = [_best_row(lines, separator, expected) for separator in separators]
    _, header = max(candidates, key=lambda candidate: candidate[0])
    if not any(header.names):
        raise source.fault(
            f"found no header in the first {MAX_TITLE_ROWS} rows. Start the file with a row of "
            "column names."
        )
    source.check_names([name for name in header.names if name], header.row)
    return header


def _best_row(
    lines: list[str], separator: str, expected: set[str]
) -> tuple[tuple[int, ...], Header]:
    # numpy.savetxt writes its header as a comment.
    rows = [[*map(str.strip, split_row(line.removeprefix("# "), separator))] for line in lines]
    filled = [sum(map(bool, row)) for row in rows]
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count > 1)
    usual = widths.most_common(1)[0][0] if widths else 1

    def merit(at: int) -> tuple[int, ...]:
        words = [cell for cell in rows[at] if cell and not _NUMERAL.match(cell)]
        known = len(expected.intersection(map(fold, words)))
        wide = filled[at] > usual / 2 and not lines[at].lstrip('"').startswith("#")
        return (known if filled[at] > 1 or usual == 1 else 0), wide

    at = max(range(len(rows)), key=merit)
    width = len(rows[at])
    # Decimal commas split the rows of a semicolon file evenly too, but never its header.
    rank = (*merit(at), filled[at] > 1, -at, widths[width], width)
    return rank, Header(separator, [*map(tidy, rows[at])], at + 1)


def split_row(text: str, separator: str) -> list[str]:
    """The cells of one row of unknown length, or none if a cell is over the limit."""
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
