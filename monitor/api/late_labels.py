"""Labels that are handed over after their records. Those wait among the stored rows, by serial."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.columns.cells import EMPTY_ONLY, canonical
from ...streams.errors import InputError
from ...streams.holdout import Holdout
from ...streams.ingest.waiting import LABEL, RECORD, WaitingRoom
from .columns import check_columns, check_ids
from .forms import Form, take_apart
from .handover import NOTES, SERIAL
from .incoming import IncomingRecords, id_keys, read_incoming
from .options import Options
from .record_store import RecordStore

_SEEN = "IN (SELECT key FROM seen)"


def hold_records(incoming: IncomingRecords, options: Options, store: RecordStore) -> None:
    """Let the new ones wait if they have no label. Call it just before they are handed over."""
    if options.labels is None or not len(incoming.batch):
        return
    room, batch, label = WaitingRoom(store.db), incoming.batch, incoming.form.label
    assert batch.id is not None
    _check_type(incoming.table, label, store)
    keys, ids = incoming.identities()[0], batch.id.tolist()
    owners = ids if batch.group is None else batch.group.tolist()
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    waits, new = ~batch.labelled, firsts[store.seen(keys[firsts])[1] == 0]
    store.drop_edited(id_keys(batch.id[new[~waits[new]]], False))  # the whole record is audited
    for at in new.tolist():
        if waits[at]:
            room.add_record(ids[at], owners[at], store.get("serial", 0) + at)
        else:
            room.note_labelled(ids[at])


def hold_labels(labels: Any, options: Options, store: RecordStore) -> None:
    if options.labels is None:
        raise InputError("no record waits for a label. Open the run with Monitor(..., labels={}).")
    id, label = str(options.id), str(options.label)
    table = take_apart(labels, label, {id, label, options.group or id})[0]
    if lacking := [name for name in (id, label) if name not in table.column_names]:
        raise InputError(f"the labels have no column {lacking[0]!r}. Give {id!r} and {label!r}.")
    check_ids(table, [id])
    _check_type(table, label, store)
    ids, cells = _names(table, id), table[label].to_pylist()
    if None in ids:
        raise InputError(f"row {ids.index(None) + 1} of the labels has no {id!r}. Leave it out.")
    room, owners = WaitingRoom(store.db), _names(table, options.group or id)
    unjoined, seconds = [], []
    for name, owner, cell in zip(ids, owners, cells, strict=True):
        if _is_label(cell):
            try:
                kept = room.add_label(str(name), owner or "", cell)
            except TypeError:
                raise InputError(
                    f"the labels are of type {table[label].type}. Give numbers or text."
                ) from None
            if not kept:
                seconds.append((str(name), cell))
            elif not room.has(RECORD, str(name)):
                unjoined.append(str(name))
    _add_unjoined(unjoined, store)
    if seconds:
        store.add_edited(id_keys(_corrected(seconds, options, store), True))


def note_shown_labels(shown: IncomingRecords | None, options: Options, store: RecordStore) -> None:
    """The model may train on these records, whether or not their labels are ever handed over."""
    if shown is None or (ids := shown.batch.id) is None:
        return
    # Where no label is awaited, the audited records show the mistake as well, for less work.
    ids = ids[shown.batch.labelled & (shown.roles.audited | (options.labels is not None))]
    room = WaitingRoom.existing(store.db)
    unseen = ids[store.seen(id_keys(ids, True))[1] == 0].tolist()
    _add_unjoined([id for id in unseen if room is None or not room.is_settled(id)], store)


def forget_unjoined(ids: Sequence[str], store: RecordStore) -> None:
    """For erased records, which can never be joined."""
    keys = id_keys(ids, True)[:, None].tolist()
    store.db.executemany("DELETE FROM unjoined WHERE whole = ?", keys)


def count_missed(store: RecordStore) -> int:
    """Records that came without their labels, which are known but were not joined to them."""
    query = f"SELECT count(*) FROM unjoined WHERE bare {_SEEN} AND whole NOT {_SEEN}"
    return store.db.execute(query).fetchone()[0]


def joined_records(
    options: Options, holdout: Holdout, store: RecordStore
) -> IncomingRecords | None:
    """The waiting records whose labels have come, with them. Hand them over next."""
    if options.labels is None:
        return None
    pairs = sorted((room := WaitingRoom(store.db)).pairs(), key=lambda pair: pair[0])
    room.expire(options.labels, by_age=True)
    if not pairs:
        return None
    serials, cells = zip(*pairs, strict=True)
    stored, label = store.rows(), str(options.label)
    rows = stored.take(np.searchsorted(stored[SERIAL].to_numpy(), serials))
    rows = rows.drop_columns([*NOTES, label]).append_column(label, pa.array(cells))
    incoming = read_incoming(rows, options, None, holdout, store)
    assert incoming is not None
    if not store.seen(incoming.identities()[0])[1].all():
        store.put(joins=[*store.get("joins", []), store.get("handovers") + 1])
    # Models must go on getting the form in which the user handed the records over.
    return replace(incoming, form=Form.parse(store.get("form")))


def after_audit(store: RecordStore, rows: pa.Table) -> Array:
    """Note that the joins are covered. Returns the places of the `rows` that still wait."""
    if store.get("joins"):
        store.put(joins=[])
    store.db.execute(f"DELETE FROM unjoined WHERE whole {_SEEN}")
    room = WaitingRoom.existing(store.db)
    return np.flatnonzero(np.isin(rows[SERIAL], [*room.values(RECORD)] if room else []))


def _add_unjoined(ids: Sequence[str], store: RecordStore) -> None:
    keys = np.column_stack([id_keys(ids, True), id_keys(ids, False)])
    store.db.executemany("INSERT OR IGNORE INTO unjoined VALUES (?, ?)", keys.tolist())


def _corrected(seconds: list[tuple[str, Any]], options: Options, store: RecordStore) -> list[str]:
    """The ids whose second label differs from a first that waits, or from that of a stored row."""
    room, first = WaitingRoom(store.db), {}
    if store.get("handovers"):
        rows = store.rows()
        pairs = zip(
            _names(rows, str(options.id)), rows[str(options.label)].to_pylist(), strict=True
        )
        first = {id: cell for id, cell in pairs if _is_label(cell)}
    return [id for id, cell in seconds if cell != next(room.values(LABEL, id), first.get(id, cell))]


def _is_label(cell: Any) -> bool:
    return cell is not None and cell == cell and bool(str(cell).strip())


def _names(table: pa.Table, name: str) -> list[str | None]:
    if name not in table.column_names:
        return [None] * len(table)
    return canonical(table[name].combine_chunks(), EMPTY_ONLY).to_pylist()


def _check_type(table: pa.Table, label: str, store: RecordStore) -> None:
    """Now, since a label that is refused only when its record comes would block that record."""
    known = store.get("label_column")
    store.put(label_column=check_columns(table.select([label]), known, joined=True))
