"""Logs what an audit found that the one before it did not."""

import logging

from ..readings import Findings
from .sentences import undated

_log = logging.getLogger("privdrift.monitor")


def log_news(findings: Findings, before: Findings | None) -> None:
    old = {(alert.kind, alert.cohort, alert.since) for alert in before.alerts} if before else ()
    for alert in findings.alerts:
        if (alert.kind, alert.cohort, alert.since) not in old:
            _log.warning(
                "Alert %s at snapshot %s: %s", alert.kind, findings.snapshot, undated(alert)
            )
    for warning in findings.warnings:
        if not before or warning not in before.warnings:
            _log.warning("Snapshot %s: %s", findings.snapshot, warning)
