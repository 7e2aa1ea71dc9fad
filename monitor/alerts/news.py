"""Logs what an audit found that the one before it did not."""

import logging

from ..readings import Findings
from .sentences import subject
from .stories import Story, counted, stories

_log = logging.getLogger("privdrift.monitor")


def log_news(findings: Findings, before: Findings | None) -> None:
    old = {(alert.kind, alert.cohort, alert.since) for alert in before.alerts} if before else ()
    for story in stories(findings.alerts):
        lead = story.lead
        new = [
            alert for alert in story.alerts if (alert.kind, alert.cohort, alert.since) not in old
        ]
        if lead in new:
            told = Story(lead, tuple(new[1:]))
            _log.warning("Alert %s at snapshot %s: %s", lead.kind, findings.snapshot, told)
        elif new:
            _log.warning(
                "Snapshot %s: the alert on %s is joined by %s.",
                *(findings.snapshot, subject(lead.cohort), counted(new)),
            )
    for warning in findings.warnings:
        if not before or warning not in before.warnings:
            _log.warning("Snapshot %s: %s", findings.snapshot, warning)
