"""The exit status by which `check` and `--fail-on-alert` gate a release."""

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.readings import Findings

PRIVACY_ALERT = 3
INCONCLUSIVE = 4


def exit_status(findings: Findings) -> int:
    """0 only with evidence: the verdict is "within budget" and no privacy alert is firing."""
    if any(alert.kind in PRIVACY_KINDS for alert in findings.alerts):
        return PRIVACY_ALERT
    return 0 if findings.verdict and findings.verdict.status == "within budget" else INCONCLUSIVE
