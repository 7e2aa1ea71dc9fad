"""Sorts a topic's messages into records, dead letters and tombstones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..batch import Array, Batch, Rejected
from ..columns.cells import canonical
from ..columns.convert import convert
from ..columns.layout import Layout
from ..holdout import Holdout
from ..tables.piece import Piece
from ..tables.source import quoted
from .json_messages import Fields, fields_of, piece_of, rejected
from .reader import Record


@dataclass(frozen=True, eq=False)
class Triaged:
    batch: Batch | None
    sources: list[Record]
    """The message of each row."""
    rows: list[Fields]
    """The fields of each row."""
    held_out: Array
    """For each row."""
    letters: list[Rejected]
    tombstones: int
    trainable: list[Record]
    """Messages, sound or not, whose unit is known and is no holdout."""
    layout: Layout
    """With any classes that were added."""


def columns_of(layout: Layout) -> tuple[set[str], set[str]]:
    """The fields that are read, and those of them that are read as text."""
    categories = (feature.name for feature in layout.features if feature.kind == "category")
    return layout.columns, {*layout.roles.values(), *categories, *layout.free_texts}


def sort_messages(
    messages: Sequence[Record], layout: Layout, most_classes: int, holdout: Holdout
) -> Triaged:
    names, texts = columns_of(layout)
    filled = [message for message in messages if message.value is not None]
    tombstones = len(messages) - len(filled)
    found = [_checked(message, fields_of(message, names), layout) for message in filled]
    letters = {at: each for at, each in enumerate(found) if isinstance(each, Rejected)}
    places = [at for at in range(len(found)) if at not in letters]
    if not places:
        return Triaged(None, [], [], np.empty(0, bool), [*letters.values()], tombstones, [], layout)

    rows = [each for each in found if isinstance(each, dict)]
    piece = piece_of(filled[0].topic, rows, names, texts)
    done = convert(piece, layout, most_classes=most_classes)
    for row, refused in zip(np.flatnonzero(~done.kept), done.rejected, strict=True):
        letters[places[row]] = rejected(filled[places[row]], refused.reason)
    held_out = holdout.roles(done.batch).holdout
    trainable = np.zeros(len(rows), bool)
    trainable[done.kept] = ~held_out
    trainable[~done.kept] = _known_to_train(piece, ~done.kept, layout, holdout)
    return Triaged(
        done.batch if len(done.batch) else None,
        [filled[places[row]] for row in np.flatnonzero(done.kept)],
        [rows[row] for row in np.flatnonzero(done.kept)],
        held_out,
        [letters[at] for at in sorted(letters)],
        tombstones,
        [filled[places[row]] for row in np.flatnonzero(trainable)],
        done.layout,
    )


def _checked(message: Record, row: Fields | Rejected, layout: Layout) -> Fields | Rejected:
    for name in layout.free_texts:
        if isinstance(row, dict) and not isinstance(row.get(name), str | None):
            return rejected(message, f"{quoted(name)} is not text")
    return row


def _known_to_train(piece: Piece, rows: Array, layout: Layout, holdout: Holdout) -> Array:
    """A bad record has no features to hash, so only a group or an id can tell its unit."""
    name = layout.roles.get("group") or layout.roles.get("id")
    if name is None or holdout.settings.unit == "content" or not rows.any():
        return np.zeros(rows.sum(), bool)
    units = canonical(piece.columns[name].filter(rows)).fill_null("").to_numpy(zero_copy_only=False)
    named = Batch(np.zeros((len(units), 1)), np.zeros(len(units), int), id=units)
    return (units != "") & ~holdout.roles(named).holdout
