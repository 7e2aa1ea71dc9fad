"""Deletes what no process needs any more, as far as `[retention]` asks.

Only the monitor deletes, and it goes by what is committed: its own last audit, and what the
references have announced. Every process restarts from there or later, so none needs to be asked.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ...learners.snapshots.model_sets import LEARNER, REFERENCES
from ...streams.errors import RunError
from ...streams.ingest.trainer_windows import Bookmark, trim_taken
from ...streams.transport.stream import RECORDS, SNAPSHOTS, WINDOWS, Stream
from ...streams.transport.windows import planned_window
from ..audit_settings import AuditSettings
from ..history.history import History
from ..history.sweep import kept_snapshots_of, sweep_audits
from ..learner_checks.dp_games import canary_windows
from ..readings import Findings
from .announcements import Announced

_log = logging.getLogger(__name__)
_LISTED = 100
"""Waiting snapshots that may be listed for each one audited."""


class Retention:
    def __init__(self, settings: AuditSettings, history: History, stream: Stream) -> None:
        self._settings, self._history, self._stream = settings, history, stream
        self._stores = {each: each.store(settings.folder) for each in (LEARNER, REFERENCES)}
        self._swept = 0
        """The audit after which snapshots were last deleted."""
        self._trimmed = 0
        """The last window whose records are known to be gone."""
        self._faults: list[str] = []

    def sweep(
        self, last: Findings, learner: int, references: Announced | None, wanted: Iterable[int]
    ) -> None:
        """`last` is the newest audit in the history, and may be given again.

        `learner` is the newest snapshot that it has announced, and `references` what they have,
        if the run has any. `wanted` are further snapshots to keep.
        """
        audited, faults = int(last.snapshot), []
        # A sweep lists every snapshot, so behind a long queue one serves several audits.
        due = audited - self._swept >= (learner - audited) // _LISTED
        if (count := self._settings.retention.snapshots) and due:
            with _noted(faults):
                self._sweep_snapshots(count, audited, references and references.number, wanted)
                self._swept = audited
        # References that have not begun will read the stream from its start; diverged ones, never.
        reading = references.number if references and not references.diverged else None
        if (count := self._settings.retention.windows) and reading != 0:
            with _noted(faults):
                if mark := last.details.get("bookmark"):  # of an outside trainer, which has no plan
                    trim_taken(self._stream, Bookmark.parse(mark))
                else:
                    self._sweep_log(count, audited, reading)
        for fault in faults:
            if fault not in self._faults:
                _log.warning("Retention failed, and the audits go on: %s", fault)
        self._faults = faults

    def _sweep_snapshots(
        self, count: int, audited: int, references: int | None, wanted: Iterable[int]
    ) -> None:
        kept = kept_snapshots_of(self._history, [*wanted, *self._tested(audited)])
        # The prior model of the next window is the audited snapshot or a later one.
        self._stores[LEARNER].discard(audited - count, kept)
        if references is not None:
            self._stores[REFERENCES].discard(min(audited, references) - count, kept)
        # Last, so that no snapshot outlasts its audit.
        if newest := self._settings.retention.audits:
            sweep_audits(self._settings.folder, self._history, newest, kept, audited - count)

    def _sweep_log(self, count: int, audited: int, references: int | None) -> None:
        model_set, number = LEARNER, audited
        if references is not None and references < audited:
            model_set, number = REFERENCES, references
        stream, slowest = self._stream, self._stores[model_set].manifest(number)
        if (window := slowest.window - count) <= self._trimmed:
            return
        try:
            cursor = planned_window(stream, window).after
        except RunError:  # It went under a lower limit. The audit would have met any other fault.
            return
        # The cursor stays on a message that the next window has a part of.
        stream.log.trim(stream.topic(RECORDS), cursor.position)
        # Without its records a window is never trained again. Note n lies at offset n - 1 or later.
        partitions = LEARNER.partition, REFERENCES.partition
        stream.log.trim(stream.topic(SNAPSHOTS), dict.fromkeys(partitions, slowest.end_of(window)))
        stream.log.trim(stream.topic(WINDOWS), {0: window - 1})
        self._trimmed = window

    def _tested(self, number: int) -> list[int]:
        """The earlier snapshots that the next test of the DP promise may score canaries with."""
        if not self._settings.dp.canaries:
            return []
        audited = self._stores[LEARNER].manifest(number)
        return [audited.end_of(window) for window in canary_windows(self._settings, audited)[:-1]]


@contextmanager
def _noted(faults: list[str]) -> Iterator[None]:
    """Audits matter more than disk space, and the next sweep tries again."""
    try:
        yield
    except RunError as error:
        faults.append(str(error))
