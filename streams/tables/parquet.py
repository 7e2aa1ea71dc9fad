"""Parquet."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from .kernels import pc
from .limits import PIECE_SIZE
from .names import tidy
from .piece import Piece
from .source import Source

_TEXTS = (pa.string(), pa.large_string())


def read_parquet(stream: BinaryIO, source: Source) -> Iterator[Piece]:
    import pyarrow.parquet

    head = pyarrow.parquet.ParquetFile(stream)
    schema, groups = head.schema_arrow, map(head.metadata.row_group, range(head.num_row_groups))
    names = [tidy(name) for name in schema.names]
    source.check_names(names)
    used = [name for name in schema.names if not (source.unused and source.unused(tidy(name)))]
    # A long text that is repeated is stored once, and would fill the memory when it is spelled out.
    # A large chunk is of texts that differ, whose dictionary would do the same.
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    large = {c.path_in_schema for c in chunks if c.total_uncompressed_size > 8 * PIECE_SIZE}
    texts = [name for name in used if schema.field(name).type in _TEXTS and name not in large]
    file = pyarrow.parquet.ParquetFile(
        stream, metadata=head.metadata, read_dictionary=texts, buffer_size=1 << 16, pre_buffer=False
    )
    row = 1
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        size = max(values, group.total_byte_size // 8, 1)
        rows = max(1, min(group.num_rows * PIECE_SIZE // size, 65_536))
        for whole in file.iter_batches(rows, [number], used or None, use_threads=False):
            for batch in _portions(whole):
                columns = dict.fromkeys(names, pa.nulls(len(batch)))
                for name in used:
                    columns[tidy(name)] = column = plain_column(batch[name])
                    if "string" in str(column.type):  # at any depth; Arrow takes it for UTF-8
                        column.validate(full=True)
                yield Piece(source, np.arange(len(batch)) + row, columns)
                row += len(batch)


def _portions(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    coded = (c for c in batch.columns if pa.types.is_dictionary(c.type))
    texts = (each for each in coded if each.type.value_type in _TEXTS)
    lengths = (pc.binary_length(each.dictionary).take(each.indices) for each in texts)
    size = sum(pc.sum(each, min_count=0).as_py() for each in lengths)
    step = max(1, len(batch) * 32 * PIECE_SIZE // max(size, 1))
    return (batch[start : start + step] for start in range(0, len(batch), step))


def plain_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return pc.utf8_trim_whitespace(column.cast(pa.string()))
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column.storage if isinstance(column, pa.ExtensionArray) else column
