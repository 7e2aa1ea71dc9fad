"""The three kinds of privacy alert, as tests of one value against one line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...attacks.delong import Auc, Difference
from ...attacks.roc import Roc
from ...attacks.tpr import exposure_p_value
from ..leakage.labels import RELEASES, is_slice
from ..leakage.membership import Leakage
from .baseline import Change
from .settings import AlertSettings

BUDGET, EXPOSURE, RISE = "mia_budget", "mia_exposure", "mia_rise"

EXPOSURE_FPR = 0.01


@dataclass(frozen=True)
class Check:
    attack: str
    value: float
    proven: Callable[[float], bool]
    """Whether the truth is over the line, if that claim may be wrong with the given chance."""


def lines(settings: AlertSettings) -> dict[str, float]:
    return {BUDGET: settings.budget, EXPOSURE: settings.exposure, RISE: settings.rise}


def tail(alpha: float) -> float:
    """The error of a normal bound that may spend `alpha`: half is a margin for approximation."""
    return alpha / 2


def checks(
    settings: AlertSettings,
    leakages: Mapping[str, Leakage],
    changes: Mapping[str, Change],
    primary: str,
) -> dict[str, dict[str, list[Check]]]:
    """Everything that has enough units to be tested: by kind, by label, then by attack."""
    found: dict[str, dict[str, list[Check]]] = {BUDGET: {}, EXPOSURE: {}, RISE: {}}

    def add(kind: str, label: str, attack: str, value: float, *proof: Any) -> None:
        found[kind].setdefault(label, []).append(Check(attack, value, partial(*proof)))

    for attack, leakage in leakages.items():
        for label, auc in leakage.aucs.items():
            if not auc.bounded:
                continue
            add(BUDGET, label, attack, auc.value, _above, auc, settings.budget)
            roc = leakage.rocs.get(label) if label == RELEASES or not is_slice(label) else None
            if roc and (rate := roc.rate(EXPOSURE_FPR)) is not None:
                add(EXPOSURE, label, attack, rate, _exposed, roc, settings.exposure)
    for label, change in changes.items():
        if (rise := change.difference).bounded:
            add(RISE, label, primary, rise.value, _above, rise, settings.rise)
    return found


def _above(measured: Auc | Difference, line: float, alpha: float) -> bool:
    return measured.alert_bounds(tail(alpha))[0] > line


def _exposed(roc: Roc, line: float, alpha: float) -> bool:
    sizes = len(roc.members), len(roc.nonmembers)
    return exposure_p_value(roc.found, *sizes, EXPOSURE_FPR, line) < alpha
