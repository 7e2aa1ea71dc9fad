"""Parquet."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from .kernels import pc
from .limits import PIECE_SIZE
from .names import tidy
from .piece import Piece
from .source import Source


def read_parquet(stream: BinaryIO, source: Source) -> Iterator[Piece]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
    names = [tidy(name) for name in file.schema_arrow.names]
    source.check_names(names)
    row = 1
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        size = max(values, group.total_byte_size // 8, 1)
        rows = max(1, min(group.num_rows * PIECE_SIZE // size, 65_536))
        for batch in file.iter_batches(rows, row_groups=[number], use_threads=False):
            plain: list[Any] = [plain_column(column) for column in batch.columns]
            columns = dict(zip(names, plain, strict=True))
            for column in plain:
                if "string" in str(column.type):  # at any depth; Arrow takes it for UTF-8 unseen
                    column.validate(full=True)
            yield Piece(source, np.arange(len(batch)) + row, columns)
            row += len(batch)


def plain_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return pc.utf8_trim_whitespace(column.cast(pa.string()))
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column.storage if isinstance(column, pa.ExtensionArray) else column
