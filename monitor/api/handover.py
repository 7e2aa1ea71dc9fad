"""Takes in what is new among the records, and refuses what would make the audit read too low."""

import logging
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.tasks import task_of
from ..margins import margins_in, predictions_in
from .guards import check_both_sides
from .incoming import IncomingRecords, hashes
from .record_store import RecordStore

SERIAL, ARRIVAL, PRIORITY, AUDITED, REPEAT, PREDICTED, PRIOR = NOTES = tuple(
    f"privdrift:{name}"
    for name in ("serial", "arrival", "priority", "audited", "repeat", "predicted", "prior")
)
"""Columns that the record store keeps beside a record's own. `PREDICTED` is by an earlier model."""
UNPREDICTED = -1

_log = logging.getLogger("privdrift.monitor")
_GROWN = 1000


def hand_over(
    incoming: IncomingRecords,
    store: RecordStore,
    before: Callable[[pa.Table], Array] | None,
    *,
    whole: bool,
) -> int:
    """Store the new records, or the `whole` table in place of the last. Returns how many are new.

    `before` gives the outputs of a model that has not trained on the new ones.
    """
    batch, roles, rejected = incoming.batch, incoming.roles, incoming.rejected
    keyed = zip(hashes(bad.content for bad in rejected).tolist(), rejected, strict=True)
    store.reject((key, bad.place, bad.reason) for key, bad in keyed)
    if not len(batch):
        if whole:
            raise InputError(f"no record can be used: {rejected[0].reason}. Correct them.")
        return 0
    check_both_sides(roles.unit[roles.audited], roles.member[roles.audited])
    keys, digests = incoming.identities()
    known, arrival = store.seen(keys)
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    first = firsts[which] == np.arange(len(keys))
    new, number = first & (arrival == 0), store.get("handovers", 0) + 1
    known = np.where((arrival == 0) | whole, digests[firsts[which]], known)
    store.put(clashes=max(int((known != digests).sum()), 0 if whole else store.get("clashes", 0)))
    store.add_edited(keys[known != digests], anew=whole)
    if not whole and not new.any():
        return 0
    unseen = new
    if not whole and _has_only_lookalikes(incoming, store, arrival > 0):
        new, arrival = first, np.zeros_like(arrival)
    if not whole and (again := int((arrival > 0).sum())) >= _GROWN:
        _log.warning(
            "%d of these records were handed over before. If they are the whole table of a model "
            "that is fitted from scratch, start a run with refit=True: this one lets old records "
            "age out, and does not notice dropped ones.",
            again,
        )

    task, prior = task_of(incoming.layout.schema()), np.full(len(keys), np.nan)
    predicted = np.full(len(keys), UNPREDICTED, int if task.class_logits else float)
    if before is not None and (asked := new & batch.labelled).any():
        outputs, y = before(incoming.table.filter(asked)), batch.y[asked]
        predicted[asked] = predictions_in(task, outputs, y)
        prior[asked] = margins_in(task, outputs, y)
    serial = store.get("serial", 0)
    notes = {
        SERIAL: serial + np.arange(len(keys)),
        ARRIVAL: np.where(arrival == 0, number, arrival),
        PRIORITY: roles.priority,
        AUDITED: roles.audited,
        REPEAT: ~first,
        PREDICTED: predicted,
        PRIOR: prior,
    }
    rows = incoming.table
    for name, values in notes.items():
        rows = rows.append_column(name, pa.array(values))
    if whole:
        store.replace(rows)
    else:
        store.append(rows.filter(new))
    store.see(keys[unseen], digests[unseen], number)
    store.put(handovers=number, serial=serial + len(keys), form=incoming.form.state())
    return int(new.sum())


def _has_only_lookalikes(incoming: IncomingRecords, store: RecordStore, known: Array) -> bool:
    """Whether rows that equal earlier ones are other records, and not the same ones again.

    Where equal rows are common, a day's records match many of yesterday's. Passing over those
    would leave the rare rows, which reads as drift. A grown table has every earlier row, and a
    job that is run again has no other.
    """
    return not known.all() and incoming.has_many_copies() and known.sum() < store.count_seen()


def check_trained(incoming: IncomingRecords | None, trained: IncomingRecords | None) -> None:
    """Hold what the model trains on to what the audit will assume."""
    if trained is not None and (holdout := trained.roles.holdout).any():
        row = np.flatnonzero(trained.usable)[holdout.argmax()] + 1
        raise InputError(
            f"{holdout.sum():,} of the records in trained= are holdouts, the first in row {row}. "
            "A model that has trained on them reads falsely safe. Train only on the rows that "
            "may_train() allows. If the model is older than the run, declare cutoff=, or hand "
            "over its records with earlier=True."
        )
    if incoming is None or not len(incoming.batch):
        return
    missed = incoming.roles.member & incoming.batch.labelled
    if trained is not None:
        missed &= ~np.isin(incoming.identities()[0], trained.identities()[0])
    if missed.any():
        row = np.flatnonzero(incoming.usable)[missed.argmax()] + 1
        raise InputError(
            f"{missed.sum():,} members are among the records but not in trained=, the first in "
            f"row {row}. They would make the model read too safe. Take out your validation set, "
            "and any other rows that you skip, before you call may_train() and observe()."
        )
