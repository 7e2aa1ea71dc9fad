"""Readings of how far each cohort is from the baseline, and how far it would have to be."""

import math
from collections.abc import Mapping

from ...attacks.delong import Difference
from ..leakage.membership import add_estimate
from ..readings import Findings
from .baseline import Change
from .checks import tail

_MISSED = 0.2


def report_changes(
    findings: Findings, attack: str, changes: Mapping[str, Change], *, is_baseline: bool
) -> None:
    for cohort, change in changes.items():
        labels, difference = {"attack": attack, "cohort": cohort}, change.difference
        findings.add("baseline_auc", labels, difference.before.value)
        if is_baseline and math.isclose(difference.after.value, difference.before.value):
            findings.add("privacy_drift", labels, 0)
        else:
            add_estimate(findings, "privacy_drift", labels, difference.estimate())


def report_detectable(
    findings: Findings, attack: str, changes: Mapping[str, Change], least: float, alpha: float
) -> None:
    """Leave out pairing: a model that starts to memorise no longer ranks units as it did."""
    for cohort, change in changes.items():
        labels = {"attack": attack, "cohort": cohort}
        unpaired = Difference(change.difference.after, change.difference.before)
        if unpaired.bounded:
            to_prove = unpaired.value - unpaired.alert_bounds(tail(alpha))[0]
            for_luck = unpaired.value - unpaired.bounds(_MISSED)[0]
            findings.add("detectable_rise", labels, least + to_prove + for_luck)
        else:
            findings.skip("detectable_rise", labels, "not enough data for a bound on the AUC")
