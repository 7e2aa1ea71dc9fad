"""The exit status by which `check` and `--fail-on-alert` gate a release."""

from ...monitor.history.standing import ALERTED, PASSED, UNSURE, gravity
from ...monitor.readings import Findings

PRIVACY_ALERT = 3
INCONCLUSIVE = 4
STATUS_OF_GRAVITY = {PASSED: 0, UNSURE: INCONCLUSIVE, ALERTED: PRIVACY_ALERT}


def exit_status(findings: Findings) -> int:
    """0 only with evidence: the verdict is "within budget" and no privacy alert is firing."""
    return STATUS_OF_GRAVITY[gravity(findings)]
