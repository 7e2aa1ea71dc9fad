"""Records that come before their labels, and so have no label column or an empty one."""

from dataclasses import replace

import pyarrow as pa

from .forms import Form


def with_open_label(table: pa.Table, form: Form) -> tuple[pa.Table, Form]:
    """With a label column that has no type yet, so that the labels keep their own."""
    label, template = form.label, form.template
    if label in table.column_names:
        if table[label].null_count < len(table):
            return table, form
        table, template = table.drop_columns([label]), template.drop_columns([label])
    objects = {name: gap for name, gap in form.quirks.get("objects", {}).items() if name != label}
    return table.append_column(label, pa.nulls(len(table))), replace(
        form,
        template=template.append_column(label, pa.nulls(0)),
        quirks=form.quirks and form.quirks | {"objects": objects},
        # An array is cast to this only if that changes no value.
        arrays=form.arrays if form.container == "table" else form.arrays | {label: {"dtype": "i8"}},
    )
