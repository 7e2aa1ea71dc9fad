"""Finds leaks that are plain, in cohorts and slices of any size, without the alerts' strictness."""

import math
from collections.abc import Mapping

from ...attacks.rank_test import can_reach, holm, rank_p_value
from ..leakage.membership import Leakage

ALPHA = 0.05
"""The chance that one audit of a model that leaks nothing finds any."""


def plain_leaks(leakages: Mapping[str, Leakage], budget: float) -> list[tuple[str, str]]:
    """Each attack and label whose AUC is over the budget, and surely over 0.5. Surest first."""
    tests = [
        (attack, label, auc)
        for attack, leakage in leakages.items()
        for label, auc in leakage.aucs.items()
        if label not in leakage.aliases and can_reach(auc.members, auc.nonmembers, ALPHA)
    ]
    p_values = {}
    for attack, label, auc in tests:
        if auc.value <= budget:
            continue
        if (roc := leakages[attack].rocs.get(label)) is not None:
            p_values[attack, label] = rank_p_value(roc.members, roc.nonmembers)
        else:  # a mean over cohorts, which has no ranks of its own
            p_values[attack, label] = math.exp(-2 * auc.hoeffding_size * (auc.value - 0.5) ** 2)
    return holm(p_values, len(tests), ALPHA)
