"""Each cohort's highest AUC so far. Whoever kept that snapshot can still reach it."""

from collections.abc import Collection, Mapping
from typing import Any

from ..readings import Findings
from .membership import Leakage

REMEMBERED = 64
"""Cohorts whose peaks are kept after they leave the audit, in case they return."""


class Peaks:
    def __init__(self, state: list[Any] | None = None) -> None:
        # Cohort, then attack, then the value and its lower bound; least recently audited first.
        self._peaks: dict[str, dict[str, tuple[float, float | None]]] = {
            cohort: {attack: (value, low) for attack, (value, low) in sorted(attacks.items())}
            for cohort, attacks in state or ()
        }

    def update(
        self,
        findings: Findings,
        cohorts: Collection[str],
        leakages: Mapping[str, Leakage],
        tail: float,
    ) -> None:
        """A maximum is biased upward, so its `low` comes from bounds whose errors add up."""
        for cohort in cohorts:
            peaks = self._peaks[cohort] = self._peaks.pop(cohort, {})
            for attack, leakage in leakages.items():
                if (auc := leakage.aucs.get(cohort)) is not None:
                    value, low = peaks.get(attack, (auc.value, None))
                    if auc.bounded:
                        low = max(auc.alert_bounds(tail)[0], low or 0.0)
                    peaks[attack] = max(value, auc.value), low
            for attack, (value, low) in sorted(peaks.items()):
                findings.add("mia_auc_peak", {"attack": attack, "cohort": cohort}, value, low)
        for cohort in list(self._peaks)[: -(len(cohorts) + REMEMBERED)]:
            del self._peaks[cohort]

    def state(self) -> list[Any]:
        return [
            [cohort, {attack: list(peak) for attack, peak in attacks.items()}]
            for cohort, attacks in self._peaks.items()
        ]
