"""Records that a user has shown to the monitor, with the role and the identity of each."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array, Batch, Rejected
from ...streams.columns.cells import as_piece, column_of
from ...streams.columns.convert import Converted, convert
from ...streams.columns.layout import Layout
from ...streams.columns.limits import MAX_CLASSES
from ...streams.columns.periods import days
from ...streams.errors import InputError
from ...streams.holdout import Holdout, Roles
from ...streams.tables.piece import Piece
from ...streams.tasks import TASKS
from ...streams.transport.dead_letters import commonest_reasons
from .columns import check_columns, check_ids, check_widths, feature_names, first_layout
from .forms import Form, take_apart
from .options import Options
from .record_store import RecordStore
from .unlabelled import with_open_label

_FEWEST_BAD = 30


@dataclass(frozen=True, eq=False)
class IncomingRecords:
    usable: Array
    """For each row given, whether it can be a record. All else is of those that can."""
    rejected: list[Rejected]
    table: pa.Table
    batch: Batch
    roles: Roles
    """A unit that is older than the run is not audited, whatever the hash says."""
    form: Form
    layout: Layout

    def asked(self) -> Array:
        """What `RecordStore.asked` will know the audited ones by."""
        return asked_keys(self.roles.priority, self.batch, self.layout)[self.roles.audited]

    def identities(self) -> tuple[Array, Array]:
        """A key by which each record is known again, and a digest that shows if it was edited.

        A record that gets its label later is new then. Without ids, equal rows are numbered, so a
        table that has gained another such row has a new record.
        """
        batch, copies = self.batch, Counter[str]()
        if batch.id is not None:
            return id_keys(batch.id, batch.labelled), hashes(self._contents)
        keys = []
        for row in self._rows:
            copies[row] += 1
            keys.append(f"{copies[row]} {row}")
        return hashes(keys), hashes(self._contents)

    def has_many_copies(self) -> bool:
        """Whether there are no ids, and more than one row in a hundred equals another."""
        return self.batch.id is None and len(set(self._rows)) < 0.99 * len(self.batch)

    @cached_property
    def _contents(self) -> list[str]:
        pairs = zip(self.batch.y.tolist(), self.batch.content(), strict=True)
        return [f"{y} {content}" for y, content in pairs]

    @cached_property
    def _rows(self) -> list[str]:
        return list(map(repr, zip(self._contents, *self.batch.text().values(), strict=True)))


def read_incoming(
    records: Any,
    options: Options,
    declared: Sequence[str] | None,
    holdout: Holdout,
    store: RecordStore,
    *,
    earlier: bool = False,
) -> IncomingRecords | None:
    """None if there are no rows. It notes what roles depend on: the layout and the older units."""
    table, form = take_apart(records, options.label, options.wanted)
    if options.labels is not None:
        table, form = with_open_label(table, form)
    features = feature_names(table.column_names, form.label, options)
    if not len(table):
        return None
    check_ids(table, (options.id, options.group))
    columns = check_columns(table, store.get("columns"), joined=not options.refit)
    if not options.refit:
        check_widths(form, store.get("form"))
    stored = store.get("layout")
    layout = Layout.parse(stored) if stored else first_layout(table, form, options, declared)
    piece = as_piece(table, "the records")
    done = usable_records(piece, layout)
    store.put(layout=done.layout.state(), columns=columns)
    store.put(features=store.get("features", features))

    roles, old = holdout.roles(done.batch), np.full(len(done.batch), earlier)
    if options.cutoff is not None:
        read = days(column_of(piece, layout.roles["time"]), layout.time_format)
        old |= np.array([day is not None and day < options.cutoff for day in read])[done.kept]
    store.add_earlier(roles.priority[old])
    roles = sparing(roles, store.earlier(roles.priority))
    table = table.filter(done.kept)
    return IncomingRecords(done.kept, done.rejected, table, done.batch, roles, form, done.layout)


def usable_records(piece: Piece, layout: Layout) -> Converted:
    done = convert(piece, layout, most_classes=MAX_CLASSES)
    if len(done.rejected) >= max(_FEWEST_BAD, len(done.batch) + 1):
        raise InputError(
            f"most records cannot be used ({len(done.rejected):,} of {len(piece):,}): "
            f"{commonest_reasons(r.reason for r in done.rejected)}. The first is at "
            f"{done.rejected[0].place}. Correct them."
        )
    return done


def sparing(roles: Roles, old: Array) -> Roles:
    return replace(roles, audited=roles.audited & ~old, member=roles.member & ~old)


def asked_keys(priority: Array, records: Batch, layout: Layout) -> Array:
    """A unit's priority. Where it is one record, its label too, so that renumbered ids show."""
    if records.group is not None:
        return priority.astype(np.int64)
    if TASKS[layout.task].target != "class":
        labels = hashes(map(str, records.y.tolist()))
    else:
        labels = np.append(hashes(layout.classes), 0)[records.y]
    return priority.astype(np.int64) ^ np.where(records.labelled, labels, 0)


def id_keys(ids: Array | Sequence[str], labelled: Array | bool) -> Array:
    pairs = zip(np.broadcast_to(labelled, len(ids)), ids, strict=True)
    return hashes(f"{not y} {id}" for y, id in pairs)


def hashes(texts: Iterable[str]) -> Array:
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<i8")
