"""NumPy's npz: each array is a column. Only raw values are read, so nothing is ever unpickled."""

import math
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from .kernels import pc
from .limits import MAX_NESTING, MAX_ROW_SIZE, MAX_WHOLE_ARRAY, PIECE_SIZE
from .names import tidy
from .piece import Piece
from .source import Source, quoted


def array_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the values are column-major, and their type. Damage is a `ValueError`."""
    try:
        first = npy.read_magic(stream) == (1, 0)
        header = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    except Exception as error:  # It is parsed as Python, which can raise nearly anything.
        raise ValueError("an array's header is damaged") from error
    if any(type(size) is not int or size < 0 for size in header[0]):
        raise ValueError("an array's shape is damaged")
    return header


class _Column:
    """One array, read some rows at a time."""

    def __init__(self, name: str, stream: IO[bytes], source: Source) -> None:
        self.name, self.stream, self.source = name, stream, source
        try:
            self.shape, column_major, self.dtype = array_header(stream)
        except ValueError:
            raise source.fault("the array is damaged. Save it again.", column=name) from None
        if len(self.shape) > MAX_NESTING:
            raise source.fault(f"the array has over {MAX_NESTING} axes. Flatten it.", column=name)
        if self.dtype.kind not in "biufUSM" or not self.dtype.itemsize:
            pickled = ", and pickles are never loaded" if self.dtype.hasobject else ""
            raise source.fault(
                f"the array holds {self.dtype} values{pickled}. Save real numbers, or text with "
                ".astype(str).",
                column=name,
            )
        self.row_size = math.prod(self.shape[1:]) * self.dtype.itemsize
        self.column_major = column_major and len(self.shape) > 1
        self.whole: np.ndarray | None = None

    def read(self, start: int, count: int) -> pa.Array:
        if not self.column_major:
            return _arrow(self._values(count).reshape(count, *self.shape[1:]))
        if self.whole is None:
            self.whole = self._values(self.shape[0]).reshape(self.shape, order="F")
        return _arrow(self.whole[start : start + count])

    def _values(self, rows: int) -> np.ndarray:
        data = self.stream.read(rows * self.row_size)
        if len(data) < rows * self.row_size:
            raise self.source.fault("the array is cut off. Save it again.", column=self.name)
        if self.dtype.kind == "U":
            codes = np.frombuffer(data, np.dtype(np.uint32).newbyteorder(self.dtype.byteorder))
            if codes.max(initial=0) > sys.maxunicode:
                raise self.source.fault("the text is damaged. Save it again.", column=self.name)
        return np.frombuffer(data, self.dtype)


def read_npz(archive: zipfile.ZipFile, source: Source) -> Iterator[Piece]:
    with ExitStack() as stack:
        entries = archive.infolist()
        names = [tidy(entry.filename.removesuffix(".npy")) for entry in entries]
        source.check_names(names)
        arrays = [
            _Column(name, stack.enter_context(archive.open(entry)), source)
            for name, entry in zip(names, entries, strict=True)
        ]
        columns = [array for array in arrays if array.shape and array.row_size > 0]
        for array in (array for array in arrays if not array.shape or array.row_size <= 0):
            source.notes.append(f"{quoted(array.name)} has no value for each row, and is left out.")
        if not columns:
            return
        length, step = _plan(columns, source)
        for start in range(0, length, step):
            count = min(step, length - start)
            cells = {column.name: column.read(start, count) for column in columns}
            yield Piece(source, np.arange(count) + start + 1, cells)


def _plan(columns: list[_Column], source: Source) -> tuple[int, int]:
    """The number of rows in the table, and in one piece."""
    first = columns[0]
    for column in columns:
        if column.shape[0] != first.shape[0]:
            raise source.fault(
                f"{quoted(first.name)} has {first.shape[0]:,} rows but {quoted(column.name)} has "
                f"{column.shape[0]:,}. Give every array one row for each record."
            )
    row_size = sum(column.row_size for column in columns)
    if row_size > MAX_ROW_SIZE:
        raise source.fault(
            f"a row of {row_size:,} bytes is over the limit of {MAX_ROW_SIZE:,}. Check that the "
            "first axis counts records."
        )
    if sum(c.row_size for c in columns if c.column_major) * first.shape[0] > MAX_WHOLE_ARRAY:
        raise source.fault(
            f"column-major arrays are limited to {MAX_WHOLE_ARRAY:,} bytes. Save them through "
            "numpy.ascontiguousarray."
        )
    return first.shape[0], max(1, PIECE_SIZE // row_size)


def _arrow(values: np.ndarray) -> pa.Array:
    flat = values.ravel()
    if flat.dtype.kind == "S":
        flat = np.char.decode(flat, "utf-8", "backslashreplace")
    if flat.dtype.kind in "UM":
        column = pc.utf8_trim_whitespace(pa.array(flat.astype(str).tolist(), pa.string()))
    elif flat.dtype.kind == "f" and flat.itemsize not in (4, 8):
        column = pa.array(flat.astype(np.float64))
    else:
        column = pa.array(flat.astype(flat.dtype.newbyteorder("=")))
    for size in reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column
