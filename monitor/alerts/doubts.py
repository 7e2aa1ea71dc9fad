"""Reasons not to say "within budget" though no alert fires, each with what would lift it."""

import math
from collections.abc import Iterator

from ...attacks.estimate import MIN_UNITS
from ..leakage.labels import RELEASES, is_slice, slice_label
from ..readings import ALL
from .checks import EXPOSURE_FPR
from .grounds import Grounds
from .merging import Group
from .screening import exposed_slices
from .sentences import listed, subject

_FOUR_IN_FIVE = 2.8
"""Standard errors from an AUC to the budget at which four audits in five bound it under that."""
_MOST_SHARE = 0.3
_CLOSE = 0.005
"""To the budget, where the records that it would take are too many to be worth naming."""
_FAIR_TPR = 200
"""Holdouts from which luck seldom puts a TPR at 1% FPR over its budget."""
_LEAK_LESS = "More records would probably prove it. A model that leaks less would lift this."
_RECIPE = (
    "Or audit the way of training, which uses every record: `privdrift recipe`, or "
    "privdrift.monitor.audit_recipe()."
)


def doubts(grounds: Grounds) -> Iterator[str]:
    """The most pressing first."""
    yield from grounds.sample.doubts
    for attack in dict.fromkeys([grounds.primary, *grounds.deciding]):
        leakage = grounds.deciding.get(attack)
        if leakage is None or (not leakage.aucs and grounds.bounded):
            yield f"The {attack} attack, which the verdict rests on, has no scores this time."
            return
    yield from _plain_leaks(grounds)
    yield from _unsure_bounds(grounds)
    yield from _unsure_releases(grounds)
    yield from _exposed_slices(grounds)
    yield from _unproven_exposures(grounds)
    yield from _other_attacks(grounds)
    if missed := grounds.sample.missed:
        yield f"The audited cohorts are within budget, but {missed:,} more were never audited."


def _plain_leaks(grounds: Grounds) -> Iterator[str]:
    budget, primary = grounds.settings.budget, grounds.deciding[grounds.primary].aucs
    shown = (slice_label(part) for part in grounds.sample.slices if part.shown)
    large = (label for label in shown if label in primary and primary[label].bounded)
    surely = [(grounds.primary, label) for label in large if primary[label].bounds()[0] > budget]
    for attack, label in (*grounds.leaks, *surely):
        auc = grounds.tested[attack].aucs[label]
        if auc.bounded and (label == RELEASES or (label,) in grounds.groups):
            continue  # its bounds say more
        yield (
            f"The {attack} attack's AUC on {subject(label)} is {auc.value:.3f}, over the budget of "
            f"{budget:g}. With {auc.members:,} members and {auc.nonmembers:,} holdouts that is no "
            f"luck, but not sure enough for an alert. {_LEAK_LESS}"
        )


def _unsure_bounds(grounds: Grounds) -> Iterator[str]:
    budget, bounded = grounds.settings.budget, grounds.bounded
    if unsure := [key for key, auc in bounded.items() if auc.bounds()[1] >= budget]:
        attack, group = max(unsure, key=lambda key: bounded[key].value)
        auc = bounded[attack, group]
        low, high = auc.bounds()
        yield (
            f"The {attack} attack's AUC on {_named(group)} is {auc.value:.3f} ({low:.3f} to "
            f"{high:.3f}): not clearly under the budget of {budget:g}, and not surely enough over "
            f"it for an alert. {_remedy(grounds, auc.value, min(auc.members, auc.nonmembers))}"
        )
    if small := [group for group in grounds.groups if (grounds.primary, group) not in bounded]:
        # `all` lacks bounds only through its cohorts, however many records it has.
        labels = [label for group in small for label in group if label != ALL] or [ALL]
        aucs = grounds.deciding[grounds.primary].aucs
        fewest = min(min(aucs[n].members, aucs[n].nonmembers) if n in aucs else 0 for n in labels)
        yield (
            f"Not enough data: fewer than {MIN_UNITS} members or {MIN_UNITS} holdouts have a score "
            f"in {listed(labels)}. {_remedy(grounds, 0.5, fewest)}"
        )
    for (attack, group), auc in bounded.items():
        if attack == grounds.primary and auc.bounds()[1] < min(1 - budget, 0.45):
            yield (
                f"The {attack} attack's AUC on {_named(group)} is well below 0.5, which tells "
                "members apart too. Check that the scores or the roles are not reversed."
            )


def _unsure_releases(grounds: Grounds) -> Iterator[str]:
    """Few new records block nothing by being few. Once they show a leak, it must be bounded."""
    budget = grounds.settings.budget
    for attack, leakage in (grounds.releases or {}).items():
        low, high = (auc := leakage.aucs[RELEASES]).bounds()
        if auc.bounded and high >= budget and (low > 0.5 or (attack, RELEASES) in grounds.leaks):
            yield (
                f"The {attack} attack's AUC on {subject(RELEASES)} is {auc.value:.3f} ({low:.3f} "
                f"to {high:.3f}): not clearly under the budget of {budget:g}. More new records "
                "in each release would narrow it. If only one model is ever released, set "
                "alerts.two_releases = false."
            )


def _named(group: Group) -> str:
    return listed(group) + " together" * (len(group) > 1)


def _remedy(grounds: Grounds, auc: float, side: int) -> str:
    """What would bound an AUC that stays where it is. Its variance is near 1/6 over a side."""
    if (room := grounds.settings.budget - max(auc, 0.5)) < _CLOSE:
        return _LEAK_LESS if auc > 0.5 else "No audit can bound an AUC under so low a budget."
    needed = math.ceil(max(_FOUR_IN_FIVE**2 / (6 * room**2), 1.2 * side, MIN_UNITS) / 10) * 10
    sample, times = grounds.sample, needed / max(side, 1)
    ways = [f"{times:,.1f} times the records" if side else "more records"]
    if (
        side
        and sample.share
        and (share := math.ceil(100 * times * sample.share) / 100) <= _MOST_SHARE
    ):
        ways.append(f"a new run with holdout.share = {share:g}")
    if len(sample.cohorts) > 1 and 2 * needed <= len(sample.member) and sample.share:
        ways.append(f"alerts.resolution = {needed}, which judges small cohorts together")
    pool = sample.most_units and 2 * needed > sample.most_units
    return (
        f"About {needed:,} members and as many holdouts would probably settle it. That takes "
        f"{', or '.join(ways)}.{f' Raise monitor.pool to {2 * needed} too.' if pool else ''}"
        f"{f' {_RECIPE}' if sample.model is None else ''}"
    )


def _exposed_slices(grounds: Grounds) -> Iterator[str]:
    line = grounds.settings.exposure
    for attack, label in exposed_slices(grounds.deciding, line):
        rate = grounds.deciding[attack].rocs[label].rate(EXPOSURE_FPR)
        yield (
            f"The {attack} attack finds {rate:.1%} of the members in {subject(label)} at 1% FPR, "
            f"surely over the budget of {100 * line:g}%. A model that leaks less would lift this."
        )


def _unproven_exposures(grounds: Grounds) -> Iterator[str]:
    line = grounds.settings.exposure
    for attack, leakage in grounds.tested.items():
        for label, roc in leakage.rocs.items():
            alone = (leakage.aliases.get(label, label),) in grounds.groups
            fair = (label == RELEASES or not is_slice(label)) and len(roc.nonmembers) >= _FAIR_TPR
            if not (alone or fair):
                continue
            if (rate := roc.rate(EXPOSURE_FPR) or 0) > line:
                yield (
                    f"The {attack} attack finds {rate:.1%} of the members in {subject(label)} at "
                    f"1% FPR: over the budget of {100 * line:g}%, but not surely enough for an "
                    "alert. More audited records would settle it."
                )
            elif (rate := roc.rate_within_tie(EXPOSURE_FPR) or 0) > line:
                yield (
                    f"Many of the {attack} attack's scores in {subject(label)} are tied. Accusing "
                    f"some of those records at random finds {rate:.1%} of the members at 1% FPR, "
                    f"over the budget of {100 * line:g}%. Scores that are not rounded would settle "
                    "it."
                )


def _other_attacks(grounds: Grounds) -> Iterator[str]:
    """Where the 95% lower bound of an attack that the user added is over a budget."""
    settings = grounds.settings
    for attack, leakage in grounds.others.items():
        but = f"The {grounds.primary} attack is within budget, but the {attack} attack"
        for label, auc in leakage.aucs.items():
            if auc.bounded and auc.bounds()[0] > settings.budget:
                yield (
                    f"{but} reaches AUC {auc.value:.3f} on {subject(label)}, over the budget of "
                    f"{settings.budget:g}."
                )
        for label, roc in leakage.rocs.items():
            if (tpr := roc.tpr(EXPOSURE_FPR)) and (tpr.low or 0) > settings.exposure:
                yield (
                    f"{but} finds {tpr.value:.1%} of the members in {subject(label)} at 1% FPR, "
                    f"over the budget of {100 * settings.exposure:g}%."
                )
