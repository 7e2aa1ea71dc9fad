"""The audited snapshots that a user may come back for, however old they are."""

from collections.abc import Mapping
from typing import Any

from ..readings import INTERIM, Findings
from .standing import PASSED, gravity

STABILITY_PROBES = ("attribute:", "rank:", "randomised:")
"""How the names of the probes begin that need not run at every audit."""


class KeptSnapshots:
    """Stored with every audit, so retention can be turned on late and can delete audits."""

    def __init__(self, state: Mapping[str, Any] | None = None) -> None:
        state = state or {"named": {}, "peaks": [], "probed": None}
        self._named: dict[str, str] = dict(state["named"])
        self._peaks: dict[tuple[str, str], tuple[float, str]] = {
            (cohort, attack): (auc, snapshot) for cohort, attack, auc, snapshot in state["peaks"]
        }
        self.probed: int | None = state["probed"]
        """The last audit with the probes of stable features. Its snapshot is of no interest."""

    def add(self, findings: Findings) -> None:
        """Take in the next audit. One whose statistics failed changes none of them."""
        if INTERIM in findings.details:  # its sample's noise would pass for peaks
            return
        if baseline := findings.details.get("baseline"):
            self._named["baseline"] = baseline["snapshot"]
        if gravity(findings) == PASSED:
            self.fall_back_to(findings.snapshot)
        if active := {reading.labels["cohort"] for reading in findings.select("audit_records")}:
            self._peaks = {key: peak for key, peak in self._peaks.items() if key[0] in active}
        for reading in findings.select("mia_auc"):
            key = reading.labels["cohort"], reading.labels["attack"]
            if key not in self._peaks or reading.value > self._peaks[key][0]:
                self._peaks[key] = reading.value, findings.snapshot
        probes = (reading.labels["probe"] for reading in findings.select("probe_success"))
        if any(name.startswith(STABILITY_PROBES) for name in probes):
            self.probed = int(findings.snapshot)

    def fall_back_to(self, snapshot: str) -> None:
        """It is the newest that `privdrift check` passes."""
        self._named["fallback"] = snapshot

    def numbers(self) -> set[int]:
        peaks = (snapshot for _, snapshot in self._peaks.values())
        return {int(snapshot) for snapshot in (*self._named.values(), *peaks)}

    def state(self) -> dict[str, Any]:
        peaks = [[*key, *peak] for key, peak in self._peaks.items()]
        return {"named": self._named, "peaks": peaks, "probed": self.probed}
