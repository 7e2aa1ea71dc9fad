"""What an attacker learns who asks the model before and after some records arrived.

Each audit adds its newest records, scored under both models. Few may have come, so they are pooled
with those of the audits before, each under its own pair of models.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...attacks.evidence import Evidence
from ...attacks.scores import ATTACKS
from ...streams.batch import Array
from ...streams.formats import Format
from ..packing import pack, unpack
from ..readings import Findings
from .comparisons import Comparisons, UnitKeys
from .labels import RELEASES
from .membership import Leakage, add_estimate
from .sample import Sample

FORMAT = Format()
RELEASE_ATTACKS = ("snapshot_difference", "snapshot_ratio")
ENOUGH = 1000
"""Units that the pool reaches back for, which bound an AUC to about ±0.035."""
UNMEASURED = "it needs new records, and the model as it was before them"


class Releases:
    def __init__(self, state: Mapping[str, Any] | None) -> None:
        state = FORMAT.read(state, "the stored scores of new records")
        stored = state.get("arrivals")
        self.missed: bool = state.get("missed", False)
        """Whether the newest records came without the model from before them."""
        self._arrivals = unpack(stored) if stored else np.empty((0, 3 + len(RELEASE_ATTACKS)))
        """A row a unit and window, oldest first: the window, a key, the coin and the scores."""

    def add(self, window: int, evidence: Evidence, member: Array, keys: Array, new: Array) -> None:
        """`new` marks the rows of `window`. A later audit of the same window takes its place."""
        assert evidence.prior is not None
        rows = np.flatnonzero(new & ~np.isnan(evidence.prior))
        self.missed = not len(rows) if new.any() else self.missed
        if not len(rows):
            return
        units, first, unit = np.unique(keys[rows] >> 32, return_index=True, return_inverse=True)
        scores = (ATTACKS[name].score(evidence)[rows].clip(-1e30, 1e30) for name in RELEASE_ATTACKS)
        means = (np.bincount(unit, each) / np.bincount(unit) for each in scores)
        latest = np.column_stack([np.full(len(units), window), units, member[rows][first], *means])
        pooled = np.vstack([self._arrivals[self._arrivals[:, 0] != window], latest])
        self._arrivals = pooled[pooled[:, 0] >= pooled[-min(ENOUGH, len(pooled)), 0]]

    def report(self, findings: Findings) -> dict[str, Leakage]:
        """By attack, with `RELEASES` as the only label. Empty until both sides have a unit."""
        _, keys, member, *columns = self._arrivals.T
        units, leakages = keys.astype(np.int64).astype(str), {}
        comparisons = Comparisons(Sample(member > 0, units, {}), UnitKeys())
        for attack, scores in zip(RELEASE_ATTACKS, columns, strict=True):
            if (roc := comparisons.roc(scores, np.arange(len(units)), keyed=False)) is None:
                findings.skip("mia_release_auc", {"attack": attack}, UNMEASURED)
                continue
            leakages[attack] = Leakage({RELEASES: (auc := roc.auc())}, {RELEASES: roc})
            add_estimate(findings, "mia_release_auc", {"attack": attack}, auc.estimate())
            if tpr := roc.tpr(0.01):
                add_estimate(findings, "mia_release_tpr", {"attack": attack}, tpr)
        return leakages

    def state(self) -> dict[str, Any]:
        return FORMAT.write({"arrivals": pack(self._arrivals), "missed": self.missed})
