"""Concept drift: river's detectors on the errors of a model that has not seen the records."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ...attacks.spending import alpha_spent
from ...streams.batch import Array
from ..packing import pack, unpack
from .episode import BLOCK, SETTLE, Episode
from .rise import find_rises
from .settings import DriftSettings
from .spells import Spells
from .variation import PIECES, Variation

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

    An error is any number from 0 to 1.

    River cannot export a detector. Here each has always seen exactly the errors in the log: when
    the log is cut they start again and replay it, and so does a restart.
    """

    def __init__(self, settings: DriftSettings, state: dict[str, Any] | None) -> None:
        state = state or {}
        self._settings = settings
        self.episode = Episode(state.get("episode"))
        self._tests: int = state.get("tests", 0)
        self._untested: int = state.get("untested", 0)
        self._dropped: int = state.get("dropped", 0)
        self._quiet: int | None = state.get("quiet")
        """Records since the last detection; None once the stream has settled."""
        self._variation = Variation(state.get("variation"))
        self._latest: list[list[float]] = state.get("latest", [])
        """The moments of the last two blocks."""
        self._spells = Spells(state.get("spells"))
        self._replay(unpack(state["errors"]) if state else np.empty(0))

    def state(self) -> dict[str, Any]:
        return {
            "episode": self.episode.state(),
            "tests": self._tests,
            "untested": self._untested,
            "dropped": self._dropped,
            "quiet": self._quiet,
            "variation": self._variation.state(),
            "latest": self._latest,
            "spells": self._spells.state(),
            "errors": pack(self._errors),
        }

    def observe(self, errors: Array) -> None:
        self._feed(errors)
        self._untested += len(errors)
        if self._untested < BLOCK:
            return
        block, self._untested = self._errors[-self._untested :].astype(float), 0
        factor, size = self._design_effect(block), len(block)
        if len(self._errors) < 2 * BLOCK:
            return
        # Three standard errors of the difference between two such blocks.
        margin = max(
            self._settings.least_error_rise, 3 * math.sqrt(2 * factor * block.var() / size)
        )
        if self._spells.excuses(float(block.mean()), size, margin) and self._quiet is None:
            self._replay(self._errors[:-size])
            self._rest(size)
        elif not self._detect(size, factor):
            self._rest(size)
        self._trim()

    def _design_effect(self, block: Array) -> float:
        pieces = [_moments(piece) for piece in np.array_split(block, PIECES)]
        inside = [[_scatter(pair, (-1, 1))] * 2 for pair in pairwise(pieces)]
        blocks, steps = [*self._latest, _moments(block)], None
        if len(blocks) > 1:
            # A model that gets steadily better is not noisy, which second differences show.
            first = _scatter(blocks[-2:], (-1, 1))
            steps = np.array([first, _scatter(blocks, (1, -2, 1)) if len(blocks) > 2 else first])
        self._latest = blocks[-2:]
        return float(self._variation.observe(np.array(inside), steps).min())

    def _detect(self, block: int, factor: float) -> bool:
        self._tests += 1
        # The first stretch was picked as the best of those dropped, which the level pays for.
        level = alpha_spent(self._settings.alpha, self._tests) / (1 + self._dropped)
        starts = (len(self._errors) - block, _STRETCH)
        least, alpha = self._settings.least_error_rise, self._settings.alpha
        rises = find_rises(self._errors, starts, level, least)
        if rises and factor > 1:
            # Clusters leave too few independent errors to share one budget over a whole run,
            # so this second test spends one on every two stretches.
            sure = find_rises(self._errors, starts, alpha, least, factor, span=2 * _STRETCH)
            rises = [rise for rise in rises if any(rise.start == each.start for each in sure)]
        signalled = [rise for rise in rises if rise.start <= max(self._signals.values())]
        if not signalled:
            return False
        rise = min(signalled, key=lambda rise: (rise.p_value, rise.before - rise.after))
        values = {name: float(at >= rise.start) for name, at in self._signals.items()}
        message = (
            f"The error rate on records that the model had not yet trained on rose from "
            f"{rise.before:.0%} to {rise.after:.0%}."
        )
        self.episode.update(block, self._joined(values), {"": message})
        self._spells.announce(rise.before, rise.after, len(self._errors) - rise.start)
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
        zeros = dict.fromkeys(self._signals, 0.0)
        self.episode.update(block, self._joined(zeros), {})
        if not self.episode.firing:
            self.episode.values = zeros

    def _trim(self) -> None:
        """Bound the log. The best old stretch stays at its head, so that slow creep adds up."""
        errors = self._errors
        while len(errors) >= 4 * _STRETCH:
            best = min(errors[:_STRETCH], errors[_STRETCH : 2 * _STRETCH], key=np.mean)
            errors = np.concatenate([best, errors[2 * _STRETCH :]])
            self._dropped += 1
        if errors is not self._errors:
            self._replay(errors)

    def _replay(self, errors: Array) -> None:
        self._detectors = new_detectors()
        self._signals = dict.fromkeys(self._detectors, -1)
        """Where in the log each detector last signalled."""
        self._errors = np.empty(0, np.float32)
        self._feed(errors)

    def _feed(self, errors: Array) -> None:
        start = len(self._errors)
        self._errors = np.concatenate([self._errors, errors], dtype=np.float32)
        values = self._errors[start:].tolist()
        # DDM takes only 0 and 1, so it gets a 1 whenever the errors add up to another whole one.
        wholes = np.floor(np.cumsum(self._errors, dtype=float))
        bits = np.diff(wholes, prepend=0)[start:].astype(int).tolist()
        for name, detector in self._detectors.items():
            for position, error in enumerate(bits if name == "ddm" else values, start):
                detector.update(error)
                if detector.drift_detected:
                    self._signals[name] = position


def _moments(errors: Array) -> list[float]:
    return [len(errors), float(errors.mean()), float((errors**2).mean())]


def _scatter(stretches: Sequence[list[float]], weights: Sequence[int]) -> float:
    """The square of a contrast between means, in units of its variance for independent errors."""
    sizes, means, squares = np.array(stretches).T
    variance = np.average(squares, weights=sizes) - np.average(means, weights=sizes) ** 2
    return float((means @ weights) ** 2 / max(variance * (np.square(weights) / sizes).sum(), 1e-12))
