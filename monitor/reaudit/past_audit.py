"""What a stored audit says of its own model and records, so that both can be found again."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ...streams.errors import RunError
from ..leakage.labels import cohort_name
from ..readings import ALL, RECENT, Findings

DELETED = "the audit was deleted, as retention.audits asks"


class OutOfReach(RunError):
    """What a snapshot's audit rested on is gone. The message is a clause that says what."""


@dataclass(frozen=True)
class PastAudit:
    snapshot: int
    window: int
    checksum: str
    """Of the weights."""
    units: dict[str, int]
    """How many it had in each cohort, oldest first, and in `RECENT`."""
    bookmark: dict[str, Any] | None
    """How far an outside trainer had read."""
    caveat: str | None

    @staticmethod
    def of(audit: Findings) -> "PastAudit":
        units, details = Counter[str](), audit.details
        for reading in audit.select("audit_records"):
            if (label := reading.labels["cohort"]) != ALL:
                units[cohort_name(label)] += int(reading.value)
        known = details["window"], details["checksum"], dict(units)
        return PastAudit(
            int(audit.snapshot), *known, details.get("bookmark"), details.get("left_out")
        )

    @property
    def cohorts(self) -> tuple[str, ...]:
        return tuple(name for name in self.units if name != RECENT)


def cause_of(error: Exception) -> str:
    """Without its remedy, which is meant for a process that cannot go on."""
    return str(error).partition(". ")[0].removesuffix(".")
