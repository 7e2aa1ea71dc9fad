"""A history of any length, read once into what the page needs."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

from ...monitor.readings import Alert, Findings
from .audit import DRIFT_KINDS, Audit
from .cohorts import Cohorts
from .timeline import Timeline

_MOST_ENDED = 40
_MOST_WARNINGS = 12


@dataclass(frozen=True)
class Ended:
    alert: Alert
    snapshot: str
    """The first at which it no longer fired."""
    caveat: str | None
    """Why, if nobody saw the leakage fall."""


class Digest:
    def __init__(self, history: Iterable[Findings]) -> None:
        self.timeline, self.cohorts = Timeline(), Cohorts()
        self.last: Audit | None = None
        self.latest: dict[str | None, Findings] = {}
        """The newest audit with each status."""
        self.statuses: Counter[str | None] = Counter()
        self.ended: deque[Ended] = deque(maxlen=_MOST_ENDED)
        self.ended_count = 0
        self._baseline: object = None
        self._firing: dict[tuple[str, str, str], Alert] = {}
        self.lapsed: dict[str, str] = {}
        """The latest warnings that no longer stand, each with the last snapshot that had it."""
        for findings in history:
            self._add(Audit(findings))

    def _add(self, audit: Audit) -> None:
        findings = audit.findings
        before = self._firing
        # An audit whose probe failed lists none of that probe's alerts, but has ended none either.
        now = {key: alert for key, alert in before.items() if _probe_failed(audit, alert)}
        now |= {(alert.kind, alert.cohort, alert.since): alert for alert in findings.alerts}
        self._firing = now
        raised = any(kind not in DRIFT_KINDS for kind, _, _ in now.keys() - before.keys())
        self.cohorts.add(audit, self.timeline.audits)
        self.timeline.add(audit, raised=raised)
        self.latest[audit.status] = findings
        self.statuses[audit.status] += 1
        if ended := [alert for key, alert in before.items() if key not in now]:
            audited = audit.aucs.keys() | audit.classes().keys()
            for alert in ended:
                self.ended.append(
                    Ended(alert, findings.snapshot, self._caveat(alert, findings, audited))
                )
            self.ended_count += len(ended)
        if self.last is not None:
            self._retire_warnings(self.last.findings, set(findings.warnings))
        self.last = audit
        self._baseline = findings.details.get("baseline", self._baseline)

    def _caveat(self, alert: Alert, findings: Findings, audited: set[str]) -> str | None:
        if alert.kind not in DRIFT_KINDS and alert.cohort not in audited:
            return "it is no longer audited"
        pinned = findings.details.get("baseline")
        if alert.kind == "mia_rise" and pinned != self._baseline:
            return "a new baseline was accepted"
        return None

    def _retire_warnings(self, before: Findings, standing: set[str]) -> None:
        known = self.lapsed | dict.fromkeys(before.warnings, before.snapshot)
        lapsed = [pair for pair in known.items() if pair[0] not in standing]
        self.lapsed = dict(lapsed[-_MOST_WARNINGS:])


def _probe_failed(audit: Audit, alert: Alert) -> bool:
    probe = "drift" if alert.kind in DRIFT_KINDS else "statistics"
    success = audit.one("probe_success", probe=probe)
    return success is not None and not success.value
