"""Accuracy, or another task's error, on records that the model had not yet trained on."""

from typing import Any

import numpy as np

from ...streams.batch import Array
from ..packing import pack, unpack
from ..readings import Findings
from .episode import BLOCK

_FEWEST = 30


def metrics_of(*, of_classes: bool) -> tuple[str, ...]:
    accuracies = "prequential_accuracy", "prequential_balanced_accuracy"
    return accuracies if of_classes else ("prequential_error",)


class Prequential:
    """Scores the last window, with earlier records added if it has less than a block."""

    def __init__(self, state: dict[str, Any] | None) -> None:
        self._pairs = unpack(state["pairs"]) if state else np.empty((0, 2))

    def state(self) -> dict[str, Any]:
        return {"pairs": pack(self._pairs)}

    def observe(self, strata: Array, errors: Array) -> None:
        pairs = np.stack([strata, 1.0 - errors], axis=1, dtype=np.float64)
        self._pairs = np.concatenate([self._pairs, pairs])[-max(BLOCK, len(pairs)) :]

    def report(self, findings: Findings, *, of_classes: bool) -> None:
        labels, right = self._pairs.T
        if len(labels) < _FEWEST:
            reason = (
                f"not enough data: needs {_FEWEST} records that an earlier model predicted, and "
                f"has {len(labels)}"
            )
            for metric in metrics_of(of_classes=of_classes):
                findings.skip(metric, {}, reason)
            return
        if not of_classes:
            findings.add("prequential_error", {}, 1 - right.mean())
            return
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        recalls = np.bincount(classes, weights=right) / sizes
        findings.add("prequential_accuracy", {}, right.mean())
        findings.add("prequential_balanced_accuracy", {}, recalls.mean())
