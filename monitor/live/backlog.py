"""What the monitor does when snapshots come faster than it audits them."""

import logging
from collections.abc import Sequence

from ..readings import Findings

_log = logging.getLogger(__name__)
_SKIPPED = "skipped_snapshots"
_FAR_BEHIND = 10


class Backlog:
    """Skips to the newest once more than `limit` audits wait. `last` is the newest audit.

    The count is stored with the audit that follows a skip, so a crash between them counts nothing.
    """

    def __init__(self, limit: int | None, last: Findings | None) -> None:
        self._limit, self._warned = limit, False
        counted = last and last.one(_SKIPPED)
        self._count = int(counted.value) if counted else 0
        self._unreported: list[int] = []

    def choose(self, waiting: Sequence[int]) -> int:
        """Which of the snapshots that could be audited now comes next."""
        if self._limit is not None and len(waiting) > self._limit:
            self._unreported += waiting[:-1]
            return waiting[-1]
        if len(waiting) > _FAR_BEHIND and not self._warned:
            _log.warning(
                "The monitor is %d audits behind, so alerts come late. If it does not catch up, "
                "raise monitor.every, or let it skip with retention.backlog.",
                len(waiting),
            )
        self._warned = len(waiting) > (1 if self._warned else _FAR_BEHIND)
        return waiting[0]

    def count_damaged(self) -> None:
        self._count += 1

    def report(self, findings: Findings) -> None:
        skipped, self._unreported = self._unreported, []
        self._count += len(skipped)
        findings.add(_SKIPPED, {}, self._count)
        if skipped:
            which = f"{len(skipped):,} audits, of snapshots {skipped[0]} to {skipped[-1]}"
            findings.warnings.append(
                "The monitor was behind, and as retention.backlog allows, it skipped "
                f"{which if len(skipped) > 1 else f'the audit of snapshot {skipped[0]}'}. Release "
                "only audited snapshots."
            )
