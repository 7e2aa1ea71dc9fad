"""Audits stored snapshots again, and stores each result beside the audit that it repeats."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...attacks.spending import alpha_spent
from ..alerts.checks import BUDGET, EXPOSURE_FPR
from ..alerts.settings import AlertSettings
from ..alerts.worst import SLICE_AUCS, label_of, worst
from ..attack_choice import AttackChoice
from ..history.history import Deleted, History
from ..history.standing import ALERTED, FACED, PROVEN, TWO_RELEASES, gravity
from ..leakage.labels import RELEASES
from ..readings import Findings
from .past_audit import DELETED, OutOfReach
from .past_snapshots import Attacked, PastSnapshots


@dataclass(frozen=True)
class Reaudited:
    snapshot: int
    reaudit: Findings | None
    """None if it is out of reach."""
    obstacle: str | None = None
    """Why it is, or why some attack was left out."""
    repeated: bool = False
    """Whether `reaudit` is an earlier one, which had all the attacks."""


def reaudit(
    history: History,
    past: Callable[[], PastSnapshots],
    snapshots: Sequence[int],
    choice: AttackChoice,
    alerts: AlertSettings,
    *,
    again: bool = False,
    stored: bool = True,
) -> Iterator[Reaudited]:
    """One result a snapshot, oldest first. Those that have faced the attacks are not done `again`.

    Each call takes its part of `alerts.alpha` as a monitor's audits do, and shares it evenly among
    its snapshots. So all the reaudits of a run together stay under it.
    """
    due = [n for n in sorted(snapshots) if again or not _earlier(history, n, choice)]
    attack = past().attack if due else None
    series = history.begin_reaudits(stored=stored and bool(due))
    # A new judge spends only its first part of what it is given.
    alpha = alpha_spent(alerts.alpha, series) / max(1, len(due)) / alpha_spent(1, 1)
    waiting = set(due)
    for number in sorted(snapshots):
        if attack is None or number not in waiting:
            earlier = _earlier(history, number, choice)
            yield Reaudited(number, earlier, None if earlier else DELETED, repeated=True)
            continue
        try:
            attacked = attack(number, choice, alpha)
            result = _result(attacked, choice, alerts)
        except OutOfReach as error:
            yield Reaudited(number, None, str(error))
            continue
        if stored:
            _store(history, result, attacked)
        yield Reaudited(number, result, _left_out(attacked))
    if stored:
        history.choose_fallback()


def _earlier(history: History, snapshot: int, choice: AttackChoice) -> Findings | None:
    reaudits = reversed(history.reaudits(str(snapshot)))
    wanted = {*choice.attacks, TWO_RELEASES}
    whole = (each for each in reaudits if wanted.issubset(each.details[FACED]))
    return max(whole, key=gravity, default=None)


def _result(attacked: Attacked, choice: AttackChoice, alerts: AlertSettings) -> Findings:
    """Only what concerns membership: the other probes are not repeated."""
    found = attacked.findings
    # A leak shows on any part of the records, but only all of them can show that there is none.
    if attacked.lack and gravity(found) != ALERTED:
        raise OutOfReach(attacked.lack)
    faced = [name for name in (*choice.attacks, TWO_RELEASES) if name not in attacked.unmade]
    return replace(
        found,
        readings=[reading for reading in found.readings if _concerns(reading.metric)],
        gaps=[gap for gap in found.gaps if gap.metric != "alert" and _concerns(gap.metric)],
        details={name: found.details[name] for name in ("roc", "losses") if name in found.details}
        | {FACED: faced, PROVEN: _proven(found, faced, alerts)},
    )


def _concerns(metric: str) -> bool:
    own = metric.startswith("mia_") and metric != "mia_auc_peak"
    return own or metric in ("audit_records", "alert", "verdict")


def _proven(found: Findings, attacks: Sequence[str], alerts: AlertSettings) -> list[str]:
    """The worst attack on each label with an alert, and each whose interval is over a budget."""
    aucs = [r for r in found.readings if r.metric in ("mia_auc", *SLICE_AUCS)]
    rates = found.select("mia_tpr", fpr=str(EXPOSURE_FPR))
    alerted = {alert.cohort for alert in found.alerts}
    over = [worst(aucs if a.kind == BUDGET else rates, attacks)[a.cohort] for a in found.alerts]
    over += [r for r in aucs if (r.low or 0) > alerts.budget]
    over += [r for r in rates if (r.low or 0) > alerts.exposure and label_of(r) in alerted]
    names = (TWO_RELEASES if label_of(r) == RELEASES else r.labels["attack"] for r in over)
    return [name for name in dict.fromkeys(names) if name in (*attacks, TWO_RELEASES)]


def _store(history: History, result: Findings, attacked: Attacked) -> None:
    try:
        before = history.audit(int(result.snapshot))
    except Deleted:
        return
    # An explanation should rest on the attacks that the verdict rests on.
    whole = not attacked.unmade.keys() - {TWO_RELEASES}
    decides = before and gravity(result) + whole > gravity(before)
    history.commit_reaudit(result, attacked.scores if decides else None)


def _left_out(attacked: Attacked) -> str | None:
    names: dict[str, list[str]] = {}
    for name, reason in attacked.unmade.items():
        names.setdefault(reason, []).append(name)
    parts = (f"{', '.join(each)} could not be made, as {why}" for why, each in names.items())
    return "; ".join(parts) or None
