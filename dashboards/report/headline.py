"""The verdict in words that need no statistics."""

from dataclasses import dataclass, replace

from ...monitor.alerts.sentences import subject
from ...monitor.alerts.worst import height
from ...monitor.leakage.labels import RELEASES, is_slice
from ...monitor.readings import Reading
from .audit import Audit
from .wording import per_hundred, shortened

_RATES = ("0.01", "0.1")


@dataclass(frozen=True)
class Headline:
    label: str
    """The cohort or slice that drives the verdict."""
    auc: Reading
    sentence: str
    notes: list[str]


def headline(audit: Audit) -> Headline | None:
    aucs = audit.aucs | (audit.slices if audit.aucs else {})
    if (label := _driver(audit, aucs)) is None:
        return None
    auc, opening = aucs[label], f"In {shortened(subject(label), 100)}, an attacker"
    if label == RELEASES:
        opening = "In new records, an attacker who compares two releases"
    if label in _alerted(audit, "mia_exposure") and (rate := _found(audit).get(label)):
        # The attack that finds the most members need not have the highest AUC.
        auc = audit.one(auc.metric, **{**auc.labels, "attack": rate.labels["attack"]}) or auc
    attack = auc.labels["attack"]
    ranking = (
        f"ranks a member above a non-member in {per_hundred(auc.value)} of 100 pairs"
        f"{_interval(auc)}, where guessing gives 50"
    )
    found = audit.by("fpr", "mia_tpr", attack=attack, cohort=label)
    if label == RELEASES and (rate := audit.one("mia_release_tpr", attack=attack)):
        found = {_RATES[0]: replace(rate, labels={"fpr": _RATES[0]})}
    rates = [found[fpr] for fpr in _RATES if fpr in found]
    if audit.status == "over budget" and not _alerted(audit, "mia_exposure"):
        # With few holdouts the strictest rate may not beat guessing, and would hide the leak.
        rates.sort(key=lambda rate: (rate.low or 0) <= float(rate.labels["fpr"]))
    notes = []
    if rates:
        first = rates[0]
        sentence = f"{opening} {_finds(first)}."
        if first.low is not None and first.high is not None:
            notes.append(
                f"The 95% interval is {per_hundred(first.low)} to {per_hundred(first.high)} of "
                f"100; guessing finds {_accused(first)}."
            )
        notes += [f"It {_finds(rate, _interval(rate))}." for rate in rates[1:]]
        notes.append(f"It {ranking}.")
    else:
        sentence = f"{opening} {ranking}."
    if _RATES[0] not in found:
        reason = audit.why_no("mia_tpr", attack=attack, cohort=label, fpr=_RATES[0])
        if is_slice(label) and label != RELEASES:
            reason = "it is measured for cohorts, not for slices"
        notes.append(
            "There is no figure for how many it finds while wrongly accusing 1 of 100 others "
            f"({reason or 'not enough data'})."
        )
    if auc.low is None:
        notes.append("There is not enough data for an interval on the AUC: do not rely on it.")
    if audit.deciding != [attack]:
        notes.append(f"These figures are those of the {attack} attack, the worst there.")
    return Headline(label, auc, sentence, notes)


def _driver(audit: Audit, aucs: dict[str, Reading]) -> str | None:
    """What an alert or the verdict names, and otherwise the cohort with the highest AUC."""
    findings, found = audit.findings, _found(audit)
    named = [label for label in _alerted(audit, "mia_budget") if label in aucs]
    if exposed := [n for n in _alerted(audit, "mia_exposure") if n in found and n in aucs]:
        label = max(exposed, key=lambda label: (label in audit.aucs, found[label].value))
        if label in audit.aucs or not audit.aucs.keys() & named:
            return label
    if not named and findings.verdict and audit.status == "inconclusive":
        named = [label for label in aucs if subject(label) in findings.verdict.reason]
    if named:
        return max(named, key=lambda label: (label in audit.aucs, height(aucs[label])))
    top = audit.highest()
    return top.labels["cohort"] if top else None


def _alerted(audit: Audit, kind: str) -> list[str]:
    return [alert.cohort for alert in audit.findings.alerts if alert.kind == kind]


def _found(audit: Audit) -> dict[str, Reading]:
    return audit.worst("mia_tpr", fpr=_RATES[0]) | audit.worst("mia_release_tpr")


def _finds(rate: Reading, interval: str = "") -> str:
    return (
        f"finds {per_hundred(rate.value)} of 100 members{interval} while wrongly accusing "
        f"{_accused(rate)} of 100 others"
    )


def _accused(rate: Reading) -> str:
    return per_hundred(float(rate.labels["fpr"]))


def _interval(reading: Reading) -> str:
    if reading.low is None or reading.high is None:
        return ""
    return f" ({per_hundred(reading.low)} to {per_hundred(reading.high)})"
