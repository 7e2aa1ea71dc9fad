"""What the monitor does about a damaged snapshot: wait until it is mended, or pass it over."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ...learners.snapshots.model_sets import LEARNER, ModelSet
from ...learners.snapshots.store import Damaged
from ..readings import Findings
from .announcements import Announcements

T = TypeVar("T")
_log = logging.getLogger(__name__)
_PAUSE = 1.0


class Postponed(Exception):
    """The audit can be made once a process that has ended is started again."""


class DamagedSnapshots:
    """A model set that restarts trains again all that follows its newest sound snapshot.

    Where that gives the same weights, those snapshots are `mendable`, and worth waiting for.
    """

    def __init__(
        self, run: Path, feed: Announcements, patience: float | None, *, mendable: bool
    ) -> None:
        self._run, self._feed, self._patience, self._mendable = run, feed, patience, mendable
        self._unreported: list[str] = []

    def load(self, model_set: ModelSet, load: Callable[[], T], loss: str) -> T | None:
        """What `load` gives, or None if it meets damage that will stay. `loss` says the cost."""
        began, fault, awaited = self._feed.waited, None, False
        while True:
            # Asked before loading, or a snapshot that is mended in between would be passed over.
            stays = fault is not None and not self._may_be_mended(model_set, began)
            ended = self._feed.of(model_set).ended
            try:
                return load()
            except Damaged as error:
                first, fault = fault is None, error
            if stays:
                self.note(loss, fault)
                return None
            if first:
                continue
            command = "privdrift learn" + ("" if model_set == LEARNER else " --references")
            if not awaited:
                _log.warning("An audit waits for `%s` to mend it, as %s", command, fault)
            if ended:
                raise Postponed
            awaited = True
            self._feed.pause(_PAUSE)
            self._feed.refresh()

    def note(self, loss: str, fault: Damaged) -> None:
        """Say it now, since no audit may follow, and with the next audit."""
        self._unreported.append(f"{loss}, as {fault}")
        _log.warning("%s", self._unreported[-1])

    def report(self, findings: Findings) -> None:
        findings.warnings += self._unreported
        self._unreported = []

    def _may_be_mended(self, model_set: ModelSet, began: float) -> bool:
        patience = None if model_set == LEARNER else self._patience
        if not self._mendable or (patience is not None and self._feed.waited - began > patience):
            return False
        return not model_set.store(self._run).is_sound(self._feed.of(model_set).number)
