"""The form in which records were handed over, so that models and `fit` get them back in it."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from ...streams.errors import InputError
from . import frames
from .arrays import Origin, from_column, is_sparse_matrix, to_column
from .libraries import is_instance, takes_one_column

X = "x"
"""The column that holds the first of a pair of arrays."""
PLACE = "privdrift:place"
"""A column with each row's place in `Form.index`."""


@dataclass(frozen=True, eq=False)
class Form:
    container: Literal["table", "pair", "dict"]
    label: str
    library: str | None
    """Of the data frame, if there is one."""
    quirks: frames.Quirks
    arrays: dict[str, Origin]
    """The columns that came as arrays of their own."""
    template: pa.RecordBatch
    """No rows, but the columns' types and categories."""
    index: Any = None
    """That of a pandas frame, by which a `fit` may look things up. It is never stored."""

    def records(self, table: pa.Table) -> Any:
        """As the user gave them, labels included."""
        names = self.template.schema.names
        if self.container == "table":
            return self.inputs(table, names)
        if self.container == "dict":
            return self._arrays(table, names)
        x = self.inputs(table, [name for name in names if name != self.label])
        return x, self._arrays(table, [self.label])[self.label]

    def inputs(self, table: pa.Table, names: Sequence[str]) -> Any:
        """These columns as a data frame; or the one array, or a dictionary of several."""
        if self.library is not None:
            typed = frames.like(table.select(names), self.template)
            frame = frames.from_table(typed, self.library, self.quirks)
            if self.index is not None:
                frame.index = self.index.take(table[PLACE].to_numpy())
            return frame
        arrays = self._arrays(table, names)
        return arrays[names[0]] if len(names) == 1 else arrays

    def texts(self, table: pa.Table, names: Sequence[str], who: str) -> list[str]:
        """For a model that takes one text a record. A missing one is empty."""
        if len(names) != 1:
            raise InputError(
                f"{who} takes one column of text, but there are {len(names)} features. Name that "
                "column with features=[...]."
            )
        texts = table[names[0]].to_pylist()
        if not all(isinstance(text, str | None) for text in texts):
            raise InputError(f"{who} takes text, but {names[0]!r} holds {table[names[0]].type}.")
        return [text or "" for text in texts]

    def estimator_inputs(self, estimator: Any, table: pa.Table, names: Sequence[str]) -> Any:
        if self.library and takes_one_column(estimator):
            return self.texts(table, names, "the estimator")
        return self.inputs(table, names)

    def state(self) -> dict[str, Any]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.template.schema) as writer:
            writer.write_batch(self.template)
        stored = {name: value for name, value in vars(self).items() if name != "index"}
        return stored | {"template": base64.b64encode(sink.getvalue()).decode()}

    @staticmethod
    def parse(state: dict[str, Any]) -> "Form":
        template = pa.ipc.open_stream(base64.b64decode(state["template"])).read_next_batch()
        return Form(**state | {"template": template})

    def _arrays(self, table: pa.Table, names: Sequence[str]) -> dict[str, Any]:
        typed = frames.like(table.select(names), self.template)
        return {name: from_column(typed[name], self.arrays[name]) for name in names}


def take_apart(
    records: Any, label: str | None, wanted: Collection[str] | None
) -> tuple[pa.Table, Form]:
    """The `wanted` columns of the records in plain types, and how to put them together again."""
    frame, arrays = None, {}
    if is_instance(records, "torch.utils.data", "Dataset"):
        records = _collated(records)
    if frames.library_of(records):
        container, frame = "table", records
    elif isinstance(records, Mapping):
        container = "dict"
        arrays = {str(k): v for k, v in records.items() if wanted is None or k in wanted}
    elif isinstance(records, tuple | list) and len(records) == 2:
        container, (x, y), label = "pair", records, label or "y"
        y = y.toarray() if is_sparse_matrix(y) else y
        frame, arrays = (x, {label: y}) if frames.library_of(x) else (None, {X: x, label: y})
    else:
        raise InputError(
            f"the records are a {type(records).__name__}. Give a pandas, polars or Arrow table, a "
            "pair (x, y) of arrays or tensors, a dictionary of them, or a torch Dataset of either."
        )
    if label is None:
        raise InputError("name the column to predict: Monitor(folder, label=...).")

    table, quirks = (None, {}) if frame is None else frames.to_table(frame, wanted)
    origins = {}
    for name, values in arrays.items():
        column, origins[name] = to_column(name, values)
        table = pa.table({name: column}) if table is None else _beside(table, name, column)
    table = pa.table({}) if table is None else table
    template = frames.template_of(table)
    form = Form(container, label, frames.library_of(frame), quirks, origins, template)
    return frames.plain(table), form


def _collated(dataset: Any) -> Any:
    """All of its items as one batch."""
    from torch.utils.data import DataLoader, default_collate

    try:
        items = list(DataLoader(dataset, batch_size=None, collate_fn=lambda item: item))
        return default_collate(items) if items else ([], [])
    except (RuntimeError, TypeError) as error:
        raise InputError(
            f"the Dataset's items cannot be joined ({error}). Each must be a pair (x, y) or a "
            "dictionary, of numbers, texts or tensors of one shape."
        ) from error


def _beside(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    if name in table.column_names:
        raise InputError(f"x has a column {name!r}, which is the label's name. Leave it out of x.")
    if len(column) != len(table):
        raise InputError(
            f"{name!r} has {len(column):,} rows, but {table.column_names[:1]} has {len(table):,}. "
            "Give one row of each for every record."
        )
    return table.append_column(name, column)
