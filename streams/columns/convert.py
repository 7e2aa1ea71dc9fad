"""Rows of a table as a batch. A row that cannot be a record is set aside with the reason."""

import json
import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..batch import UNLABELLED, Array, Batch, Rejected
from ..categories import category_codes
from ..dataset import RESERVED_COHORTS
from ..tables.kernels import pc
from ..tables.piece import Piece
from ..tables.source import quoted
from ..tasks import TASKS
from ..texts import as_rows
from . import cells
from .cells import canonical, column_of
from .layout import Feature, Layout
from .limits import MAX_CLASSES, MAX_NAME
from .lists import arrays, folded
from .periods import days, period_of
from .targets import read_labels
from .values import amounts_of, texts_of

UNKNOWN = "(missing)"
"""The domain, or the value of an attribute, of a record that has none."""
_SHOWN_CELLS = 200


@dataclass(frozen=True, eq=False)
class Converted:
    batch: Batch
    """The rows that were kept, in their order. It may be empty."""
    kept: Array
    """For each row of the piece, whether it is in the batch."""
    rejected: list[Rejected]
    """One for each other row, in order, so they pair with `np.flatnonzero(~kept)`."""
    layout: Layout
    """The layout given, with any classes that were added. Use it for the next piece."""


def convert(table: Piece | pa.Table, layout: Layout, *, most_classes: int = 0) -> Converted:
    """Read rows by `layout`. Nothing in a row raises, and no row affects how another is read.

    Columns that the layout lacks are passed over, and those that the table lacks are missing.
    A record without a label gets `UNLABELLED`, and its content stands in for an id or a match.
    A new label becomes a class while there are fewer than `most_classes`, and is rejected after
    that. Use `cells.as_piece` to give a plain table a name and row numbers for the places.

    >>> layout = Layout({"label": "paid"}, (Feature("age", "number"),), ("no",))
    >>> table = pa.table({"age": ["31", "old", ""], "paid": [None, "no", "yes"]})
    >>> done = convert(table, layout, most_classes=5)
    >>> done.batch.x.tolist(), done.batch.y.tolist(), done.layout.classes
    ([[31.0], [nan]], [-1, 1], ('no', 'yes'))
    >>> done.rejected[0].place, done.rejected[0].reason
    ('the table, row 2', "'age' is not a number")
    """
    piece = cells.as_piece(table)
    rows = _Rows(piece)
    rows.refuse(cells.header_rows(piece), "the row repeats the header")
    x = _features(rows, layout)
    text = _roles(rows, layout)
    attributes = {name: rows.text(name, ("",), UNKNOWN) for name in layout.attributes}
    if (target := TASKS[layout.task].target) == "class":
        y, layout = _classes(rows, layout, min(most_classes, MAX_CLASSES))
    else:
        y = {"amount": _amount, "labels": _labels, "text": _length}[target](rows, layout)
    if not layout.features[0].is_image:
        empty = np.isnan(x).all(axis=1) & ~Batch(x, y).labelled
        rows.refuse(empty, "the record has neither a label nor any of the features")
    kept = rows.kept
    for role in ("id", "match"):
        if role in text and (nameless := kept & (text[role] == "")).any():
            text[role][nameless] = Batch(x[nameless], y[nameless]).content()
    batch = Batch(
        x[kept],
        y[kept],
        **{role: column[kept] for role, column in text.items()},
        attributes={name: column[kept] for name, column in attributes.items()},
    )
    return Converted(batch, kept, rows.rejected(), layout)


class _Rows:
    """A piece, and the first fault of each of its rows."""

    def __init__(self, piece: Piece) -> None:
        self.piece, self.kept = piece, np.ones(len(piece), bool)
        self._reasons: dict[int, str] = {}

    def refuse(self, rows: Array, reason: str) -> None:
        if rows.any():
            self._reasons |= dict.fromkeys(np.flatnonzero(rows & self.kept).tolist(), reason)
            self.kept &= ~rows

    def names(self, name: str, missing: tuple[str, ...]) -> pa.Array:
        text = canonical(column_of(self.piece, name), missing)
        long = pc.greater(pc.utf8_length(text), MAX_NAME).fill_null(False)
        reason = f"{quoted(name)} is longer than the limit of {MAX_NAME:,} characters"
        self.refuse(long.to_numpy(zero_copy_only=False), reason)
        return text

    def text(self, name: str, missing: tuple[str, ...], instead: str = "") -> Array:
        return self.names(name, missing).fill_null(instead).to_numpy(zero_copy_only=False)

    def rejected(self) -> list[Rejected]:
        places, piece = sorted(self._reasons), self.piece
        if not places:
            return []
        shown = list(piece.columns.items())[:_SHOWN_CELLS]
        taken = {name: cells.python_values(column.take(places)) for name, column in shown}
        return [
            Rejected(
                f"{piece.source.name}, row {piece.rows[at]}",
                self._reasons[at],
                json.dumps({n: c[row] for n, c in taken.items()}, default=str, ensure_ascii=False),
            )
            for row, at in enumerate(places)
        ]


def _features(rows: _Rows, layout: Layout) -> Array:
    first = layout.features[0]
    if first.is_image:
        return _images(rows, first)
    if first.kind == "text":
        texts = _texts(rows, first.name)
        rows.refuse(np.array([not text for text in texts], bool), f"{quoted(first.name)} is empty")
        prompts = _texts(rows, layout.prompt) if layout.prompt else [""] * len(texts)
        # Cells lose the space at their ends, so a line break parts the two.
        return as_rows(texts, [prompt and f"{prompt}\n" for prompt in prompts], first.shape[0])
    parts = [_columns(rows, feature, layout.missing) for feature in layout.features]
    return np.concatenate(parts, axis=1)


def _texts(rows: _Rows, name: str) -> list[str]:
    texts, sound = texts_of(rows.piece, name)
    rows.refuse(np.full(len(texts), not sound), f"{quoted(name)} is not text")
    return texts


def _numbers(rows: _Rows, feature: Feature) -> Array:
    values, wrong = amounts_of(rows.piece, feature)
    unit = f" in {quoted(feature.unit)}" if feature.unit else ""
    rows.refuse(wrong, f"{quoted(feature.name)} is not a number{unit}")
    return values


def _columns(rows: _Rows, feature: Feature, missing: tuple[str, ...]) -> Array:
    piece, name = rows.piece, feature.name
    if feature.kind == "category":
        values, places = cells.distinct(canonical(column_of(piece, name), missing))
        return category_codes(values)[places, None]
    if feature.kind == "number":
        values = _numbers(rows, feature)
    elif feature.kind == "sparse":
        values = folded(column_of(piece, name), feature.shape[0])
    else:
        values = _arrays(rows, feature)
    return _finite(rows, name, values.reshape(len(piece), math.prod(feature.shape)))


def _arrays(rows: _Rows, feature: Feature) -> Array:
    values, wrong = arrays(column_of(rows.piece, feature.name), feature.shape)
    shape = " × ".join(map(str, feature.shape))
    rows.refuse(wrong, f"{quoted(feature.name)} is not a list of {shape} numbers")
    return values


def _finite(rows: _Rows, name: str, values: Array) -> Array:
    with np.errstate(over="ignore"):
        # One zero and one NaN, or equal records would differ in their content's hash.
        values = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32)
    infinite = _anywhere(np.isinf(values))
    rows.refuse(infinite, f"{quoted(name)} is infinite, or too large for a 32-bit float")
    return values


def _anywhere(marks: Array) -> Array:
    return np.asarray(marks.any(axis=tuple(range(1, marks.ndim))))


def _images(rows: _Rows, feature: Feature) -> Array:
    values, name = _arrays(rows, feature), quoted(feature.name)
    values = np.moveaxis(values, 1, 3) if feature.channels_first else values
    values = values.reshape(len(values), *feature.image_shape)
    if feature.kind == "pixels" and values.dtype == np.uint8:
        return values
    values = _finite(rows, feature.name, values)
    rows.refuse(_anywhere(np.isnan(values)), f"{name} has missing pixels")
    if feature.kind == "image":
        return values
    pixels = np.nan_to_num(values).clip(0, 255).astype(np.uint8)
    odd = _anywhere(pixels != values)
    rows.refuse(odd, f"{name} has pixels that are not whole numbers from 0 to 255")
    return pixels


def _roles(rows: _Rows, layout: Layout) -> dict[str, Array]:
    text, roles = {}, layout.roles
    for role in ("id", "match"):
        if role in roles:
            text[role] = rows.text(roles[role], layout.missing)
    if "domain" in roles:
        text["domain"] = rows.text(roles["domain"], ("",), UNKNOWN)
    if "group" in roles:
        # It could belong to a group that is held out, so it must not train.
        text["group"] = rows.text(roles["group"], layout.missing)
        rows.refuse(text["group"] == "", f"the group {quoted(roles['group'])} is missing")
    if "cohort" in roles:
        text["cohort"], name = rows.text(roles["cohort"], ("",)), quoted(roles["cohort"])
        rows.refuse(text["cohort"] == "", f"the cohort {name} is missing")
        for reserved in RESERVED_COHORTS:
            text["cohort"][text["cohort"] == reserved] = f"{roles['cohort']}={reserved}"
    elif "time" in roles:
        read = days(column_of(rows.piece, roles["time"]), layout.time_format)
        names = {day: period_of(day, layout.period) if day else "" for day in set(read)}
        text["cohort"] = np.array([names[day] for day in read], dtype=object)
        rows.refuse(text["cohort"] == "", f"{quoted(roles['time'])} is missing or is not a time")
    return text


def _amount(rows: _Rows, layout: Layout) -> Array:
    (target,) = layout.targets
    _finite(rows, target.name, (values := _numbers(rows, target)))
    return values + 0.0


def _labels(rows: _Rows, layout: Layout) -> Array:
    y, wrong = read_labels(rows.piece, layout)
    count = f"{len(layout.classes):,}"
    fault = f"{count} zeros and ones" if layout.targets else f"all among the {count} classes"
    rows.refuse(wrong, f"the labels are not {fault}")
    return y


def _length(rows: _Rows, layout: Layout) -> Array:
    sizes = [len(text.encode()) for text in texts_of(rows.piece, layout.roles["label"])[0]]
    return np.searchsorted(layout.bands, sizes, side="right")


def _classes(rows: _Rows, layout: Layout, most: int) -> tuple[Array, Layout]:
    labels = rows.names(layout.roles["label"], layout.missing)
    # Only sound rows may add a class, so that rubbish cannot use up the room.
    names, places = cells.distinct(pc.if_else(rows.kept, labels, None))
    known = {name: number for number, name in enumerate(layout.classes)}
    for name in names:
        if name is not None and name not in known and len(known) < most:
            known[name] = len(known)
    new = np.array([name is not None and name not in known for name in names], bool)
    rows.refuse(new[places], f"the label is not one of the {len(known):,} classes")
    y = np.array([UNLABELLED if n is None else known.get(n, UNLABELLED) for n in names], np.int64)
    grown = len(known) > len(layout.classes)
    return y[places], replace(layout, classes=tuple(known)) if grown else layout
