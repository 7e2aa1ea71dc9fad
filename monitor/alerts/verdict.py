"""One of three answers for a snapshot. "Within budget" is given only on evidence."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ...attacks.delong import Auc
from ...attacks.estimate import MIN_UNITS, TAIL
from ..leakage.comparisons import CLASS
from ..leakage.membership import Leakage
from ..readings import ALL, Alert, Verdict
from .checks import BUDGET, EXPOSURE, EXPOSURE_FPR
from .sentences import subject
from .settings import AlertSettings

STATUSES = ("over budget", "within budget", "inconclusive")

_NAMED = 3


def calibrated(attack: str) -> bool:
    """Whether the attack corrects for each record's difficulty with a reference model."""
    return attack.startswith(("rmia_", "lira_"))


def verdict(
    settings: AlertSettings,
    primary: str,
    cohorts: Collection[str],
    leakages: Mapping[str, Leakage],
    classes: Mapping[str, Auc],
    firing: Sequence[Alert],
    missed: int,
) -> Verdict:
    """`cohorts` are the labels that must all be within budget; `missed` others went unaudited."""
    weak = not any(calibrated(attack) and each.aucs for attack, each in leakages.items())
    if over := [alert for alert in firing if alert.kind in (BUDGET, EXPOSURE)]:
        return Verdict("over budget", _over(settings, primary, over), primary, weak)
    if doubt := next(_doubts(settings, primary, cohorts, leakages, classes), None):
        return Verdict("inconclusive", doubt, primary, weak)
    if missed:
        doubt = f"The audited cohorts are within budget, but {missed:,} more were never audited."
        return Verdict("inconclusive", doubt, primary, weak)
    return Verdict("within budget", _within(settings, primary, leakages[primary]), primary, weak)


def cohorts_first(alerts: Iterable[Alert]) -> list[Alert]:
    """There can be hundreds of alerts on classes, which would bury the others."""
    return sorted(alerts, key=lambda alert: alert.cohort.startswith(CLASS))


def _over(settings: AlertSettings, attack: str, alerts: Sequence[Alert]) -> str:
    measures = {
        BUDGET: f"AUC is over {settings.budget:g}",
        EXPOSURE: f"TPR at 1% FPR is over {100 * settings.exposure:g}%",
    }
    alerts = cohorts_first(alerts)
    parts = [
        f"{measure} on {_listed(labels)}"
        for kind, measure in measures.items()
        if (labels := [alert.cohort for alert in alerts if alert.kind == kind])
    ]
    return f"The {attack} attack's {'; its '.join(parts)}."


def _doubts(
    settings: AlertSettings,
    attack: str,
    cohorts: Collection[str],
    leakages: Mapping[str, Leakage],
    classes: Mapping[str, Auc],
) -> Iterator[str]:
    """Reasons not to say "within budget", the most pressing first."""
    if attack not in leakages:
        yield f"The {attack} attack, which the verdict rests on, has no scores for this snapshot."
        return
    aucs, budget = leakages[attack].aucs, settings.budget
    bounds = {label: aucs[label].bounds() for label in cohorts if _bounded(aucs.get(label))}
    unsure = [label for label, (_, high) in bounds.items() if high >= budget]
    unsure += [label for label, auc in classes.items() if auc.bounded and auc.bounds()[0] > budget]
    if unsure:
        known = {**aucs, **classes}
        label = max(unsure, key=lambda label: known[label].value)
        low, high = known[label].bounds()
        yield (
            f"The {attack} attack's AUC on {subject(label)} is {known[label].value:.3f} "
            f"({low:.3f} to {high:.3f}): not clearly under the budget of {budget:g}, and not "
            "surely enough over it for an alert. More audited records would narrow it."
        )
    if small := [label for label in cohorts if label not in bounds]:
        # `all` lacks bounds only through its cohorts, however many records it has.
        small = [label for label in small if label != ALL] or small
        yield (
            f"Not enough data: fewer than {MIN_UNITS} members or {MIN_UNITS} holdouts have a score "
            f"in {_listed(small)}. Audit more records, or use larger cohorts."
        )
    if backward := [label for label, (_, high) in bounds.items() if high < min(1 - budget, 0.45)]:
        yield (
            f"The {attack} attack's AUC on {_listed(backward)} is well below 0.5, which tells "
            "members apart too. Check that the scores or the roles are not reversed."
        )
    yield from _small_classes(attack, classes, budget)
    yield from _unproven_exposures(attack, leakages[attack], settings.exposure)
    for other, leakage in leakages.items():
        for found in _excesses(settings, leakage) if other != attack else ():
            yield f"The {attack} attack is within budget, but the {other} attack {found}."


def _small_classes(attack: str, classes: Mapping[str, Auc], budget: float) -> Iterator[str]:
    """A class that is too small for an alert can still leak beyond doubt."""
    for label, auc in classes.items():
        if not auc.bounded and auc.hoeffding_bounds(TAIL / len(classes))[0] > budget:
            yield (
                f"The {attack} attack's AUC on {subject(label)} is {auc.value:.3f}, over the "
                f"budget of {budget:g}, but an alert needs {MIN_UNITS} members and as many "
                "holdouts. Audit more records of that class."
            )


def _unproven_exposures(attack: str, leakage: Leakage, line: float) -> Iterator[str]:
    for label, roc in leakage.rocs.items():
        if (rate := roc.rate(EXPOSURE_FPR) or 0) > line:
            yield (
                f"The {attack} attack finds {rate:.1%} of the members in {subject(label)} at 1% "
                f"FPR: over the budget of {100 * line:g}%, but not surely enough for an alert. "
                "More audited records would settle it."
            )
        elif (rate := roc.rate_within_tie(EXPOSURE_FPR) or 0) > line:
            yield (
                f"Many of the {attack} attack's scores in {subject(label)} are tied. Accusing some "
                f"of those records at random finds {rate:.1%} of the members at 1% FPR, over the "
                f"budget of {100 * line:g}%. Scores that are not rounded would settle it."
            )


def _excesses(settings: AlertSettings, leakage: Leakage) -> Iterator[str]:
    """Where an attack's 95% lower bound is over a budget."""
    for label, auc in leakage.aucs.items():
        if auc.bounded and auc.bounds()[0] > settings.budget:
            yield (
                f"reaches AUC {auc.value:.3f} on {subject(label)}, over the budget of "
                f"{settings.budget:g}"
            )
    for label, roc in leakage.rocs.items():
        if (tpr := roc.tpr(EXPOSURE_FPR)) and (tpr.low or 0) > settings.exposure:
            yield (
                f"finds {tpr.value:.1%} of the members in {subject(label)} at 1% FPR, over the "
                f"budget of {100 * settings.exposure:g}%"
            )


def _within(settings: AlertSettings, attack: str, leakage: Leakage) -> str:
    highest = max(auc.bounds()[1] for auc in leakage.aucs.values())
    reason = (
        f"The {attack} attack's AUC is at most {highest:.3f} on every cohort, under the budget of "
        f"{settings.budget:g}."
    )
    tprs = {
        label: roc.tpr(EXPOSURE_FPR)
        for label, roc in leakage.rocs.items()
        if label not in leakage.aliases
    }
    unproven = [
        label for label, tpr in tprs.items() if tpr is None or (tpr.high or 1) > settings.exposure
    ]
    if unproven:
        reason += (
            f" There are too few records in {_listed(unproven)} to rule out a TPR over "
            f"{100 * settings.exposure:g}% at 1% FPR."
        )
    return reason


def _bounded(auc: Auc | None) -> bool:
    return auc is not None and auc.bounded


def _listed(labels: Sequence[str]) -> str:
    names = [subject(label) for label in labels[:_NAMED]]
    if len(labels) > _NAMED:
        names.append(f"{len(labels) - _NAMED} more")
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
