"""The monitor's database: every audit's findings, and what it needs to go on after a restart."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ...streams.clock import now
from ...streams.dataset import Schema
from ...streams.errors import InputError
from ..audit_scores import AuditScores
from ..pool.pool import Pool
from ..readings import Findings
from . import pool_table, rows
from .deleted_summary import Audits, add_to_past, load_past
from .file import faults_of, open_history
from .kept_snapshots import KeptSnapshots
from .reaudit_table import ReauditIndex
from .rows import Corrupt, pack, read_document, unpack, write_document
from .scores_table import load_scores, save_scores
from .standing import PASSED, gravity, standing

CANDIDATES = 32
"""How many of the newest audits can still become the baseline, which needs every unit's score."""
_STEP = 200
"""Audits deleted in one transaction, so that a long history does not lock `baseline` out."""


class Deleted(InputError):
    """Retention has passed over this snapshot, so nobody can tell whether or how it was audited."""


class History:
    """Serves one thread. One monitor writes; any number of processes may read meanwhile.

    An audit is given as it stands after any reaudits, unless the `original` is asked for.
    """

    def __init__(self, run: Path) -> None:
        path = run / "history.sqlite"
        self._db, self._faults = open_history(path), partial(faults_of, path)

    def close(self) -> None:
        self._db.close()

    def audits(self, after: int = 0, *, original: bool = False) -> Audits:
        """Those of the snapshots after number `after`."""
        query = "SELECT snapshot, findings FROM audits WHERE snapshot > ? ORDER BY snapshot"
        with self._transaction("DEFERRED"):
            past, count = load_past(self._db), read_document(self._db, "contents")["audits"]
            index = ReauditIndex() if original else ReauditIndex.read(self._db)
            # An open query keeps seeing the file as it is now, whatever is deleted meanwhile.
            found = self._db.execute(query, (after,))
        return Audits(self._unpacked(found, index, None if after else count), past)

    def audit(self, snapshot: int | None = None, *, original: bool = False) -> Findings | None:
        """The audit of one snapshot; by default, the newest. Raises `Deleted`."""
        with self._transaction("DEFERRED"):
            newest = read_document(self._db, "contents")["newest"]
            number = newest if snapshot is None else snapshot
            if newest is None or not 0 < number <= newest:
                return None
            query = "SELECT findings FROM audits WHERE snapshot = ?"
            if found := self._db.execute(query, (number,)).fetchone():
                index = ReauditIndex() if original else ReauditIndex.read(self._db)
                return self._standing(rows.unpack_audit(number, found[0]), index)
            if number == newest:
                raise Corrupt("its newest audit is missing")
            through = read_document(self._db, "past")["through"]
        if number <= through:
            raise Deleted(
                f"the audits up to snapshot {through} were deleted, as retention.audits asks, so "
                f"nothing shows how snapshot {number} fared. Choose a later one."
            )
        return None

    def resume(self, size: int, schema: Schema) -> tuple[dict[str, Any], Pool]:
        """The state and the pool of the last commit."""
        with self._transaction("DEFERRED"):
            rows.check_table(self._db, "baselines")
            self.baseline_log()  # a request under another number would be obeyed twice, or never
            return read_document(self._db, "state"), pool_table.load_pool(self._db, size, schema)

    def scored_pool(self, size: int) -> tuple[AuditScores, Pool] | None:
        """Those of the newest audit, unless it failed or an earlier release made it."""
        with self._transaction("DEFERRED"):
            scores = load_scores(self._db)
            return scores and (scores, pool_table.load_pool(self._db, size, scores.schema))

    def commit(
        self,
        findings: Findings,
        state: dict[str, Any],
        pool: Pool,
        candidate: Any | None,
        scores: AuditScores | None = None,
    ) -> None:
        """Store an audit with the state that it leaves, all or nothing."""
        db, snapshot = self._db, int(findings.snapshot)
        with self._transaction("IMMEDIATE"):
            db.execute("INSERT INTO audits VALUES (?, ?)", (snapshot, rows.pack_audit(findings)))
            contents = read_document(db, "contents")
            kept_snapshots = KeptSnapshots(contents["landmarks"])
            kept_snapshots.add(self._standing(findings, ReauditIndex.read(db)))
            count = contents["audits"] + 1
            contents = {"newest": snapshot, "audits": count, "landmarks": kept_snapshots.state()}
            write_document(db, "contents", contents)
            write_document(db, "state", state)
            pool_table.save_pool(db, pool)
            save_scores(db, scores)
            if candidate is not None:
                db.execute("INSERT INTO candidates VALUES (?, ?)", (snapshot, pack(candidate)))
            db.execute("DELETE FROM candidates WHERE snapshot <= ?", (self._before(CANDIDATES),))

    def reaudits(self, snapshot: str) -> list[Findings]:
        with self._transaction("DEFERRED"):
            return ReauditIndex.read(self._db).load(self._db, snapshot)

    def revision(self) -> tuple[int, int]:
        """The newest audit and the newest reaudit. The second may change how any audit stands."""
        query = "SELECT (SELECT max(snapshot) FROM audits), (SELECT max(number) FROM reaudits)"
        with self._faults():
            audit, reaudit = self._db.execute(query).fetchone()
        return audit or 0, reaudit or 0

    def begin_reaudits(self, *, stored: bool) -> int:
        """The number of the next series of reaudits, which counts only if they are `stored`."""
        with self._transaction("IMMEDIATE"):
            index = ReauditIndex.read(self._db)
            index.series += 1
            if stored:
                index.write(self._db)
        return index.series

    def commit_reaudit(self, reaudit: Findings, scores: AuditScores | None) -> None:
        """All or nothing. Nothing, if retention has deleted the audit meanwhile."""
        db, number = self._db, int(reaudit.snapshot)
        with self._transaction("IMMEDIATE"):
            if db.execute("SELECT 1 FROM audits WHERE snapshot = ?", (number,)).fetchone():
                ReauditIndex.read(db).add(db, reaudit)
            if scores and number == read_document(db, "contents")["newest"]:
                save_scores(db, scores)

    def choose_fallback(self) -> None:
        """After reaudits, have retention keep the newest snapshot that still passes."""
        db, query = self._db, "SELECT * FROM audits WHERE snapshot > ? ORDER BY snapshot DESC"

        def newest_pass(after: int) -> str | None:
            index = ReauditIndex.read(db)
            with closing(db.execute(query, (after,))) as found:
                audits = (self._standing(rows.unpack_audit(*row), index) for row in found)
                return next((each.snapshot for each in audits if gravity(each) == PASSED), None)

        # The long search only reads, so that a monitor can go on storing audits.
        with self._transaction("DEFERRED"):
            searched, fallback = read_document(db, "contents")["newest"] or 0, newest_pass(0)
        with self._transaction("IMMEDIATE"):
            if fallback := newest_pass(searched) or fallback:
                contents = read_document(db, "contents")
                (kept_snapshots := KeptSnapshots(contents["landmarks"])).fall_back_to(fallback)
                write_document(db, "contents", contents | {"landmarks": kept_snapshots.state()})

    def kept_snapshots(self) -> KeptSnapshots:
        with self._faults():
            return KeptSnapshots(read_document(self._db, "contents")["landmarks"])

    def forget(self, newest: int, kept: Collection[int], limit: int) -> int:
        """Delete audits up to snapshot `limit`, but for the `newest` few and those `kept`.

        Returns the snapshot up to which any may now be missing.
        """
        db, following = self._db, "SELECT * FROM audits WHERE snapshot > ? AND snapshot <= ?"
        doomed = "snapshot <= ? AND snapshot NOT IN (SELECT value FROM json_each(?))"
        while True:
            with self._transaction("IMMEDIATE"):
                span = read_document(db, "past")["through"], min(limit, self._before(newest))
                step = db.execute(f"{following} ORDER BY snapshot LIMIT {_STEP}", span).fetchall()
                index = ReauditIndex.read(db)
                add_to_past(db, (self._standing(rows.unpack_audit(*row), index) for row in step))
                through, contents = step[-1][0] if step else span[0], read_document(db, "contents")
                asked = through, json.dumps(list(kept))
                gone = db.execute(f"DELETE FROM audits WHERE {doomed}", asked).rowcount
                old = (name for name in index.numbers if int(name) <= through)
                index.delete(db, [name for name in old if int(name) not in kept])
                write_document(db, "contents", contents | {"audits": contents["audits"] - gone})
            if gone > CANDIDATES:  # the room of a few is used again at once
                with self._faults():
                    db.executescript("PRAGMA incremental_vacuum")
            if len(step) < _STEP:
                return through

    def mark_ended(self) -> None:
        """Record that the last snapshot of a finite stream is audited."""
        if not self.ended():
            with self._faults():
                write_document(self._db, "ended", now())

    def ended(self) -> bool:
        with self._faults():
            return read_document(self._db, "ended") is not None

    def request_baseline(self, snapshot: int, reason: str) -> None:
        """Log that the user accepts this audit as the baseline, from the next audit on."""
        with self._transaction("IMMEDIATE"):
            number = len(self.baseline_log()) + 1
            added = self._db.execute(
                "INSERT INTO baselines SELECT ?, ?, candidate FROM candidates WHERE snapshot = ?",
                (number, pack([now(), snapshot, reason]), snapshot),
            )
        if not added.rowcount:
            raise InputError(
                f"snapshot {snapshot} cannot become the baseline: it must be one of the last "
                f"{CANDIDATES} audited, and have had 100 members and 100 holdouts in a cohort. "
                "With monitor.interim_pool, name one at a window's end."
            )

    def baseline_requests(self, after: int) -> list[tuple[int, str, Any]]:
        """The number, reason and candidate of each request that came after number `after`."""
        query = "SELECT number, request, candidate FROM baselines WHERE number > ? ORDER BY 1"
        with self._faults():
            return [(n, unpack(r)[2], unpack(c)) for n, r, c in self._db.execute(query, (after,))]

    def possible_baselines(self) -> set[int]:
        """The snapshots that the user has accepted as the baseline, or still may."""
        with self._faults():
            possible = {number for (number,) in self._db.execute("SELECT snapshot FROM candidates")}
        return possible | {snapshot for _, snapshot, _ in self.baseline_log()}

    def baseline_log(self) -> list[tuple[str, int, str]]:
        """The time, snapshot and reason of every request."""
        with self._faults():
            found = dict(self._db.execute("SELECT number, request FROM baselines ORDER BY 1"))
            if list(found) != list(range(1, len(found) + 1)):
                raise Corrupt("its baselines are not numbered in turn")
            return [tuple(unpack(request)) for request in found.values()]

    def _before(self, newest: int) -> int:
        """The last audited snapshot before the `newest` few, or 0."""
        query = "SELECT snapshot FROM audits ORDER BY snapshot DESC LIMIT 1 OFFSET ?"
        found = self._db.execute(query, (newest,)).fetchone()
        return found[0] if found else 0

    def _standing(self, audit: Findings, index: ReauditIndex) -> Findings:
        return standing(audit, index.load(self._db, audit.snapshot), index.proven)

    def _unpacked(
        self, found: sqlite3.Cursor, index: ReauditIndex, expected: int | None
    ) -> Iterator[Findings]:
        with self._faults():
            count = 0
            for row in found:
                count += 1
                yield self._standing(rows.unpack_audit(*row), index)
            if expected not in (None, count):
                raise Corrupt(f"it holds {count:,} of its {expected:,} audits")

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        with self._faults(), self._db:
            self._db.execute(f"BEGIN {kind}")
            yield
