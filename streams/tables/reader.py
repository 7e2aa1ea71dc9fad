"""Telling a file's format from its content, whatever its name."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from ..errors import InputError
from .decoding import read_blocks
from .delimited import read_delimited
from .json_lines import read_json_lines
from .names import fold
from .npz import read_npz
from .parquet import read_parquet
from .parts import (
    empty_places,
    files_in,
    is_hidden,
    is_packed_part,
    is_versioned,
    partition_values,
    parts_among,
)
from .piece import Piece
from .source import Source, quoted
from .workbook import read_workbook

_FORMATS = "Save the table as CSV, TSV, JSON Lines, Parquet, xlsx or npz."
_FOREIGN = {
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded",
    rb"\x93NUMPY": "a single array without column names",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed with something other than gzip",
    rb"\x1f\x8b|PAR1\x15|PK\x03\x04": "compressed twice",
}
_DAMAGE = (
    *(EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
    *(pa.ArrowException, NotImplementedError),
)


def read_table(
    path: str | Path,
    *,
    expect: Collection[str] = (),
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    on_bad_row: Callable[[InputError], None] | None = None,
    unused: Callable[[str], bool] | None = None,
) -> Iterator[Piece]:
    """Read a file, or a folder of parts, in pieces of bounded size: one at least, and none empty.

    `expect` names columns that the table may have, which tells its header from title rows.
    `encoding` and `decimal` settle what a text file leaves open. A line that is not a record is
    refused, unless `on_bad_row` is there to be told of it instead. Columns that are `unused`
    may come empty.
    """
    source = Source(str(path), expect, encoding, decimal, on_bad_row, unused)
    empty = True
    with _naming_faults(source):
        for piece in filter(len, _at_path(Path(path), source)):
            empty = False
            yield piece
    if empty:
        raise source.fault("the table has no records. Give a header and one row a record.")


@contextmanager
def _naming_faults(source: Source) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise source.fault(f"cannot read it ({error.strerror}). Check the path.") from None
        raise source.fault(f"the file is damaged or cut off ({error}). Save it again.") from None


def _at_path(path: Path, source: Source) -> Iterator[Piece]:
    if path.is_dir():
        yield from _parts([*files_in(path)], lambda name: (path / name).open("rb"), source)
    else:
        with path.open("rb") as stream:
            yield from _pieces(stream, source, nested=False)


def _parts(names: list[str], opened: Callable[[str], Any], whole: Source) -> Iterator[Piece]:
    if not (parts := parts_among(names)):
        raise whole.fault(f"it holds no table. {_FORMATS}")
    if is_versioned(names):
        raise whole.fault(
            "it is a Delta Lake, Hudi or Iceberg table, whose files include deleted rows. Export "
            "it to Parquet."
        )
    if others := sorted(name for name in {*names}.difference(parts) if not is_hidden(name)):
        more = f" and {len(others) - 1:,} other files" * (len(others) > 1)
        named = max(others, key=is_packed_part)
        tell = whole.note_gap if is_packed_part(named) else whole.notes.append
        tell(f"{len(parts):,} parts are read, but not {quoted(named)}{more}.")
    first: Piece | None = None
    filled: set[str] = set()
    for part in parts:
        source = replace(whole, name=f"{whole.name}/{part}", marks={}, part=part)
        with _naming_faults(source), opened(part) as stream:
            for piece in filter(len, _pieces(stream, source, nested=True)):
                piece = _alike(first := first or piece, piece)
                filled.add(part)
                values = partition_values(part).items()
                more = {n: pa.repeat(pa.scalar(v, pa.string()), len(piece)) for n, v in values}
                yield replace(piece, columns={**piece.columns, **more, **piece.columns})
    if empty := empty_places(names, filled):
        whole.note_gap(f"No record was found in {quoted(max(empty))}.")


def _alike(first: Piece, piece: Piece) -> Piece:
    """With its columns spelled as the first part's.

    Typed parts may gain columns. In text, another header is as likely another table, or none.
    """
    if lacking := {fold(name): name for name in first.columns if name not in piece.columns}:
        names = (n if n in first.columns else lacking.pop(fold(n), n) for n in piece.columns)
        piece = replace(piece, columns=dict(zip(names, piece.columns.values(), strict=True)))
    odd = sorted(first.columns.keys() ^ piece.columns.keys())
    if odd and (first.source.separator or piece.source.separator):
        raise piece.source.fault(
            f"the columns differ from those of {first.source.name}, as in {quoted(odd[0])}. Give "
            "every part the same header, and keep other files elsewhere."
        )
    return piece


def _archive(stream: Any, source: Source, *, nested: bool) -> Iterator[Piece]:
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        if any(entry.flag_bits & 1 for entry in archive.infolist()):
            raise source.fault("the archive is encrypted. Unpack it first.")
        if names and all(name.endswith(".npy") for name in names):
            yield from read_npz(archive, source)
        elif "xl/workbook.xml" in names:
            yield from read_workbook(stream, source)
        elif nested:
            raise source.fault(f"the file is an archive among the parts of a table. {_FORMATS}")
        else:
            # Windows PowerShell writes backslashes.
            entries = {name.replace("\\", "/"): name for name in names}
            yield from _parts([*entries], lambda name: archive.open(entries[name]), source)


def _pieces(stream: Any, source: Source, *, nested: bool) -> Iterator[Piece]:
    head = stream.peek(8)
    if head.startswith((b"PAR1\x15", b"PK\x03\x04", b"PK\x05\x06")):
        if not stream.seekable():
            raise source.fault(
                "Parquet, npz, xlsx and zip cannot be read from a pipe. Give a file."
            )
        parquet = head.startswith(b"PAR1")
        return read_parquet(stream, source) if parquet else _archive(stream, source, nested=nested)
    if head.startswith(b"\x1f\x8b"):
        unzipped: Any = gzip.GzipFile(fileobj=stream)
        stream = io.BufferedReader(unzipped)
    for magic, what in _FOREIGN.items():
        if re.match(magic, stream.peek(8)):
            raise source.fault(f"the file is {what}. {_FORMATS}")
    blocks = read_blocks(stream, source)
    first = next(blocks, "")
    if not first:
        return iter(())
    if "\0" in first[:1000].partition("\n")[0]:
        raise source.fault(f"the file is not text. {_FORMATS}")
    if re.match(r"\s*\[\s*[{\[\]]", first):
        raise source.fault("the file is one JSON array. Write one object a line: jq -c '.[]'")
    is_json = re.match(r'\s*\{\s*["}]', first) or re.search(
        r"(?i)\.(jsonl?|ndjson)(\.gz)?$", source.name
    )
    return (read_json_lines if is_json else read_delimited)(chain([first], blocks), source)
