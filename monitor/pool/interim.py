"""Which audits may look at only a sample of the older cohorts, and what such an audit may say."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..leakage.sample import Sample
from ..readings import Findings

NOT_DUE = "with monitor.interim_pool, it is measured at a window's end"
_SAMPLED = "Of the older cohorts it saw only a sample, as monitor.interim_pool allows."
_UNSETTLED = "The last whole audit gave no pass, so the next pass can come at the window's end."


class Interim:
    """`state` is what `state()` gave before a restart."""

    def __init__(self, units: int | None, state: Mapping[str, Any] | None) -> None:
        state = state or {}
        self._units = units
        self._ended: int = state.get("ended", 0)
        """The last window after whose end there was a whole audit."""
        self._passed: bool = state.get("passed", False)
        """Whether the last whole audit did."""

    def units(self, window: int, *, end_of_window: bool, last: bool) -> int | None:
        """Of each older cohort, or None if the audit is due in whole.

        `monitor.every` may step over a window's end, and the next audit then takes its place.
        """
        return None if end_of_window or last or self._ended < window - 1 else self._units

    def qualified(self, sample: Sample) -> Sample:
        """A sample may lack the very records that kept the whole from a pass."""
        doubts = sample.doubts if self._passed else (*sample.doubts, _UNSETTLED)
        return replace(sample, doubts=doubts, caveats=(*sample.caveats, _SAMPLED), thinned=True)

    def note_whole(self, findings: Findings, window: int, *, end_of_window: bool) -> None:
        self._ended = window if end_of_window else window - 1
        self._passed = findings.verdict is not None and findings.verdict.status == "within budget"

    def state(self) -> dict[str, Any]:
        return {"ended": self._ended, "passed": self._passed}
