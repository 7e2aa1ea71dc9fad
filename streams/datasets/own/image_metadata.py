"""The table beside a folder's images, which gives each of them more columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...batch import Rejected
from ...columns.cells import canonical, column_of, header_rows
from ...errors import InputError, suggestion
from ...tables.piece import Piece
from ...tables.reader import read_table
from ...tables.source import quoted

Cells = tuple[str | None, ...]
_TABLE = re.compile(r"metadata\.(parquet|(csv|tsv|jsonl)(\.gz)?)", re.IGNORECASE)
_PATH_COLUMNS = ("file_name", "file", "path", "image")


def read_metadata(
    root: Path, files: Sequence[str], wanted: Mapping[str, str], encoding: str | None
) -> tuple[dict[int, Cells], list[Rejected]]:
    """The cells of each file that has a row, by its place in `files`, and the rows without a file.

    `wanted` has the columns, each with the key that names it.
    """
    table, places = _table(root, wanted), _places(files)
    cells: dict[int, Cells] = {}
    rejected, columns, offered = [], {}, set()
    for piece in read_table(table, expect=[*_PATH_COLUMNS, *wanted], encoding=encoding):
        columns |= {name: piece.find(name) for name in wanted if not columns.get(name)}
        for row, name, values in _rows(piece, wanted):
            found = places.get(name.replace("\\", "/").removeprefix("./"), [])
            if len(found) > 1:
                cause = f"{quoted(name)} could be {quoted(files[found[0]])} or another image."
                raise piece.source.fault(f"{cause} Give its path within the folder.", row)
            if not found:
                rejected.append(Rejected(f"{table}, row {row}", "the folder has no such image"))
            elif cells.setdefault(found[0], values) != values:
                cause = f"an earlier row says otherwise of {quoted(name)}. Keep one of them."
                raise piece.source.fault(cause, row)
        offered.update(piece.columns)
    for name in (name for name in wanted if not columns[name]):
        raise InputError(
            f"{table}: there is no column {quoted(name)}, which data.{wanted[name]} names. "
            f"{suggestion(name, offered)[:500]}"
        )
    if not cells:
        raise InputError(f"no row of {table} names an image. Give paths such as {files[0]!r}.")
    return cells, rejected


def _table(root: Path, wanted: Mapping[str, str]) -> Path:
    tables = sorted(path for path in root.iterdir() if _TABLE.fullmatch(path.name))
    if not tables:
        name, key = next(iter(wanted.items()))
        raise InputError(
            f"{root} is a folder of images, with no column {quoted(name)} for data.{key}. Choose "
            "folder, subfolder or file, or put a metadata.csv with a column file_name into it."
        )
    if len(tables) > 1:
        raise InputError(f"{root} has both {tables[0].name} and {tables[1].name}. Keep one.")
    return tables[0]


def _places(files: Sequence[str]) -> dict[str, list[int]]:
    """A row may leave out its image's folders or suffix, but a whole path means only itself."""
    short = defaultdict(list)
    for place, file in enumerate(files):
        name = file.rpartition("/")[2]
        for spelling in {name, name.rpartition(".")[0], file.rpartition(".")[0]}:
            short[spelling].append(place)
    return short | {file: [place] for place, file in enumerate(files)}


def _rows(piece: Piece, wanted: Mapping[str, str]) -> Iterator[tuple[int, str, Cells]]:
    paths = next(filter(None, map(piece.find, _PATH_COLUMNS)), None)
    if paths is None:
        raise piece.source.fault("no column has the images' paths. Name it file_name.")
    columns = (canonical(column_of(piece, name), ("",)).to_pylist() for name in wanted)
    rows = zip(piece.rows.tolist(), piece.text(paths), zip(*columns, strict=True), strict=True)
    return (row for row, header in zip(rows, header_rows(piece), strict=True) if not header)
