"""The three kinds of privacy alert, as tests of one value against one line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from ...attacks.delong import Auc, Difference
from ...attacks.roc import Roc
from ...attacks.tpr import exposure_p_value
from ..leakage.membership import Leakage
from .baseline import Change
from .settings import AlertSettings

BUDGET, EXPOSURE, RISE = "mia_budget", "mia_exposure", "mia_rise"

EXPOSURE_FPR = 0.01


@dataclass(frozen=True)
class Check:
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
    leakage: Leakage,
    classes: Mapping[str, Auc],
    changes: Mapping[str, Change],
) -> dict[str, dict[str, Check]]:
    """Everything that has enough units to be tested, by kind and then by cohort label."""
    return {
        BUDGET: {
            label: Check(auc.value, partial(_above, auc, settings.budget))
            for label, auc in {**leakage.aucs, **classes}.items()
            if auc.bounded
        },
        EXPOSURE: {
            label: Check(rate, partial(_exposed, roc, settings.exposure))
            for label, roc in leakage.rocs.items()
            if leakage.aucs[label].bounded and (rate := roc.rate(EXPOSURE_FPR)) is not None
        },
        RISE: {
            label: Check(change.difference.value, partial(_above, change.difference, settings.rise))
            for label, change in changes.items()
            if change.difference.bounded
        },
    }


def _above(measured: Auc | Difference, line: float, alpha: float) -> bool:
    return measured.alert_bounds(tail(alpha))[0] > line


def _exposed(roc: Roc, line: float, alpha: float) -> bool:
    sizes = len(roc.members), len(roc.nonmembers)
    return exposure_p_value(roc.found, *sizes, EXPOSURE_FPR, line) < alpha
