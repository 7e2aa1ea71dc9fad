"""The readings on records and labels that wait for each other."""

from ..streams.errors import Outage, RunError
from ..streams.ingest.waiting import SIDES, WAITS, WaitCounts
from ..streams.run.run import Run
from ..streams.transport import wire
from ..streams.transport.stream import RECORDS, Stream
from ..streams.transport.windows import planned_window
from .readings import Findings

_BY_SIDE = {"join_waiting": "waiting", "join_oldest_seconds": "seconds", "join_expired": "expired"}


def report_waits(findings: Findings, waits: WaitCounts | None) -> None:
    if waits is None:
        return
    for metric, count in _BY_SIDE.items():
        for side in SIDES:
            findings.add(metric, {"side": side}, waits[f"{count}_{side}"])
    findings.add("joined_labels", {}, waits["joined"])
    findings.add("second_labels", {}, waits["second"])


def waits_after(run: Run, stream: Stream, window: int) -> WaitCounts | None:
    """As the ingest sent them with a window's last records. It may be on another host."""
    if not run.folder.config.get("labels", {}).get("topic"):
        return None
    lasts = []
    for span in planned_window(stream, window).spans:
        place = RECORDS, span.partition, span.stop - 1
        try:
            lasts.append(wire.decode(next(stream.follow(*place)).value, stream.place(*place)))
        except Outage:
            raise
        except RunError:  # The pool has taken the window in, so it may have expired since.
            return None
    return max(lasts, key=lambda message: message.sequence).fields.get(WAITS)
