"""The pool as it was at an earlier audit. The history holds only the newest."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...streams.batch import Batch
from ...streams.errors import Outage, RunError
from ...streams.log.interface import Message
from ...streams.run.run import Run
from ...streams.transport.stream import Stream
from ...streams.transport.windows import follow_plan
from ..live.catch_up import in_cohorts
from ..pool.pool import Pool
from ..readings import RECENT
from .past_audit import OutOfReach, PastAudit, cause_of

_MOST_GONE = 0.1
"""Of any cohort's units. With fewer left, the lack of a leak says too little about the audit."""


class WrittenStream(Stream):
    """Waits for nothing: what an audit has read once is either there or gone for good."""

    def follow(self, name: str, partition: int, offset: int) -> Iterator[Message]:
        while messages := self.log.read(self.topic(name), partition, offset, timeout=0):
            yield from messages
            offset = messages[-1].offset + 1
        raise RunError(
            f"the log has no message at {self.place(name, partition, offset)}. It is not the one "
            "that this run wrote: restore it."
        )


@dataclass(frozen=True)
class PastPool:
    pool: Pool
    gone: int
    """Units that the audit had, and it has not."""
    lack: str | None
    """Why so many are gone that it cannot stand for the audit's."""


class PastPools:
    """`newest` is the stored pool, and `audits` are all that are stored, oldest first.

    Ask for them in that order, so that the log is read at most once.
    """

    def __init__(self, run: Run, stream: Stream, newest: Pool, audits: Sequence[PastAudit]) -> None:
        self._run, self._stream, self._newest = run, stream, newest
        self._ahead = deque(audits)
        self._replayed = Pool(
            newest.size,
            newest.task,
            unit_records=newest.unit_records,
            attributes=newest.attributes,
        )
        self._bookmark = None
        self._fault: str | None = None

    def at(self, audit: PastAudit) -> PastPool:
        if not audit.cohorts:
            raise OutOfReach("the first audit failed, so nothing says which records it had")
        # Units stay in the pool until their cohort leaves, so the log is often not needed.
        found = [_as_at(self._newest, audit)]
        if any(_gone(found[0], audit).values()) and (replayed := self._replay(audit)):
            found.append(_as_at(replayed, audit))
        pool = min(found, key=lambda pool: sum(_gone(pool, audit).values()))
        gone, lack = _gone(pool, audit), None
        if any(count > _MOST_GONE * audit.units[name] for name, count in gone.items()):
            lack = "more than a tenth of the audited units of a cohort were erased"
            lack = f"the audited records are gone, as {self._fault}" if self._fault else lack
        if not pool.rows:
            raise OutOfReach(lack or "no record was audited")
        return PastPool(pool, sum(gone[name] for name in audit.cohorts), lack)

    def _replay(self, audit: PastAudit) -> Pool | None:
        try:
            while not self._fault and self._ahead and self._ahead[0].snapshot <= audit.snapshot:
                # The cohorts that the next audit had are the ones that the monitor kept.
                following = self._ahead.popleft()
                for records in self._windows(following):
                    roles = self._run.holdout.roles(records)
                    self._replayed = self._replayed.admit(records, roles, following.cohorts)
        except Outage:
            raise
        except RunError as error:
            self._fault = cause_of(error)
        return None if self._fault else self._replayed

    def _windows(self, audit: PastAudit) -> Iterator[Batch]:
        done = self._replayed.window
        if audit.bookmark is None:
            plan = follow_plan(self._stream, done + 1)
            return (next(plan)[1] for _ in range(done, audit.window))
        from ...streams.ingest.trainer_windows import Bookmark, next_stretch

        run, mark, cut = self._run, self._bookmark or Bookmark(), Bookmark.parse(audit.bookmark).cut
        windows, count, self._bookmark = next_stretch(
            self._stream, run.holdout, mark, cut, run.window.size
        )
        # Where audits were deleted, their records now come in fewer windows.
        self._replayed = replace(self._replayed, window=audit.window - count)
        return in_cohorts(windows, audit.window - count + 1, count)


def _as_at(pool: Pool, audit: PastAudit) -> Pool:
    """Without the records that came later, which were no members yet."""
    assert pool.rows is not None
    rows = pool.rows[pool.rows.window <= audit.window]
    return replace(pool, rows=rows, cohorts=audit.cohorts, window=audit.window, arrived=frozenset())


def _gone(pool: Pool, audit: PastAudit) -> dict[str, int]:
    assert pool.rows is not None
    rows = pool.core | {RECENT: pool.recent}
    left = {name: len(np.unique(pool.rows.priority[rows[name]])) for name in audit.units}
    return {name: max(0, count - left[name]) for name, count in audit.units.items()}
