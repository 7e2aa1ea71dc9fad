"""Which columns a run has. The first records decide, and later ones are held to it."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.columns.cells import EMPTY_ONLY, holds_numbers
from ...streams.columns.infer import infer_layout
from ...streams.columns.layout import Layout
from ...streams.columns.targets import label_columns
from ...streams.dataset import DataSettings
from ...streams.errors import InputError, suggestion
from ...streams.tables.names import tidy
from ...streams.tasks import TASKS
from .arrays import Origin, cell_shape
from .forms import Form
from .options import Options

_OF_TASKS = ("task", "text", "prompt")
_FEW_RECORDS = 2000
"""Among fewer, a label that rarely repeats may still be one of many classes."""


def feature_names(names: list[str], label: str, options: Options) -> list[str]:
    """The columns that the model gets."""
    labels = label_columns(label, options.task, names)
    roles = [name for name in options.roles if name != label]
    for name in (*labels, *roles, *(options.inputs or ()), *options.attributes):
        if name not in names:
            offer = suggestion(name, names)[:500] if names else ""
            raise InputError(f"the records have no column {name!r}. {offer}")
    return list(options.inputs or (n for n in names if n not in (*labels, *roles)))


def first_layout(
    table: pa.Table, form: Form, options: Options, declared: Sequence[str] | None
) -> Layout:
    """Types are taken as given, not guessed: the model gets every feature, whatever it holds."""
    label, target, given = form.label, TASKS[options.task].target, form.template.schema
    features = feature_names(table.column_names, label, options)
    kinds = {name: _unwrapped(table[name].type) for name in features if not options.text}
    coded = {each.name for each in given if pa.types.is_dictionary(each.type)}
    flat = [name for name in kinds if not pa.types.is_nested(kinds[name])]
    numeric = [name for name in flat if holds_numbers(kinds[name]) and name not in coded]
    trusted = target == "class" and label in coded
    settings = DataSettings(
        **options.model_dump(include={"id", "group", "cohort", "time", "period", *_OF_TASKS}),
        label=label,
        classes=tuple(declared or ()) if target == "labels" else (),
        attributes=options.attributes,
        ignore=tuple(n for n in options.attributes if n not in features),
        numeric=tuple(numeric),
        categorical=(*(n for n in flat if n not in numeric), *[label] * trusted),
    )
    few = target == "class" and len(table) < _FEW_RECORDS
    try:
        layout = infer_layout(
            [table],
            settings,
            EMPTY_ONLY,
            many_classes=few and not pa.types.is_floating(table[label].type),
            more_to_come=True,
        )
    except InputError as error:
        advice = r"list (the column|this one) in data\.categorical"
        cause = re.sub(advice, r"give \1 a categorical type", str(error))
        raise InputError(_in_python(cause)) from None
    bytes_ = {tidy(f.name) for f in table.schema if _element(f.type) == pa.uint8()}
    read = (
        replace(f, kind="pixels" if f.name in bytes_ else "image") if f.is_image else f
        for f in layout.features
    )
    warnings = (
        _in_python(w) for w in layout.warnings if "group" in w or " zone " in w or "--task" in w
    )
    return replace(layout, features=tuple(read), warnings=tuple(warnings))


def check_columns(table: pa.Table, stored: str | None, *, joined: bool) -> str:
    """The run's column types with this table's, to store. `joined` says that old rows are kept."""
    schema = table.schema
    if stored is not None:
        known = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
        if odd := sorted(set(known.names) ^ set(schema.names)):
            fault = "lack the column" if odd[0] in known.names else "have a new column"
            raise InputError(
                f"the records {fault} {odd[0]!r}. Hand over the columns that the run began with, "
                "or start a new run."
            )
        schema = pa.schema(_either(old, schema.field(old.name), joined) for old in known)
    return base64.b64encode(schema.serialize()).decode()


def check_widths(form: Form, stored: dict[str, Any] | None) -> None:
    """A sparse matrix's width is no part of its column's type."""
    arrays: dict[str, Origin] = stored["arrays"] if stored else {}
    for name, origin in arrays.items():
        if (now := form.arrays.get(name, origin).get("width")) != origin.get("width"):
            raise InputError(
                f"{name!r} has {now} columns, but the run's records have {origin.get('width')}. "
                "Keep the encoder fixed, or start a new run."
            )


def check_ids(table: pa.Table, names: Iterable[str | None]) -> None:
    """One gap makes floats of a pandas column, and a rounded id would get another role."""
    for name in filter(None, names):
        if pa.types.is_floating(table[name].type):
            values = table[name].to_numpy()
            if (np.abs(values) > 2.0 ** (np.finfo(values.dtype).nmant + 1)).any():
                raise InputError(
                    f"the column {name!r} holds floats so large that they have lost their last "
                    'digits. Read it as text or as integers, such as pandas\' dtype="Int64".'
                )


def _in_python(advice: str) -> str:
    return re.sub(r"--task (\w+)", r'task="\1"', advice.replace("--group, data.group", "group="))


def _either(old: pa.Field, new: pa.Field, joined: bool) -> pa.Field:
    if old.type == new.type:
        return old
    before, now = cell_shape(old.type), cell_shape(new.type)
    if before != now and pa.null() not in (old.type, new.type):
        raise InputError(
            f"each record's {old.name!r} has the shape {now}, but the run's have {before}. Start "
            "a new run when the features change."
        )
    try:
        schemas = [pa.schema([old]), pa.schema([new])]
        return pa.unify_schemas(schemas, promote_options="permissive")[0] if joined else new
    except pa.ArrowException:
        raise InputError(
            f"the column {old.name!r} holds {new.type}, but earlier records had {old.type}. "
            "Convert it, or start a new run."
        ) from None


def _unwrapped(kind: pa.DataType) -> pa.DataType:
    """An array of shape (rows, 1) is read as a plain column."""
    return kind.value_type if cell_shape(kind) == (1,) else kind


def _element(kind: pa.DataType) -> pa.DataType:
    return _element(kind.value_type) if hasattr(kind, "value_type") else kind
