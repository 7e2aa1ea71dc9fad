"""Audits as tables and sentences for the terminal."""

import re
from collections.abc import Iterable
from itertools import groupby

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.alerts.sentences import subject
from ...monitor.alerts.stories import stories
from ...monitor.alerts.worst import deciding, height, worst, worst_slices
from ...monitor.history.deleted_summary import DeletedSummary, past_of
from ...monitor.history.standing import FACED, OVERRULED, UNFACED, is_withdrawn
from ...monitor.leakage.labels import RELEASES, WHOLE_UNITS
from ...monitor.readings import ALL, RECENT, RECIPE, Alert, Findings, Gap, Reading
from .tables import auc_cell, print_table, say, share_cell
from .terminal import results

_COLOURS = {"over budget": "red", "within budget": "green", "inconclusive": "yellow"}
_MOST_ALERTS = 12
_MOST_CLIENTS = 12
_MOST_GAPS = 4
_MOST_SLICES = 5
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
    causes = {alert: alert for alert in past.alerts} if past else {}
    warned: dict[str, tuple[str, str]] = {}
    last, changed = None, []
    for last in history:
        changed += _changed(last)
        for warning in last.warnings:
            # Warnings that differ only in their numbers make one line, which is the latest.
            kind = re.sub(r"\d[\d,.]*", "", warning)
            warned.pop(kind, None)
            warned[kind] = last.snapshot, warning
        rows.append(_course_row(last))
        for story in stories(last.alerts):
            cause = next((causes[alert] for alert in story.alerts if alert in causes), story.lead)
            causes |= {alert: cause for alert in story.alerts if alert not in causes}
    if last is None:
        results.print("No snapshot has been audited yet.")
        return
    if past:
        _print_past(past, every_alert=most_rows is None)
    if len(rows) > 1:
        _print_course(rows, most_rows, "kept audits" if past else "audits")
    _print_cohorts(last)
    _print_attacks(last)
    _print_slices(last)
    _print_clients(last)
    say(_LEGEND, "dim")
    results.print()
    _print_ended(causes, last)
    earlier = [entry for entry in warned.values() if entry[1] not in last.warnings]
    if (more := len(earlier) - _MOST_WARNINGS) > 0:
        say(f"{more} older warnings are not shown.", "dim")
    for snapshot, warning in earlier[-_MOST_WARNINGS:]:
        say(f"Earlier warning, last at snapshot {snapshot}: {warning}", "yellow")
    for sentence in _notes(changed):
        say(sentence, "bold red")
    print_verdict(last)


def reaudit_notes(history: Iterable[Findings]) -> list[str]:
    """Which passes no longer count."""
    return _notes([each for findings in history for each in _changed(findings)])


def snapshots_named(numbers: Iterable[int]) -> str:
    """
    >>> snapshots_named([4]), snapshots_named([1, 2, 3, 7, 8, 10])
    ('snapshot 4', 'snapshots 1-3, 7-8, 10')
    """
    ordered = sorted(numbers)
    runs = ([n for _, n in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0]))
    spans = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return f"snapshot{'s' * (len(ordered) > 1)} {', '.join(spans)}"


def print_verdict(findings: Findings) -> None:
    if note := findings.details.get("note"):
        say(f"Note: {note}")
    for warning in findings.warnings:
        say(f"Warning: {warning}", "yellow")
    _print_gaps(findings)
    _print_learner(findings)
    told = stories(findings.alerts)
    for story in told[:_MOST_ALERTS]:
        since = "" if RECIPE in findings.details else f", since snapshot {story.lead.since}"
        say(f"ALERT {story.lead.kind}{since}: {story}", "red")
    if more := sum(len(story.alerts) for story in told[_MOST_ALERTS:]):
        say(f"{more} more alerts are firing; the report lists them all.", "red")
    if verdict := findings.verdict:
        weak = " (weak attacks only)" if verdict.weak else ""
        style = f"bold {_COLOURS[verdict.status]}"
        say(f"Verdict on {_audited(findings)}: {verdict.status}{weak}.", style)
        say(verdict.reason)
        failed = sorted({alert.kind for alert in findings.alerts}.intersection(PRIVACY_KINDS))
        if failed and verdict.status == "within budget":
            say(f"The snapshot fails all the same, for {' and '.join(failed)}.", "bold red")


def _audited(findings: Findings) -> str:
    return "the recipe" if RECIPE in findings.details else f"snapshot {findings.snapshot}"


def _changed(findings: Findings) -> list[tuple[str, int]]:
    """What reaudits have done to its pass, if anything."""
    if is_withdrawn(findings):
        return [(OVERRULED, int(findings.snapshot))]
    return [(UNFACED, int(findings.snapshot))] if UNFACED in findings.details else []


def _notes(changed: list[tuple[str, int]]) -> list[str]:
    sentences = {
        OVERRULED: "A reaudit has withdrawn the pass of {}.",
        UNFACED: "The pass of {} does not count until a reaudit confirms it.",
    }
    numbers = {kind: [number for each, number in changed if each == kind] for kind in sentences}
    return [sentences[kind].format(snapshots_named(n)) for kind, n in numbers.items() if n]


def _print_ended(causes: dict[Alert, Alert], last: Findings) -> None:
    """`causes` has, for each alert, the first of those that fired in one story with it."""
    seen = {(alert.kind, alert.cohort, alert.since) for alert in last.alerts}
    ended: dict[Alert, list[Alert]] = {}
    for alert, cause in causes.items():
        if (episode := (alert.kind, alert.cohort, alert.since)) not in seen:
            seen.add(episode)
            ended.setdefault(cause, []).append(alert)
    told = [story for alerts in ended.values() for story in stories(alerts)]
    if more := sum(len(story.alerts) for story in told[:-_MOST_ALERTS]):
        say(f"{more} older alerts that have ended are not shown.", "dim")
    for story in told[-_MOST_ALERTS:]:
        say(f"Ended: {story.lead.kind}, raised at snapshot {story.lead.since}. {story}", "dim")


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
    attacks = _deciding(findings)
    cohort = RECENT if findings.select("audit_records", cohort=RECENT) else ALL
    return [
        findings.snapshot,
        str(findings.details.get("cohort", ALL)),
        auc_cell(_worst(findings, attacks, "mia_auc", cohort=cohort)),
        share_cell(_worst(findings, attacks, "mia_tpr", cohort=cohort, fpr="0.01")),
        (findings.verdict.status if findings.verdict else "")
        + " (pass withdrawn)" * is_withdrawn(findings),
        str(sum(alert.kind in PRIVACY_KINDS for alert in findings.alerts) or ""),
    ]


def _print_course(rows: list[list[str]], most: int | None, what: str) -> None:
    title = "Over time"
    if most is not None and len(rows) > most:
        title += f" ({most} of {len(rows)} {what})"
        rows = [rows[(step * len(rows)) // most - 1] for step in range(1, most + 1)]
    auc = "worst attack's AUC\non the last window"
    print_table(title, ["snapshot", "cohort", auc, _FOUND, "verdict", "privacy\nalerts"], rows)


def _print_cohorts(findings: Findings) -> None:
    attacks, rows = _deciding(findings), []
    measure, heading, style = "accuracy", "accuracy", ".0%"
    if findings.select("mean_absolute_error"):
        measure, heading, style = "mean_absolute_error", "mean error", ".4g"
    for cohort in dict.fromkeys(r.labels["cohort"] for r in findings.select("audit_records")):
        sides = ("member", "holdout")
        counts = (findings.one("audit_records", cohort=cohort, role=side) for side in sides)
        fit = [findings.one(measure, cohort=cohort, split=side) for side in sides]
        auc = _worst(findings, attacks, "mia_auc", cohort=cohort)
        peak = _worst(findings, attacks, "mia_auc_peak", cohort=cohort)
        rows.append(
            [
                cohort,
                " / ".join(f"{count.value:,.0f}" if count else "0" for count in counts),
                " / ".join(format(a.value, style) if a else "-" for a in fit) if any(fit) else "",
                _named_cell(auc, attacks),
                f"{peak.value:.3f}" if peak else "",
                share_cell(_worst(findings, attacks, "mia_tpr", cohort=cohort, fpr="0.01")),
            ]
        )
    columns = ["cohort", "members /\nothers", f"{heading}\non each", "AUC", "peak\nAUC", _FOUND]
    title = f"{_audited(findings)}, by {_whose(attacks)}"
    title = title[0].upper() + title[1:]
    print_table(title + " for each figure" * (len(attacks) > 1), columns, rows)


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


def _print_slices(findings: Findings) -> None:
    """The highest of those with an alert, and the two that no cohort's figure stands for."""
    aucs = worst_slices(findings, _deciding(findings))
    firing = {alert.cohort for alert in findings.alerts} & aucs.keys()
    always = [label for label in (WHOLE_UNITS, RELEASES) if label in aucs]
    ranked = sorted(sorted(firing.difference(always)), key=lambda n: height(aucs[n]), reverse=True)
    title = "Slices, each by its worst attack"
    if len(ranked) > _MOST_SLICES:
        title += f" (the highest {_MOST_SLICES} of {len(ranked)} with an alert)"
    found = worst(findings.select("mia_release_tpr"), ())
    rows = [
        [
            "two releases compared" if label == RELEASES else subject(label),
            aucs[label].labels["attack"],
            auc_cell(aucs[label]),
            share_cell(found[label]) if label in found else "",
            "alert" if label in firing else "",
        ]
        for label in (*ranked[:_MOST_SLICES], *always)
    ]
    if rows:
        print_table(title, ["slice", "attack", "AUC", _FOUND, ""], rows)


def _print_clients(findings: Findings) -> None:
    attacks = _deciding(findings)
    shared = {
        reading.labels["client"]: reading
        for reading in worst(findings.select("mia_client_auc"), attacks).values()
    }
    own = {
        reading.labels["client"]: reading
        for reading in sorted(findings.select("mia_client_model_auc"), key=height)
        if reading.labels["attack"] in attacks
    }
    clients = sorted(shared | own, key=lambda client: -(own.get(client) or shared[client]).value)
    title = f"AUC by client, by {_whose(attacks)}"
    if len(clients) > _MOST_CLIENTS:
        title += f" (the highest {_MOST_CLIENTS} of {len(clients)})"
    rows = [
        [
            client,
            _named_cell(shared.get(client), attacks),
            _named_cell(own.get(client), attacks) if own else "",
        ]
        for client in sorted(clients[:_MOST_CLIENTS], key=int)
    ]
    if rows:
        print_table(
            title, ["client", "global model,\nall cohorts", "own model,\nlast window"], rows
        )


def _deciding(findings: Findings) -> list[str]:
    """The attacks that the verdict went by, or another if none of them could be made."""
    made = [reading.labels["attack"] for reading in findings.select("mia_auc")]
    attacks = deciding(findings.readings, findings.verdict.attack if findings.verdict else "loss")
    attacks = findings.details.get(OVERRULED, {}).get(FACED, attacks)
    return [attack for attack in attacks if attack in made] or made[:1] or attacks


def _worst(findings: Findings, attacks: list[str], metric: str, **labels: str) -> Reading | None:
    return next(iter(worst(findings.select(metric, **labels), attacks).values()), None)


def _whose(attacks: list[str]) -> str:
    return f"the worst of {len(attacks)} attacks" if attacks[1:] else f"the {attacks[0]} attack"


def _named_cell(auc: Reading | None, attacks: list[str]) -> str:
    return f"{auc_cell(auc)} {auc.labels['attack']}" if auc and attacks[1:] else auc_cell(auc)
