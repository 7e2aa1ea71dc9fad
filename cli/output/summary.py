"""Audits as tables and sentences for the terminal."""

import re
from collections.abc import Iterable

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.alerts.sentences import undated
from ...monitor.alerts.verdict import cohorts_first
from ...monitor.history.deleted_summary import DeletedSummary, past_of
from ...monitor.readings import ALL, RECENT, Findings, Gap
from .tables import auc_cell, print_table, say, share_cell
from .terminal import results

_COLOURS = {"over budget": "red", "within budget": "green", "inconclusive": "yellow"}
_MOST_ALERTS = 12
_MOST_CLIENTS = 12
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
    past = past_of(history)
    episodes = {(a.kind, a.cohort, a.since): a for a in past.alerts} if past else {}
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
    if past:
        _print_past(past, every_alert=most_rows is None)
    if len(rows) > 1:
        _print_course(rows, most_rows, "kept audits" if past else "audits")
    _print_cohorts(last)
    _print_attacks(last)
    _print_clients(last)
    say(_LEGEND, "dim")
    results.print()
    firing = {(alert.kind, alert.cohort, alert.since) for alert in last.alerts}
    for alert in [alert for key, alert in episodes.items() if key not in firing][-_MOST_ALERTS:]:
        say(f"Ended: {alert.kind}, raised at snapshot {alert.since}. {undated(alert)}", "dim")
    earlier = [entry for entry in warned.values() if entry[1] not in last.warnings]
    if (more := len(earlier) - _MOST_WARNINGS) > 0:
        say(f"{more} older warnings are not shown.", "dim")
    for snapshot, warning in earlier[-_MOST_WARNINGS:]:
        say(f"Earlier warning, last at snapshot {snapshot}: {warning}", "yellow")
    print_verdict(last)


def print_verdict(findings: Findings) -> None:
    if note := findings.details.get("note"):
        say(f"Note: {note}")
    for warning in findings.warnings:
        say(f"Warning: {warning}", "yellow")
    _print_gaps(findings)
    _print_learner(findings)
    for alert in cohorts_first(findings.alerts)[:_MOST_ALERTS]:
        say(f"ALERT {alert.kind}, since snapshot {alert.since}: {undated(alert)}", "red")
    if (more := len(findings.alerts) - _MOST_ALERTS) > 0:
        say(f"{more} more alerts are firing; the report lists them all.", "red")
    if verdict := findings.verdict:
        weak = " (weak attacks only)" if verdict.weak else ""
        style = f"bold {_COLOURS[verdict.status]}"
        say(f"Verdict on snapshot {findings.snapshot}: {verdict.status}{weak}.", style)
        say(verdict.reason)
        failed = sorted({alert.kind for alert in findings.alerts}.intersection(PRIVACY_KINDS))
        if failed and verdict.status == "within budget":
            say(f"The snapshot fails all the same, for {' and '.join(failed)}.", "bold red")


def _print_past(past: DeletedSummary, *, every_alert: bool) -> None:
    if every_alert and past.alerts:
        title = "Alerts raised in deleted audits"
        if past.raised > len(past.alerts):
            title += f" (the latest {len(past.alerts):,} of {past.raised:,})"
        rows = [[alert.since, alert.kind, alert.cohort] for alert in past.alerts]
        print_table(title, ["snapshot", "kind", "cohort"], rows)
    say(str(past), "yellow")


def _print_learner(findings: Findings) -> None:
    if promise := findings.details.get("promise"):
        say(promise)
    if dropped := findings.one("dropped_clients"):
        counts = [r for r in findings.select("round_clients") if r.value]
        outcomes = ", ".join(f"{r.value:,.0f} {r.labels['outcome']}" for r in counts)
        say(
            f"Clients in this round: {outcomes}. Dropped from all rounds so far: "
            f"{dropped.value:,.0f}.",
            "yellow" if dropped.value else "",
        )


def _print_gaps(findings: Findings) -> None:
    reasons: dict[str, dict[str, None]] = {}
    for gap in findings.gaps:
        matters = gap.metric in ("mia_auc", "alert") or gap.labels.get("fpr") == "0.01"
        if matters and gap.labels.get("kind") != "dp_violation":  # the promise's line says why
            reasons.setdefault(gap.reason, {})[_unmeasured(gap)] = None
    for reason, what in list(reasons.items())[:_MOST_GAPS]:
        say(f"Not measured: {', '.join(what)} ({reason}).", "dim")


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
        auc_cell(findings.one("mia_auc", attack=attack, cohort=cohort)),
        share_cell(findings.one("mia_tpr", attack=attack, cohort=cohort, fpr="0.01")),
        findings.verdict.status if findings.verdict else "",
        str(sum(alert.kind in PRIVACY_KINDS for alert in findings.alerts) or ""),
    ]


def _print_course(rows: list[list[str]], most: int | None, what: str) -> None:
    title = "Over time"
    if most is not None and len(rows) > most:
        title += f" ({most} of {len(rows)} {what})"
        rows = [rows[(step * len(rows)) // most - 1] for step in range(1, most + 1)]
    print_table(title, ["snapshot", "cohort", "AUC", _FOUND, "verdict", "privacy\nalerts"], rows)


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
                auc_cell(findings.one("mia_auc", attack=attack, cohort=cohort)),
                f"{peak.value:.3f}" if peak else "",
                share_cell(findings.one("mia_tpr", attack=attack, cohort=cohort, fpr="0.01")),
            ]
        )
    columns = ["cohort", "members /\nothers", "accuracy\non each", "AUC", "peak\nAUC", _FOUND]
    print_table(f"Snapshot {findings.snapshot}, by the {attack} attack", columns, rows)


def _print_attacks(findings: Findings) -> None:
    cohort = findings.details.get("roc", {}).get("cohort", ALL)
    rows = [
        [
            auc.labels["attack"],
            auc_cell(auc),
            share_cell(findings.one("mia_tpr", **auc.labels, fpr="0.01")),
        ]
        for auc in findings.select("mia_auc", cohort=cohort)
    ]
    if len(rows) > 1:
        print_table(f"Attacks on cohort {cohort}", ["attack", "AUC", _FOUND], rows)


def _print_clients(findings: Findings) -> None:
    attack = _primary(findings)
    shared, own = (
        {reading.labels["client"]: reading for reading in findings.select(metric, attack=attack)}
        for metric in ("mia_client_auc", "mia_client_model_auc")
    )
    clients = sorted(shared | own, key=lambda client: -(own.get(client) or shared[client]).value)
    title = f"AUC by client, by the {attack} attack"
    if len(clients) > _MOST_CLIENTS:
        title += f" (the highest {_MOST_CLIENTS} of {len(clients)})"
    rows = [
        [client, auc_cell(shared.get(client)), auc_cell(own.get(client)) if own else ""]
        for client in sorted(clients[:_MOST_CLIENTS], key=int)
    ]
    if rows:
        print_table(
            title, ["client", "global model,\nall cohorts", "own model,\nlast window"], rows
        )


def _primary(findings: Findings) -> str:
    """The attack that drives alerts, or another if that one could not be made."""
    made = [reading.labels["attack"] for reading in findings.select("mia_auc")]
    primary = findings.verdict.attack if findings.verdict else "loss"
    return primary if primary in made or not made else made[0]
