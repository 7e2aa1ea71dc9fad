"""The curves and histograms that the report draws for one audit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...streams.batch import Array
from .membership import Leakage

_BINS = 30
_SMALLEST_LOSS = 1e-6
_LARGEST_LOSS = 1e12


def most_telling(leakage: Leakage) -> str | None:
    """The cohort whose AUC has the highest lower bound, so that a small one cannot win by luck."""

    def evidence(cohort: str) -> tuple[bool, float]:
        auc = leakage.aucs[cohort]
        return auc.bounded, auc.bounds()[0] if auc.bounded else auc.value

    distinct = (cohort for cohort in leakage.rocs if cohort not in leakage.aliases)
    return max(distinct, key=evidence, default=None)


def roc_curves(cohort: str, leakages: Mapping[str, Leakage]) -> dict[str, Any]:
    curves = {}
    for attack, leakage in leakages.items():
        if cohort in leakage.rocs:
            fpr, tpr = leakage.rocs[cohort].curve()
            curves[attack] = {"fpr": _rounded(fpr), "tpr": _rounded(tpr)}
    return {"cohort": cohort, "curves": curves}


def loss_histograms(cohort: str, members: Array, holdouts: Array) -> dict[str, Any] | None:
    """Losses beyond the edges, infinite ones among them, count in the outermost bins."""
    losses = np.concatenate([members, holdouts])
    finite = losses[np.abs(losses) < _LARGEST_LOSS]
    if not len(finite):
        return None
    low, high = finite.min(), finite.max()
    if low < 0:
        scale, edges = "linear", np.linspace(low, max(high, low + 1), _BINS + 1)
    else:
        low = max(low, _SMALLEST_LOSS)
        scale, edges = "log", np.geomspace(low, max(high, 2 * low), _BINS + 1)
    counts = {
        role: np.bincount(np.searchsorted(edges[1:-1], side, "right"), minlength=_BINS).tolist()
        for role, side in (("member", members), ("holdout", holdouts))
    }
    return {"cohort": cohort, "scale": scale, "edges": _rounded(edges), **counts}


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]
