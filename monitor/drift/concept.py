"""Concept drift: river's detectors on the errors of a model that has not seen the records."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...attacks.spending import alpha_spent
from ...streams.batch import Array
from ..packing import pack, unpack
from .episode import BLOCK, SETTLE, Episode
from .rise import find_rises
from .settings import DriftSettings

_STRETCH = 5000
"""The log holds up to four stretches of this length, the first being the best so far."""


def new_detectors() -> dict[str, Any]:
    from river import drift  # Takes a second to import.

    return {
        "adwin": drift.ADWIN(),
        "page_hinkley": drift.PageHinkley(mode="up", delta=0.02),
        "ddm": drift.binary.DDM(warm_start=BLOCK),
    }


class ConceptDrift:
    """Alerts on a rise in error that a detector signalled and a significance test confirms.

    River cannot export a detector. Here each has always seen exactly the errors in the log: when
    the log is cut they start again and replay it, and so does a restart.
    """

    def __init__(self, settings: DriftSettings, state: dict[str, Any] | None) -> None:
        state = state or {}
        self._settings = settings
        self.episode = Episode(**state.get("episode", {}))
        self._tests: int = state.get("tests", 0)
        self._untested: int = state.get("untested", 0)
        self._dropped: int = state.get("dropped", 0)
        self._quiet: int | None = state.get("quiet")
        """Records since the last detection; None once the stream has settled."""
        self._replay(unpack(state["errors"]) if state else np.empty(0, bool))

    def state(self) -> dict[str, Any]:
        return {
            "episode": asdict(self.episode),
            "tests": self._tests,
            "untested": self._untested,
            "dropped": self._dropped,
            "quiet": self._quiet,
            "errors": pack(self._errors),
        }

    def observe(self, errors: Array) -> None:
        self._feed(errors)
        self._untested += len(errors)
        if self._untested >= BLOCK and len(self._errors) >= 2 * BLOCK:
            block, self._untested = self._untested, 0
            if not self._detect(block):
                self._rest(block)
            self._trim()

    def _detect(self, block: int) -> bool:
        self._tests += 1
        # The first stretch was picked as the best of those dropped, which the level pays for.
        level = alpha_spent(self._settings.alpha, self._tests) / (1 + self._dropped)
        starts = (len(self._errors) - block, _STRETCH)
        rises = find_rises(self._errors, starts, level, self._settings.least_error_rise)
        signalled = [rise for rise in rises if rise.start <= max(self._signals.values())]
        if not signalled:
            return False
        rise = min(signalled, key=lambda rise: (rise.p_value, rise.before - rise.after))
        values = {name: float(at >= rise.start) for name, at in self._signals.items()}
        self.episode.detect(
            self._joined(values),
            f"The error rate on records that the model had not yet trained on rose from "
            f"{rise.before:.0%} to {rise.after:.0%}.",
        )
        self._quiet = self._dropped = 0
        self._replay(self._errors[max(rise.start, len(self._errors) - block) :])
        return True

    def _joined(self, values: dict[str, float]) -> dict[str, float]:
        """A detector's gauge stays up until the episode ends."""
        return {name: max(v, self.episode.values.get(name, 0.0)) for name, v in values.items()}

    def _rest(self, block: int) -> None:
        if self._quiet is not None:
            self._quiet += block
            if self._quiet >= SETTLE:
                # The block that showed the rise may hold records from before it.
                self._replay(self._errors[-self._quiet :])
                self._quiet = None
        settled = self._quiet is None
        zeros = dict.fromkeys(self._signals, 0.0)
        self.episode.rest(zeros if settled else self._joined(zeros), settled)

    def _trim(self) -> None:
        """Bound the log. The best old stretch stays at its head, so that slow creep adds up."""
        errors = self._errors
        while len(errors) >= 4 * _STRETCH:
            best = min(errors[:_STRETCH], errors[_STRETCH : 2 * _STRETCH], key=np.count_nonzero)
            errors = np.concatenate([best, errors[2 * _STRETCH :]])
            self._dropped += 1
        if errors is not self._errors:
            self._replay(errors)

    def _replay(self, errors: Array) -> None:
        self._detectors = new_detectors()
        self._signals = dict.fromkeys(self._detectors, -1)
        """Where in the log each detector last signalled."""
        self._errors = np.empty(0, bool)
        self._feed(errors)

    def _feed(self, errors: Array) -> None:
        bits = errors.astype(int).tolist()
        for name, detector in self._detectors.items():
            for position, bit in enumerate(bits, len(self._errors)):
                detector.update(bit)
                if detector.drift_detected:
                    self._signals[name] = position
        self._errors = np.concatenate([self._errors, errors])
