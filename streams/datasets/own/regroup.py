"""Records put in the order of their cohorts, through a temporary file and in bounded memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np

from ...batch import Batch, Rejected
from ...errors import InputError, RunError
from ...transport import wire

_BYTES = 1 << 20


def regrouped(
    items: Iterable[Batch | Rejected], order: Sequence[str]
) -> Iterator[Batch | Rejected]:
    """Within a cohort, records keep their order. Rejected ones come last."""
    ranks = {name: rank for rank, name in enumerate(order)}
    try:
        # Without a name, SQLite keeps a private file that disappears even if the process is killed.
        with closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE parts (rank INTEGER, records BLOB)")
            db.execute("CREATE INDEX by_rank ON parts (rank)")
            db.execute("CREATE TABLE rejected (place TEXT, reason TEXT, content TEXT)")
            for item in items:
                if isinstance(item, Rejected):
                    letter = item.place, item.reason, item.content
                    db.execute("INSERT INTO rejected VALUES (?, ?, ?)", letter)
                elif len(item):
                    db.executemany("INSERT INTO parts VALUES (?, ?)", _parts(item, ranks))
            stored = db.execute("SELECT records FROM parts ORDER BY rank, rowid")
            yield from _joined(part for (part,) in stored)
            yield from (Rejected(*row) for row in db.execute("SELECT * FROM rejected"))
    except sqlite3.OperationalError as error:
        raise RunError(
            f"cannot sort the records by cohort in a temporary file: {error}. Point TMPDIR at a "
            "disk with room for the data, or sort the file."
        ) from error


def _parts(batch: Batch, ranks: dict[str, int]) -> Iterator[tuple[int, bytes]]:
    assert batch.cohort is not None
    if not ranks.keys() >= set(batch.cohort):
        raise InputError("the file changed while it was being read. Start a new run on a copy.")
    rank = np.array([ranks[name] for name in batch.cohort])
    order = np.argsort(rank, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(rank[order])) + 1):
        yield int(rank[rows[0]]), wire.encode(wire.WireMessage("records", 0, batch[rows]))


def _joined(parts: Iterable[bytes]) -> Iterator[Batch]:
    """Parts can be a few rows each, too small to be worth a message."""
    batches, size = [], 0
    for part in parts:
        batches.append(wire.decode(part, "a temporary file").batch)
        if (size := size + len(part)) >= _BYTES:
            yield Batch.concat(batches)
            batches, size = [], 0
    if batches:
        yield Batch.concat(batches)
