"""Finds leaks that are plain, in cohorts and slices of any size, without the alerts' strictness."""

import math
from collections.abc import Mapping
from statistics import NormalDist

from ...attacks.rank_test import can_reach, holm, rank_p_value
from ...attacks.tpr import exposure_p_value
from ..leakage.labels import is_slice
from ..leakage.membership import Leakage
from ..readings import ALL
from .checks import EXPOSURE_FPR

ALPHA = 0.05
"""The chance that one family of tests finds any, where a model leaks evenly or not at all."""
_SMALLEST = 1e-300


def plain_leaks(leakages: Mapping[str, Leakage], budget: float) -> list[tuple[str, str]]:
    """Each attack and label whose AUC is over the budget, and not by luck. Surest first."""
    tests = [
        (attack, label, auc)
        for attack, leakage in leakages.items()
        for label, auc in leakage.aucs.items()
        if label not in leakage.aliases and can_reach(auc.members, auc.nonmembers, ALPHA)
    ]
    over = [(attack, label) for attack, label, auc in tests if auc.value > budget]
    p_values = {key: _p_value(leakages[key[0]], key[1], budget) for key in over}
    # Cohorts are also tested among themselves, so that many slices cannot hide a small one.
    cohorts = {key: p for key, p in p_values.items() if not is_slice(key[1])}
    alone = holm(cohorts, sum(not is_slice(label) for _, label, _ in tests), ALPHA)
    return list(dict.fromkeys([*holm(p_values, len(tests), ALPHA), *alone]))


def exposed_slices(leakages: Mapping[str, Leakage], line: float) -> list[tuple[str, str]]:
    """Each attack and slice whose TPR at 1% FPR is over `line`, and not by luck. Surest first."""
    rocs = {
        (attack, label): roc
        for attack, leakage in leakages.items()
        for label, roc in leakage.rocs.items()
        if is_slice(label) and len(roc.nonmembers) >= 1 / EXPOSURE_FPR
    }
    p_values = {
        key: exposure_p_value(roc.found, len(roc.members), len(roc.nonmembers), EXPOSURE_FPR, line)
        for key, roc in rocs.items()
        if (roc.rate(EXPOSURE_FPR) or 0) > line
    }
    return holm(p_values, len(rocs), ALPHA)


def _p_value(leakage: Leakage, label: str, budget: float) -> float:
    """Against 0.5, or against the attack's AUC on all records if that is higher but within budget.

    Against 0.5 alone, a model that reads 0.57 everywhere would fail on its luckiest slice.
    """
    auc, roc, whole = leakage.aucs[label], leakage.rocs.get(label), leakage.aucs.get(ALL)
    usual = max(0.5, whole.value) if whole and whole.value <= budget else 0.5
    if roc is None:  # a mean over cohorts, which has no ranks of its own
        return math.exp(-2 * auc.hoeffding_size * (auc.value - usual) ** 2)
    exact = min(max(rank_p_value(roc.members, roc.nonmembers), _SMALLEST), 0.5)
    # Of its distance from 0.5 in standard errors, only this share is the slice's own.
    own = (auc.value - usual) / (auc.value - 0.5)
    return NormalDist().cdf(own * NormalDist().inv_cdf(exact))
