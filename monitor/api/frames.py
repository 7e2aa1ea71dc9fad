"""A pandas, polars or Arrow table as an Arrow table, and back. Neither library is required."""

import importlib
import sys
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.errors import InputError
from ...streams.tables.kernels import pc

Quirks = dict[str, Any]
"""What Arrow forgets of a pandas frame: which names are `numbers`, and for each of the `objects`
columns whether a gap is None and not NaN."""


def library_of(value: object) -> str | None:
    if isinstance(value, pa.Table | pa.RecordBatch):
        return "pyarrow"
    for name in ("pandas", "polars"):
        if (module := sys.modules.get(name)) and isinstance(value, module.DataFrame):
            return name
    return None


def to_table(frame: Any, wanted: Collection[str] | None) -> tuple[pa.Table, Quirks]:
    """The `wanted` columns."""
    library = library_of(frame)
    names = frame.schema.names if library == "pyarrow" else list(frame.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError("two columns of the records have the same name. Rename one.")
    names = [name for name in names if wanted is None or str(name) in wanted]
    if library == "pyarrow":
        return pa.table(frame.select(names)).replace_schema_metadata(None), {}
    if library == "polars":
        return frame.select(names).to_arrow(), {}
    frame = frame[names]
    try:
        with warnings.catch_warnings(action="ignore"):
            table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(
            f"a column does not hold values of one type ({error.args[-1]}). Convert it, or leave "
            "it out with features=."
        ) from error
    objects = (name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object))
    return table, {
        "objects": {str(name): any(v is None for v in frame[name]) for name in objects},
        "numbers": [str(name) for name in names if isinstance(name, int | np.integer)],
    }


def from_table(table: pa.Table, library: str, quirks: Quirks) -> Any:
    if library == "pyarrow":
        return table
    module = importlib.import_module(library)
    if library == "polars":
        return module.from_arrow(table)
    frame, objects = _to_pandas(table, module), quirks["objects"]
    frame.columns = [int(n) if n in quirks["numbers"] else n for n in table.column_names]
    for name in frame.columns:
        if str(name) in objects:
            # Imputers and encoders tell None from NaN.
            values = np.array(frame[name], dtype=object)
            if table[str(name)].null_count:
                values[module.isna(values)] = None if objects[str(name)] else np.nan
            frame[name] = module.Series(values, dtype=object)
    return frame


def plain(table: pa.Table) -> pa.Table:
    """In types that can be joined with other days' tables, and from which rows can be taken."""
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = _decoded(column)
        if column.type == pa.string_view():
            column = column.cast(pa.large_string())
        columns.append(pa.nulls(len(table)) if column.null_count == len(table) else column)
    return pa.table(columns, names=table.column_names)


def template_of(table: pa.Table) -> pa.RecordBatch:
    """No rows, but the columns' types and categories."""
    empty = [_without_rows(column) for column in table.columns]
    fields = (field.with_type(each.type) for field, each in zip(table.schema, empty, strict=True))
    return pa.RecordBatch.from_arrays(empty, schema=pa.schema(fields, table.schema.metadata))


def like(table: pa.Table, template: pa.RecordBatch) -> pa.Table:
    """Undo `plain`. A column that no longer fits the template's type keeps its wider one."""
    columns, fields = [], []
    for name in table.column_names:
        column, field = table[name], template.schema.field(name)
        with suppress(pa.ArrowException):
            if pa.types.is_dictionary(field.type):
                column = _encoded(column, template[name])
            elif not pa.types.is_null(field.type):
                column = column.cast(field.type)
        columns.append(column)
        fields.append(field.with_type(column.type).with_nullable(True))
    return pa.table(columns, pa.schema(fields, template.schema.metadata))


def _to_pandas(table: pa.Table, pandas: Any) -> Any:
    """Arrow cannot convert categories of an extension type, so they are put in afterwards."""
    odd = [field.name for field in table.schema if _has_extension_categories(field.type)]
    frame = table.drop_columns(odd).to_pandas() if odd != table.column_names else pandas.DataFrame()
    for name in odd:
        column = table[name].combine_chunks()
        codes, known = column.indices.fill_null(-1).to_numpy(), column.dictionary.to_pandas()
        values = pandas.Categorical.from_codes(codes, known, column.type.ordered)
        frame.insert(table.column_names.index(name), name, values)
    return frame


def _has_extension_categories(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType)


def _without_rows(column: pa.ChunkedArray) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return pa.array([], column.type)
    empty = column.combine_chunks()[:0]
    # Arrow cannot read back categories of an extension type, so only their storage is kept.
    known = getattr(empty.dictionary, "storage", empty.dictionary)
    return pa.DictionaryArray.from_arrays(empty.indices, known, ordered=column.type.ordered)


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type.value_type
    if _has_extension_categories(column.type):
        return pa.chunked_array([chunk.dictionary_decode() for chunk in column.chunks], kind)
    return column.cast(kind)


def _encoded(column: pa.ChunkedArray, template: pa.DictionaryArray) -> pa.Array:
    """Categories keep their order, since some models go by the codes."""
    values, known = column.combine_chunks(), template.dictionary
    if isinstance(values, pa.ExtensionArray):
        known, codes = _encoded_slowly(values, values.type.wrap_array(known))
    else:
        values = values.cast(known.type)
        known = pa.concat_arrays([known, values.drop_null()]).unique()
        codes = pc.index_in(values, known)
    with suppress(pa.ArrowInvalid):
        codes = codes.cast(template.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, known, ordered=template.type.ordered)


def _encoded_slowly(values: pa.Array, known: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Arrow cannot look up values such as the intervals that `pandas.cut` makes."""
    both = pa.concat_arrays([known, values])
    texts = pa.array([v if v is None else repr(v) for v in both.storage.to_pylist()], pa.string())
    distinct = texts.drop_null().unique()
    return both.take(pc.index_in(distinct, texts)), pc.index_in(texts[len(known) :], distinct)
