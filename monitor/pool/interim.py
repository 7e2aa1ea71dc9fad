"""Which audits may look at only a sample of the older cohorts, and what such an audit may say."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..leakage.sample import Sample
from ..readings import ALL, INTERIM, Findings

NOT_DUE = "with monitor.interim_pool, it is measured at a window's end"
_SAMPLED = (
    "With monitor.interim_pool, this audit saw only a sample of the older cohorts. It can raise an "
    "alert, but a pass comes only at the window's end."
)


class Interim:
    """`state` is what `state()` gave before a restart."""

    def __init__(self, units: int | None, state: Mapping[str, Any] | None) -> None:
        self._units = units
        self._ended: int = (state or {}).get("ended", 0)
        """The last window after whose end there was a whole audit."""

    def advance(self, window: int, *, end_of_window: bool, last: bool) -> int | None:
        """Go on to an audit. It gets so many units of each older cohort, or all if None.

        `monitor.every` may step over a window's end, and the next audit then takes its place.
        """
        if not (end_of_window or last or self._ended < window - 1):
            return self._units
        self._ended = window if end_of_window else window - 1
        return None

    def state(self) -> dict[str, Any]:
        return {"ended": self._ended}


def as_interim(sample: Sample) -> Sample:
    """A sample may lack the very records that leak."""
    return replace(sample, doubts=(_SAMPLED, *sample.doubts), thinned=True)


def mark_interim(findings: Findings) -> None:
    """`all` is then mostly the newest cohort, so it would jump at each window's end."""
    findings.details[INTERIM] = True
    findings.readings = [
        reading
        for reading in findings.readings
        if reading.labels.get("cohort") != ALL or reading.metric in ("audit_records", "alert")
    ]
    for metric in ("forgetting", "accuracy_auc_correlation", "mia_auc_peak"):
        findings.skip(metric, {}, NOT_DUE)
