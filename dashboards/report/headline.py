"""The verdict in words that need no statistics."""

from dataclasses import dataclass

from ...monitor.alerts.sentences import subject
from ...monitor.leakage.labels import CLASS
from ...monitor.readings import Reading
from .audit import Audit, height
from .wording import per_hundred, shortened

_RATES = ("0.01", "0.1")


@dataclass(frozen=True)
class Headline:
    label: str
    """The cohort or class that drives the verdict."""
    auc: Reading
    sentence: str
    notes: list[str]


def headline(audit: Audit) -> Headline | None:
    aucs = audit.aucs | audit.classes()
    if (label := _driver(audit, aucs)) is None:
        return None
    auc, where = aucs[label], shortened(subject(label), 100)
    ranking = (
        f"ranks a member above a non-member in {per_hundred(auc.value)} of 100 pairs"
        f"{_interval(auc)}, where guessing gives 50"
    )
    found = audit.by("fpr", "mia_tpr", attack=audit.attack, cohort=label)
    rates = [found[fpr] for fpr in _RATES if fpr in found]
    if audit.status == "over budget" and not _exposed(audit):
        # With few holdouts the strictest rate may not beat guessing, and would hide the leak.
        rates.sort(key=lambda rate: (rate.low or 0) <= float(rate.labels["fpr"]))
    notes = []
    if rates:
        first = rates[0]
        sentence = f"In {where}, an attacker {_finds(first)}."
        if first.low is not None and first.high is not None:
            notes.append(
                f"The 95% interval is {per_hundred(first.low)} to {per_hundred(first.high)} of "
                f"100; guessing finds {_accused(first)}."
            )
        notes += [f"It {_finds(rate, _interval(rate))}." for rate in rates[1:]]
        notes.append(f"It {ranking}.")
    else:
        sentence = f"In {where}, an attacker {ranking}."
    if _RATES[0] not in found:
        reason = audit.why_no("mia_tpr", attack=audit.attack, cohort=label, fpr=_RATES[0])
        if label.startswith(CLASS):
            reason = "it is measured for cohorts, not for classes"
        notes.append(
            "There is no figure for how many it finds while wrongly accusing 1 of 100 others "
            f"({reason or 'not enough data'})."
        )
    if auc.low is None:
        notes.append("There is not enough data for an interval on the AUC: do not rely on it.")
    return Headline(label, auc, sentence, notes)


def _driver(audit: Audit, aucs: dict[str, Reading]) -> str | None:
    """What an alert or the verdict names, and otherwise the cohort with the highest AUC."""
    findings = audit.findings
    found = audit.by("cohort", "mia_tpr", attack=audit.attack, fpr=_RATES[0])

    def alerted(kind: str) -> list[str]:
        return [a.cohort for a in findings.alerts if a.kind == kind and a.cohort in aucs]

    if exposed := [label for label in alerted("mia_exposure") if label in found]:
        return max(exposed, key=lambda label: found[label].value)
    named = alerted("mia_budget")
    if not named and findings.verdict and audit.status == "inconclusive":
        named = [label for label in aucs if subject(label) in findings.verdict.reason]
    if named:
        return max(named, key=lambda label: (label in audit.aucs, height(aucs[label])))
    top = audit.highest()
    return top.labels["cohort"] if top else None


def _exposed(audit: Audit) -> bool:
    return any(alert.kind == "mia_exposure" for alert in audit.findings.alerts)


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
