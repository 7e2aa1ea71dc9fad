"""Audits as tables and sentences for the terminal."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from ..monitor.alerts.verdict import cohorts_first
from ..monitor.readings import ALL, RECENT, Alert, Findings, Gap, Reading
from .terminal import printable, results

_COLOURS = {"over budget": "red", "within budget": "green", "inconclusive": "yellow"}
_MOST_ALERTS = 12
_MOST_GAPS = 4
_MOST_WARNINGS = 12
_FOUND = "found at\n1% FPR"
_LEGEND = (
    "AUC is the chance that the attack ranks a record that was trained on (a member) above one "
    "that was not: 0.5 is guessing, 1 is certain. Brackets hold a 95% interval. 'Found' is the "
    "share of members it names while wrongly accusing 1 in 100 others. An AUC near 0.5 is a "
    "failed attack, not a guarantee."
)


def print_summary(history: Iterable[Findings], most_rows: int | None = 12) -> None:
    """The course of a run, thinned to `most_rows`, then its last audit in full."""
    rows: list[list[str]] = []
    episodes: dict[tuple[str, str, str], Alert] = {}
    warned: dict[str, tuple[str, str]] = {}
    last = None
    for last in history:
        for warning in last.warnings:
            # Warnings that differ only in their numbers make one line, which is the latest.
            kind = re.sub(r"\d[\d,.]*", "", warning)
            warned.pop(kind, None)
            warned[kind] = last.snapshot, warning
        rows.append(_course_row(last))
        for alert in last.alerts:
            episodes.setdefault((alert.kind, alert.cohort, alert.since), alert)
    if last is None:
        results.print("No snapshot has been audited yet.")
        return
    if len(rows) > 1:
        _print_course(rows, most_rows)
    _print_cohorts(last)
    _print_attacks(last)
    _say(_LEGEND, "dim")
    results.print()
    firing = {(alert.kind, alert.cohort, alert.since) for alert in last.alerts}
    for alert in [alert for key, alert in episodes.items() if key not in firing][-_MOST_ALERTS:]:
        _say(f"Ended: {alert.kind}, raised at snapshot {alert.since}. {alert.message}", "dim")
    earlier = [entry for entry in warned.values() if entry[1] not in last.warnings]
    if (more := len(earlier) - _MOST_WARNINGS) > 0:
        _say(f"{more} older warnings are not shown.", "dim")
    for snapshot, warning in earlier[-_MOST_WARNINGS:]:
        _say(f"Earlier warning, last at snapshot {snapshot}: {warning}", "yellow")
    print_verdict(last)


def print_verdict(findings: Findings) -> None:
    if note := findings.details.get("note"):
        _say(f"Note: {note}")
    for warning in findings.warnings:
        _say(f"Warning: {warning}", "yellow")
    unmeasured = dict.fromkeys(
        f"Not measured: {_unmeasured(gap)} ({gap.reason})."
        for gap in findings.gaps
        if gap.metric in ("mia_auc", "alert") or gap.labels.get("fpr") == "0.01"
    )
    for sentence in list(unmeasured)[:_MOST_GAPS]:
        _say(sentence, "dim")
    for alert in cohorts_first(findings.alerts)[:_MOST_ALERTS]:
        _say(f"ALERT {alert.kind}, since snapshot {alert.since}: {alert.message}", "red")
    if (more := len(findings.alerts) - _MOST_ALERTS) > 0:
        _say(f"{more} more alerts are firing; the report lists them all.", "red")
    if verdict := findings.verdict:
        weak = " (weak attacks only)" if verdict.weak else ""
        style = f"bold {_COLOURS[verdict.status]}"
        _say(f"Verdict on snapshot {findings.snapshot}: {verdict.status}{weak}.", style)
        _say(verdict.reason)


def _unmeasured(gap: Gap) -> str:
    if "kind" in gap.labels:
        return f"the {gap.labels['kind']} alert"
    if gap.labels.keys() == {"attack"}:
        return f"the {gap.labels['attack']} attack"
    return gap.metric


def _course_row(findings: Findings) -> list[str]:
    attack = _primary(findings)
    cohort = RECENT if findings.select("audit_records", cohort=RECENT) else ALL
    return [
        findings.snapshot,
        str(findings.details.get("cohort", ALL)),
        _auc(findings.one("mia_auc", attack=attack, cohort=cohort)),
        _share(findings.one("mia_tpr", attack=attack, cohort=cohort, fpr="0.01")),
        findings.verdict.status if findings.verdict else "",
        str(sum(alert.kind.startswith("mia_") for alert in findings.alerts) or ""),
    ]


def _print_course(rows: list[list[str]], most: int | None) -> None:
    title = "Over time"
    if most is not None and len(rows) > most:
        title += f" ({most} of {len(rows)} audits)"
        rows = [rows[(step * len(rows)) // most - 1] for step in range(1, most + 1)]
    _print(title, ["snapshot", "cohort", "AUC", _FOUND, "verdict", "privacy\nalerts"], rows)


def _print_cohorts(findings: Findings) -> None:
    attack, rows = _primary(findings), []
    for cohort in dict.fromkeys(r.labels["cohort"] for r in findings.select("audit_records")):
        sides = ("member", "holdout")
        counts = (findings.one("audit_records", cohort=cohort, role=side) for side in sides)
        accuracy = [findings.one("accuracy", cohort=cohort, split=side) for side in sides]
        peak = findings.one("mia_auc_peak", attack=attack, cohort=cohort)
        rows.append(
            [
                cohort,
                " / ".join(f"{count.value:,.0f}" if count else "0" for count in counts),
                " / ".join(f"{a.value:.0%}" if a else "-" for a in accuracy)
                if any(accuracy)
                else "",
                _auc(findings.one("mia_auc", attack=attack, cohort=cohort)),
                f"{peak.value:.3f}" if peak else "",
                _share(findings.one("mia_tpr", attack=attack, cohort=cohort, fpr="0.01")),
            ]
        )
    columns = ["cohort", "members /\nothers", "accuracy\non each", "AUC", "peak\nAUC", _FOUND]
    _print(f"Snapshot {findings.snapshot}, by the {attack} attack", columns, rows)


def _print_attacks(findings: Findings) -> None:
    cohort = findings.details.get("roc", {}).get("cohort", ALL)
    rows = [
        [
            auc.labels["attack"],
            _auc(auc),
            _share(findings.one("mia_tpr", **auc.labels, fpr="0.01")),
        ]
        for auc in findings.select("mia_auc", cohort=cohort)
    ]
    if len(rows) > 1:
        _print(f"Attacks on cohort {cohort}", ["attack", "AUC", _FOUND], rows)


def _print(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    used = [index for index in range(len(columns)) if any(row[index] for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index in used:
        table.add_column(columns[index], overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(row[index])) for index in used))
    _say(title, "bold")
    results.print(table)
    results.print()


def _say(sentence: str, style: str = "") -> None:
    # In a pipe a sentence stays one line, so that it can be searched for.
    results.print(Text(printable(sentence), style), soft_wrap=not results.is_terminal)


def _primary(findings: Findings) -> str:
    """The attack that drives alerts, or another if that one could not be made."""
    made = [reading.labels["attack"] for reading in findings.select("mia_auc")]
    primary = findings.verdict.attack if findings.verdict else "loss"
    return primary if primary in made or not made else made[0]


def _auc(reading: Reading | None) -> str:
    if reading is None:
        return "-"
    bounds = "" if reading.low is None else f" [{reading.low:.3f}, {reading.high:.3f}]"
    return f"{reading.value:.3f}{bounds}"


def _share(reading: Reading | None) -> str:
    return f"{reading.value:.1%}" if reading else "-"
