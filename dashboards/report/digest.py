"""A history of any length, read once into what the page needs."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.alerts.stories import Story, stories
from ...monitor.history.deleted_summary import DeletedSummary, past_of
from ...monitor.history.kept_snapshots import STABILITY_PROBES
from ...monitor.readings import Alert, Findings
from ..kinds import ATTRIBUTE_LEAK, DP_VIOLATION, DRIFT_KINDS, MEMBERSHIP_KINDS, STABILITY_DROP
from .audit import Audit
from .cohorts import Cohorts
from .timeline import Timeline

_MOST_ENDED = 40
_MOST_WARNINGS = 12
_PROBED = (ATTRIBUTE_LEAK, STABILITY_DROP)


@dataclass(frozen=True)
class Ended:
    story: Story
    snapshot: str
    """The first at which it no longer fired."""
    caveat: str | None
    """Why, if nobody saw the measure come back."""


class Digest:
    def __init__(self, history: Iterable[Findings]) -> None:
        self.timeline, self.cohorts = Timeline(), Cohorts()
        self.last: Audit | None = None
        self.probed: Audit | None = None
        """The newest at which the probes of stable features ran. They may skip the last."""
        self.safe: Findings | None = None
        """The newest audit that `privdrift check` passes."""
        self._before = past = past_of(history)
        """What the charts and the tables leave out."""
        self.past: DeletedSummary | None = past
        """What has been deleted by now."""
        self.latest: dict[str | None, str] = {**past.latest} if past else {}
        """The newest snapshot with each status."""
        self.statuses: Counter[str | None] = Counter({**past.statuses} if past else {})
        self.bygone: list[Alert] = []
        """Alerts that began and ended in deleted audits, oldest first."""
        self.ended: deque[Ended] = deque(maxlen=_MOST_ENDED)
        self.ended_count = 0
        self._baseline: Any = None
        self._firing: dict[tuple[str, str, str], Alert] = {}
        self.lapsed: dict[str, str] = {}
        """The latest warnings that no longer stand, each with the last snapshot that had it."""
        self.extend(history)

    def extend(self, history: Iterable[Findings]) -> None:
        """Take in the audits that follow the last, with none missing between."""
        self.past = past_of(history)
        for findings in history:
            if self._before and int(findings.snapshot) <= self._before.through:
                self._recall(Audit(findings))
            else:
                self._add(Audit(findings))

    @property
    def audits(self) -> int:
        """All that were made, deleted or not."""
        return self.statuses.total()

    @property
    def stories(self) -> list[Story]:
        """Of the alerts that are firing, the gravest first."""
        told = stories(self._firing.values())
        return sorted(told, key=lambda story: story.lead.kind != DP_VIOLATION)

    @property
    def firing(self) -> list[Alert]:
        return [alert for story in self.stories for alert in story.alerts]

    @property
    def alarms(self) -> list[Alert]:
        """The privacy alerts among them. The verdict's status heeds only two kinds."""
        return [alert for alert in self.firing if alert.kind in PRIVACY_KINDS]

    @property
    def safety(self) -> str:
        """What `safe` was, in no more words than this history needs."""
        plain = (self.safe and self.safe.snapshot) == self.latest.get("within budget")
        return "within budget" if plain else "within budget and without a privacy alert"

    def _recall(self, audit: Audit) -> None:
        """One kept among deleted audits. What happened before and after it is not known."""
        alarmed = any(alert.kind in PRIVACY_KINDS for alert in audit.findings.alerts)
        if audit.status == "within budget" and not alarmed:
            self.safe = audit.findings
        if audit.tried(*STABILITY_PROBES):
            self.probed = audit
        self.cohorts.recall(audit)

    def _add(self, audit: Audit) -> None:
        findings = audit.findings
        if self._before and self.last is None:
            on = set(map(_episode, findings.alerts))
            self.bygone = [alert for alert in self._before.alerts if _episode(alert) not in on]
        before = self._firing
        # An audit whose probe failed lists none of that probe's alerts, but has ended none either.
        now = {key: alert for key, alert in before.items() if _probe_failed(audit, alert)}
        now |= {_episode(alert): alert for alert in findings.alerts}
        self._firing = now
        new = now.keys() - before.keys()
        if self._before:
            new = {key for key in new if int(key[2]) > self._before.through}
        raised = any(kind in PRIVACY_KINDS for kind, _, _ in new)
        self.cohorts.add(audit, self.timeline.audits)
        self.timeline.add(audit, raised=raised)
        self.latest[audit.status] = findings.snapshot
        self.statuses[audit.status] += 1
        if audit.status == "within budget" and not self.alarms:
            self.safe = findings
        if audit.tried(*STABILITY_PROBES):
            self.probed = audit
        if ended := [alert for key, alert in before.items() if key not in now]:
            audited = audit.aucs.keys() | audit.slices.keys()
            alike: dict[str | None, list[Alert]] = {}
            for alert in ended:
                alike.setdefault(self._caveat(alert, audit, audited), []).append(alert)
            for caveat, alerts in alike.items():
                told = stories(alerts)
                self.ended += (Ended(story, findings.snapshot, caveat) for story in told)
                self.ended_count += len(told)
        if self.last is not None:
            self._retire_warnings(self.last.findings, set(findings.warnings))
        self.last = audit
        self._baseline = findings.details.get("baseline", self._baseline)

    def _caveat(self, alert: Alert, audit: Audit, audited: set[str]) -> str | None:
        kind, pinned = alert.kind, audit.findings.details.get("baseline", self._baseline)
        # The monitor pins only the audit at hand, and a user accepts only an earlier one.
        accepted = pinned != self._baseline and pinned["snapshot"] != audit.findings.snapshot
        if kind in MEMBERSHIP_KINDS and alert.cohort not in audited:
            cause = "it is no longer audited"
        elif kind in _PROBED and not audit.one("alert", kind=kind, cohort=alert.cohort):
            cause = "it is no longer measured"
        elif kind in ("mia_rise", STABILITY_DROP) and accepted:
            cause = "a new baseline was accepted"
        else:
            return None
        if kind == STABILITY_DROP:
            return f"{cause}; stability was not seen to return"
        return f"{cause}; leakage was not seen to fall"

    def _retire_warnings(self, before: Findings, standing: set[str]) -> None:
        known = self.lapsed | dict.fromkeys(before.warnings, before.snapshot)
        lapsed = [pair for pair in known.items() if pair[0] not in standing]
        self.lapsed = dict(lapsed[-_MOST_WARNINGS:])


def _episode(alert: Alert) -> tuple[str, str, str]:
    return alert.kind, alert.cohort, alert.since


def _probe_failed(audit: Audit, alert: Alert) -> bool:
    if alert.kind not in (*DRIFT_KINDS, *MEMBERSHIP_KINDS):
        return False  # the monitor lists the others whatever fails
    probe = "drift" if alert.kind in DRIFT_KINDS else "statistics"
    success = audit.one("probe_success", probe=probe)
    return success is not None and not success.value
