"""One of three answers for a snapshot. "Within budget" is given only on evidence."""

from collections.abc import Iterator, Sequence

from ..leakage.labels import RELEASES, is_slice
from ..readings import Alert, Verdict
from .checks import BUDGET, EXPOSURE, EXPOSURE_FPR
from .doubts import doubts
from .grounds import Grounds
from .sentences import listed

STATUSES = ("over budget", "within budget", "inconclusive")


def calibrated(attack: str) -> bool:
    """Whether the attack corrects for each record's difficulty with a reference model."""
    return attack.startswith(("rmia_", "lira_")) or attack == "loss_difference"


def verdict(grounds: Grounds, firing: Sequence[Alert]) -> Verdict:
    leakages = {**grounds.others, **grounds.deciding}
    weak = not any(calibrated(attack) and each.aucs for attack, each in leakages.items())
    if over := [alert for alert in firing if alert.kind in (BUDGET, EXPOSURE)]:
        status, reason = "over budget", _over(grounds, over)
    elif doubt := next(doubts(grounds), None):
        status, reason = "inconclusive", doubt
    else:
        status, reason = "within budget", " ".join(_within(grounds))
    return Verdict(status, " ".join([reason, *grounds.sample.caveats]), grounds.primary, weak)


def _over(grounds: Grounds, alerts: Sequence[Alert]) -> str:
    settings, parts, named = grounds.settings, [], None
    measures = {
        BUDGET: f"AUC is over {settings.budget:g}",
        EXPOSURE: f"TPR at 1% FPR is over {100 * settings.exposure:g}%",
    }
    for kind, measure in measures.items():
        # Cohorts first, since there can be hundreds of alerts on slices.
        if labels := sorted((alert.cohort for alert in alerts if alert.kind == kind), key=is_slice):
            attack = grounds.worst_attack(labels[0], exposure=kind == EXPOSURE)
            whose = "its" if attack == named else f"the {attack} attack's"
            parts, named = [*parts, f"{whose} {measure} on {listed(labels)}"], attack
    return f"T{'; '.join(parts)[1:]}."


def _within(grounds: Grounds) -> Iterator[str]:
    settings, bounded = grounds.settings, grounds.bounded
    attacks = list(dict.fromkeys(attack for attack, _ in bounded))
    whose = f"The {attacks[0]} attack's AUC"
    whose = whose if len(attacks) == 1 else f"The AUC of each of {len(attacks)} attacks"
    highest, merged = max(auc.bounds()[1] for auc in bounded.values()), grounds.merged
    where = "every cohort or group of cohorts" if merged else "every cohort"
    yield f"{whose} is at most {highest:.3f} on {where}, under the budget of {settings.budget:g}."
    if grounds.sample.unperturbed:
        yield "The learned attack had no perturbed copies this time, so it may read low."
    if merged:
        yield f"To bound it, {listed(merged)} were judged together with their neighbours."
    if small := [label for label in grounds.unbounded() if label not in merged]:
        yield f"There are too few records to bound it on {listed(small)}, where no leak shows."
    if grounds.releases is not None and (not grounds.releases or grounds.sample.uncompared):
        yield (
            "An attacker who compares two releases was not measured on the newest records. That "
            "needs the model from before they came: a second window or, in your own loop, "
            "observe(before=...)."
        )
    elif grounds.releases and RELEASES not in small:
        yield "It is under the budget for an attacker who compares two releases, too."
    tprs = [
        (label, roc.tpr(EXPOSURE_FPR))
        for leakage in grounds.deciding.values()
        for label, roc in leakage.rocs.items()
        if label not in leakage.aliases and not is_slice(label)
    ]
    unproven = (label for label, tpr in tprs if tpr is None or (tpr.high or 1) > settings.exposure)
    if labels := list(dict.fromkeys(unproven)):
        yield (
            f"There are too few records in {listed(labels)} to rule out a TPR over "
            f"{100 * settings.exposure:g}% at 1% FPR."
        )
