"""What an alert tells the person on call."""

from collections.abc import Sequence

from ..leakage.labels import CLASS, RELEASES, SLICE, WHOLE_UNITS, cohort_name
from ..readings import ALL, OLDER, RECENT, Alert, Findings
from .baseline import Change
from .checks import BUDGET, RISE

_NAMED = 3


def subject(label: str) -> str:
    """A cohort label in words. Quoting keeps control characters in a name out of the text."""
    if label == ALL:
        return "all audited records"
    if label == RECENT:
        return "the latest window"
    if label.startswith(CLASS):
        return f"class {label.removeprefix(CLASS)!r}"
    if label == OLDER:
        return "the older cohorts"
    if label == WHOLE_UNITS:
        return "units with all their records together"
    if label == RELEASES:
        return "new records (for an attacker who compares two releases)"
    if label.startswith(SLICE):
        kind, _, name = label.removeprefix(SLICE).partition(":")
        return f"{'records with' if kind == 'attribute' else kind} {name!r}"
    return f"cohort {cohort_name(label)!r}"


def listed(labels: Sequence[str]) -> str:
    names = [subject(label) for label in labels[:_NAMED]]
    if len(labels) > _NAMED:
        names.append(f"{len(labels) - _NAMED} more")
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def finding(
    kind: str, label: str, value: float, line: float, previous: float | None, change: Change | None
) -> str:
    """What the attack reads now, what it read before, and the line that it crossed."""
    if kind == RISE and change is not None:
        after, before = change.difference.after.value, change.difference.before.value
        source = "" if change.against in (label, None) else f" for {subject(change.against or '')}"
        return (
            f"reached AUC {after:.3f} on {subject(label)}, up from {before:.3f} in the baseline"
            f"{source}: a rise of more than {line:g}"
        )
    if kind == BUDGET:
        origin = ""
        if previous is not None:
            origin = f", from {previous:.3f} at the audit before"
        elif change is not None:
            origin = f", from {change.difference.before.value:.3f} in the baseline"
        return f"reached AUC {value:.3f} on {subject(label)}{origin}: over the budget of {line:g}"
    origin = "" if previous is None else f", from {previous:.1%} at the audit before"
    return (
        f"found {value:.1%} of the members in {subject(label)} while wrongly accusing at most 1% "
        f"of the others{origin}: over the budget of {100 * line:g}%"
    )


def message(findings: Findings, attack: str, found: str, drifting: Sequence[str] | None) -> str:
    said = f"At snapshot {findings.snapshot}, the {attack} attack {found}."
    return said if drifting is None else f"{said} {_context(findings, drifting)}"


def _context(findings: Findings, drifting: Sequence[str]) -> str:
    """A signal is called quiet only if it was tested."""
    if drifting:
        return f"Also moving then: {_signals(drifting)}."
    tested = [reading.labels["kind"] for reading in findings.select("alert")]
    if quiet := [kind for kind in tested if not kind.startswith("mia_")]:
        return f"Tested and quiet then: {_signals(quiet)}."
    return "Drift was not measured then."


def _signals(kinds: Sequence[str]) -> str:
    return ", ".join(kind.replace("_", " ") for kind in sorted(set(kinds)))


def undated(alert: Alert) -> str:
    """Its sentence, for a line that has already named the snapshot at which it began."""
    rest = alert.message.removeprefix(f"At snapshot {alert.since}, ")
    return rest[:1].upper() + rest[1:]
