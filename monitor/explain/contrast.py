"""How much some of the audited records leak, and whether that is more than the others do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ...attacks.rank_test import rank_p_value
from ...attacks.roc import Roc
from ...streams.batch import Array
from ..alerts.screening import exposed_slices, plain_leaks
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.labels import SLICE
from ..leakage.membership import Leakage
from ..leakage.sample import Sample
from ..readings import ALL
from .audited import AuditedRecords
from .bins import LEAST_UNITS

_LEAST_EXCESS = 0.05
"""Of AUC over the rest's, if the rest keeps the budget."""
_FAR_MORE = 0.12
"""The same if the rest leaks too, on the arcsine scale: 0.72 over 0.6, or 0.96 over 0.9."""
_FEWEST_A_SIDE = 5


@dataclass(frozen=True)
class Leak:
    """The AUC of the attack that does best on some records. Counts are of the units it scored."""

    auc: float
    low: float | None
    high: float | None
    attack: str
    members: int
    holdouts: int

    def __str__(self) -> str:
        bounds = "" if self.low is None else f" ({self.low:.2f} to {self.high:.2f})"
        return f"AUC {self.auc:.2f}{bounds}"


class Contrasts:
    """Every `rows` is a mask over the audited records."""

    def __init__(self, audited: AuditedRecords) -> None:
        self.audited, self.member = audited, np.asarray(audited.member, bool)
        self.label = np.asarray(audited.label, np.intp)
        self.scores = {name: np.asarray(each, np.float64) for name, each in audited.scores.items()}
        self.everyone = np.ones(len(audited), bool)
        keys = UnitKeys()
        self._comparisons = Comparisons(Sample(self.member, audited.unit, {}), keys)
        self.units = np.unique(keys(audited.unit.tolist()), return_inverse=True)[1]
        """Numbered in the order of a hash, in which the coin has no say."""
        self.shuffled = np.random.default_rng(0).permutation(len(audited))

    def roc(self, attack: str, rows: Array) -> Roc | None:
        """A unit has the mean of its rows' scores, as in an audit."""
        roc = self._comparisons.roc(self.scores[attack], np.flatnonzero(rows), keyed=False)
        sides = (len(roc.members), len(roc.nonmembers)) if roc else (0,)
        return roc if min(sides) >= _FEWEST_A_SIDE else None

    def leak(self, rows: Array) -> Leak | None:
        """None if the units are too few to measure, or to speak of."""
        aucs = {name: roc.auc() for name in self.scores if (roc := self.roc(name, rows))}
        if not aucs or self.count(rows) < LEAST_UNITS:
            return None
        attack = max(aucs, key=lambda name: aucs[name].value)
        auc, bounds = aucs[attack], aucs[attack].estimate()
        return Leak(auc.value, bounds.low, bounds.high, attack, auc.members, auc.nonmembers)

    def count(self, rows: Array) -> int:
        return len(np.unique(self.units[rows]))

    def leaking(self, parts: Sequence[Array]) -> list[int]:
        """Which are plainly over a budget, by a verdict's tests. The first holds all the others."""
        masks = {ALL: parts[0]} | {f"{SLICE}{at}": part for at, part in enumerate(parts)}
        leakages = {}
        for attack in self.scores:
            rocs = {name: roc for name, mask in masks.items() if (roc := self.roc(attack, mask))}
            leakages[attack] = Leakage({name: roc.auc() for name, roc in rocs.items()}, rocs)
        found = plain_leaks(leakages, self.audited.budget)
        found += exposed_slices(leakages, self.audited.exposure)
        places = (0 if name == ALL else int(name.removeprefix(SLICE)) for _, name in found)
        return [at for at in dict.fromkeys(places) if self.leak(parts[at])]

    def stands_out(self, rows: Array, among: Array | bool = True) -> bool:
        """Whether the rows are over the budget, and well over the rest. This is no test."""
        leak, rest = self.leak(rows), self.leak(~rows & among)
        if not (leak and rest) or leak.auc <= self.audited.budget:
            return False
        far = _arcsine(leak.auc) - _arcsine(rest.auc) >= _FAR_MORE
        return leak.auc - rest.auc >= _LEAST_EXCESS and (far or rest.auc <= self.audited.budget)

    def p_excess(self, rows: Array, others: Array, *, by_label: bool = True) -> float:
        """Against the hypothesis that the rows leak no more than the others, or not at all.

        The attacks' p-values are combined by Simes's rule.
        """
        p_values = [1.0] * len(self.scores)
        for at, attack in enumerate(self.scores):
            if roc := self.roc(attack, rows):
                excess = NormalDist().cdf(-self.excess(rows, others, attack, by_label=by_label))
                p_values[at] = max(excess, rank_p_value(roc.members, roc.nonmembers))
        return min(p * len(p_values) / rank for rank, p in enumerate(sorted(p_values), 1))

    def excess(self, rows: Array, others: Array, attack: str, *, by_label: bool = True) -> float:
        """The rows' AUC less the others', in standard errors.

        Some classes leak more than others in almost any model, so the others are weighted to the
        rows' mix of labels. Each unit gives one record: a mean over many would have a higher AUC
        for that reason alone.
        """
        scores, label = self.scores[attack], self.label * by_label
        own, rest = (self._one_a_unit(each & ~np.isnan(scores)) for each in (rows, others))
        size = int(label.max(initial=0)) + 1
        counts = np.bincount(label[rest], minlength=size)
        own = own[counts[label[own]] >= 2 * _FEWEST_A_SIDE]
        weights = (np.bincount(label[own], minlength=size) / counts.clip(1))[label[rest]]
        rest, weights = rest[weights > 0], weights[weights > 0]
        sides = np.array([np.bincount(self.member[each], minlength=2) for each in (own, rest)])
        if sides.min() < _FEWEST_A_SIDE:
            return 0.0
        auc = Roc(scores[own[self.member[own]]], scores[own[~self.member[own]]]).auc().value
        usual, spreads, error = _weighted_auc(scores[rest], self.member[rest], weights)
        # The rows' variance is what it would be if they were like the others. Their own is near 0
        # when their AUC is near 1. The arcsine makes that variance the same at any AUC.
        variance = (error + (spreads / sides[0]).sum()) / max(4 * usual * (1 - usual), 1e-9)
        variance = max(variance, (1 / sides[0]).sum() / 24)
        return (_arcsine(auc) - _arcsine(usual)) / variance**0.5

    def _one_a_unit(self, rows: Array) -> Array:
        chosen = self.shuffled[rows[self.shuffled]]
        return chosen[np.unique(self.units[chosen], return_index=True)[1]]


def _arcsine(auc: float) -> float:
    return math.asin(math.sqrt(auc))


def _weighted_auc(scores: Array, member: Array, weights: Array) -> tuple[float, Array, float]:
    """The AUC; the variance of one holdout's and one member's share of wins; the AUC's variance."""
    steps = np.unique(scores, return_inverse=True)[1]
    holdouts, members = (weights * side / (weights * side).sum() for side in (~member, member))
    masses = [np.bincount(steps, side) for side in (holdouts, members)]
    below = [(mass.cumsum() - mass / 2)[steps] for mass in masses]
    wins = np.where(member, below[0], 1 - below[1])
    auc = float(np.clip(members @ wins, 0, 1))
    squares = (wins - auc) ** 2
    spreads = np.array([holdouts @ squares, members @ squares])
    return auc, spreads, float((holdouts + members) ** 2 @ squares)
