"""Erases units from the audit pool, the exports, and the rows of a user's own loop."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..streams.batch import Array
from ..streams.erasure.owners import WantedUnits, owners_of
from ..streams.errors import RunError
from ..streams.ingest.waiting import WaitingRoom
from ..streams.storage.sqlite import scrubbing
from ..streams.tables.names import fold, tidy
from ..streams.tables.piece import Piece
from ..streams.tables.reader import read_table
from ..streams.tables.writer import write_table
from .api.late_labels import forget_unjoined
from .api.record_store import RecordStore, open_record_store
from .api.stored_records import StoredRecords
from .history.file import faults_of, open_history
from .history.pool_table import pool_names
from .history.rows import read_document, write_document
from .history.scores_table import load_scores, save_scores

_log = logging.getLogger(__name__)


def erase_from_history(path: Path, wanted: WantedUnits) -> tuple[int, int]:
    """The number of records erased from the pool, and from the exports."""
    open_history(path).close()  # refuses a file that this release cannot read
    with scrubbing(path) as db:
        with faults_of(path):
            serials, owners, ids, units = np.array([*pool_names(db)], object).reshape(-1, 4).T
            state, scores = read_document(db, "state"), load_scores(db)
        rows = wanted.among(owners)
        # 1. The exports, while the pool can still say which ids are a group's.
        outputs = sorted(path.parent.glob("outputs/*.parquet"))
        exported = sum(erase_from_outputs(file, wanted, set(units[rows])) for file in outputs)
        if (file := path.with_name("exposed.csv")).exists():
            exported += erase_from_exposed(file, *({*map(tidy, ids[r])} for r in (rows, ~rows)))
        # 2. The pool, and the scores of its rows.
        db.executemany("DELETE FROM pool WHERE serial = ?", [(serial,) for serial in serials[rows]])
        if scores:
            save_scores(db, scores[np.isin(scores.serial, serials[~rows].astype(np.int64))])
        # 3. Records that wait for the next drift test. They have no names, so all of them go.
        if state:
            for signal in ("labels", "table", "images"):
                state["drift"][signal]["pending"] = None
            write_document(db, "state", state)
    return int(rows.sum()), exported


def erase_from_record_store(path: Path, wanted: WantedUnits) -> int:
    """After the history, whose pool must never name a row that is gone from here."""
    with open_record_store(path.parent) as store:
        begun = store.get("handovers")
    count = 0
    with scrubbing(path) as db:
        if begun:
            stored = StoredRecords.read(store := RecordStore(db))
            records = stored.records(np.arange(len(stored.rows)))
            rows = wanted.among(owners_of(records))
            if count := int(rows.sum()):
                store.replace(stored.rows.filter(~rows))
            if records.id is not None:  # by name too, as an audit drops rows without a label
                forget_unjoined([*records.id[rows], *wanted.names], store)
        if room := WaitingRoom.existing(db):
            count = max(count, room.erase(wanted.among))  # its records are among the rows
    return count


def erase_from_outputs(path: Path, wanted: WantedUnits, units: set[str]) -> int:
    """Its ids are units, which under `holdout.unit = "content"` only the pool can name.

    Such a file has an `owner` too, unless release 0.1 wrote it.
    """
    with _searching(path):
        table = pyarrow.parquet.ParquetFile(path).read()
        table.validate(full=True)
        named = table["id"].cast(pa.string()).to_pylist()
        rows = wanted.among(named) | _among(named, units)
        if "owner" in table.column_names:
            rows |= wanted.among(table["owner"].cast(pa.string()).to_pylist())
        if rows.any():
            _keep(path, {name: table[name].to_numpy() for name in table.column_names}, ~rows)
    return int(rows.sum())


def erase_from_exposed(path: Path, erased: set[str], others: set[str]) -> int:
    """Only the pool knows whose an id is, so a row stays only if it is of one of the `others`."""
    with _searching(path):
        head, *lines = path.read_bytes().splitlines() or [b""]
        if b"rank" in head and not lines:
            return 0
        pieces = list(read_table(path, expect=("rank", "id", "cohort", "score")))
        names = {fold(name) if fold(name) == "id" else name: name for name in pieces[0].columns}
        columns = {
            key: np.concatenate([_column(piece, name) for piece in pieces])
            for key, name in names.items()
        }
        named = [tidy(each) for each in columns["id"]]
        rows, known = _among(named, erased), _among(named, erased | others)
        if (rows | ~known).any():
            _keep(path, columns, known & ~rows)
    if strays := int((~known).sum()):
        _log.warning("%d rows of %s were removed too, as the pool lacks their ids.", strays, path)
    return int(rows.sum())


def _column(piece: Piece, name: str) -> Array:
    if name == "rank":
        return piece.numbers(name).clip(0, 2**53).astype(np.int64)
    return piece.numbers(name) if name == "score" else piece.text(name)


def _among(names: list[str], chosen: set[str]) -> Array:
    return np.array([name in chosen for name in names], bool)


def _keep(path: Path, columns: dict[str, Array], rows: Array) -> None:
    write_table(path, {name: column[rows] for name, column in columns.items()})


@contextmanager
def _searching(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        cause = "its column 'id' is missing" if isinstance(error, KeyError) else str(error)
        raise RunError(
            f"cannot search {path}: {cause.removeprefix(str(path)).strip(':,. ')}. Delete that "
            "export if it cannot be mended, and run the command again."
        ) from error
