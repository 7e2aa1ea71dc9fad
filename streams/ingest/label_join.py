"""Joins the labels that come later on a topic to their records. A label is an opaque cell here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..batch import Array, Batch, Rejected
from ..columns.cells import canonical
from ..columns.convert import convert
from ..columns.layout import Feature, Layout
from ..tables.source import quoted
from .json_messages import fields_of, is_filled, piece_of, rejected
from .reader import Record
from .settings import LabelSettings
from .triage import Triaged, columns_of
from .waiting import RECORD, WaitingRoom


def split_off_labels(
    messages: Sequence[Record], layout: Layout
) -> tuple[list[Record], list[Record]]:
    """Of a topic that has both: records, and those with a label and at most half the features.

    A message without any feature is a label too, so that it is refused if its label was renamed.
    """
    names, records, labels = columns_of(layout)[0], [], []
    for message in messages:
        row = None if message.value is None else fields_of(message, names)
        alone = False
        if isinstance(row, dict):
            filled = sum(row.get(feature.name) is not None for feature in layout.features)
            labelled = is_filled(row, layout.roles["label"])
            alone = 2 * filled <= (len(layout.features) if labelled else 0)
        (labels if alone else records).append(message)
    return records, labels


def take_records(room: WaitingRoom, found: Triaged, new: Array, labelled: Array) -> Array:
    """Let the `new` ones wait if they have no label. Returns which only bring one that was due."""
    batch, due = found.batch, np.zeros(len(new), bool)
    assert batch is not None and batch.id is not None
    owners = batch.id if batch.group is None else batch.group
    for at in np.flatnonzero(new):
        id, row = batch.id[at], found.rows[at]
        if not labelled[at]:
            room.add_record(id, owners[at], row)
        elif room.has(RECORD, id):
            room.add_label(id, owners[at], row[found.layout.roles["label"]])
            due[at] = True
        else:
            room.note_labelled(id)
    return due


def take_labels(
    room: WaitingRoom,
    messages: Sequence[Record],
    layout: Layout,
    most_classes: int,
    settings: LabelSettings,
) -> tuple[list[Rejected], Layout]:
    """The dead letters, and the layout with any new classes. No message is a tombstone."""
    id, label = settings.id or layout.roles["id"], settings.label or layout.roles["label"]
    owner = layout.roles.get("group", id)
    names, letters, sources, rows = {id, label, owner}, [], [], []
    for message in messages:
        if isinstance(row := fields_of(message, names), Rejected):
            letters.append(row)
        elif lacking := [name for name in (id, label) if not is_filled(row, name)]:
            letters.append(rejected(message, f"the label's message lacks {quoted(lacking[0])}"))
        else:
            sources.append(message)
            rows.append(row)
    if not rows:
        return letters, layout
    # Read as records without features, so that a label which waits is known to be sound.
    piece, nothing = piece_of(sources[0].topic, rows, names, names), (Feature("\0", "number"),)
    alone = replace(layout, roles={"id": id, "label": label}, features=nothing, attributes=())
    alone = replace(alone, targets=tuple(replace(each, name=label) for each in layout.targets))
    done = convert(piece, alone, most_classes=most_classes)
    for at, refused in zip(np.flatnonzero(~done.kept), done.rejected, strict=True):
        letters.append(rejected(sources[at], refused.reason))
    owners = canonical(piece.columns[owner]).fill_null("").to_pylist()
    assert done.batch.id is not None
    for at, name in zip(np.flatnonzero(done.kept), done.batch.id, strict=True):
        room.add_label(name, owners[at], rows[at][label])
    return letters, replace(layout, classes=done.layout.classes)


def joined_records(room: WaitingRoom, layout: Layout) -> Batch | None:
    rows = [row | {layout.roles["label"]: label} for row, label in room.pairs()]
    if not rows:
        return None
    done = convert(piece_of("", rows, *columns_of(layout)), layout)
    assert done.kept.all(), done.rejected[0].reason  # each half was read before it waited
    return done.batch
