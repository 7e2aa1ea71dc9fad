"""What a series of reaudits has changed, as a table and sentences or as lines of JSON."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import typer

from ...monitor.alerts.worst import SLICE_AUCS, height
from ...monitor.history.history import Deleted, History
from ...monitor.history.standing import ALERTED, PASSED, UNFACED, UNSURE, gravity
from ...monitor.readings import Findings
from ...monitor.reaudit.reaudit import Reaudited
from .exit_status import STATUS_OF_GRAVITY
from .summary import snapshots_named
from .tables import auc_cell, print_table, say
from .terminal import messages, printable

HOLDS, WITHDRAWN, BLOCKED = "holds", "withdrawn", "blocked before"
PARTLY, OUT_OF_REACH = "incomplete", "out of reach"


@dataclass(frozen=True)
class _Row:
    snapshot: int
    result: str
    gravity: int
    cells: list[str]
    obstacle: str | None
    reason: str
    """Of the verdict that counts."""
    repeated: bool


class ReauditSummary:
    def __init__(self, history: History, *, stored: bool, as_json: bool) -> None:
        self._history, self._stored, self._as_json = history, stored, as_json
        self._rows: list[_Row] = []

    def add(self, made: Reaudited) -> None:
        first = counting = Findings(str(made.snapshot))
        with suppress(Deleted):  # by a monitor, meanwhile
            first = self._history.audit(made.snapshot, original=True) or first
            known = [first, *self._history.reaudits(first.snapshot), made.reaudit]
            counting = max(filter(None, known), key=gravity)
        if gravity(counting) != PASSED:
            result = WITHDRAWN if gravity(first) == PASSED else BLOCKED
        else:
            result = HOLDS if not made.obstacle else PARTLY if made.reaudit else OUT_OF_REACH
        found, reason = made.reaudit, counting.verdict.reason if counting.verdict else ""
        cells = [first.snapshot, _status(first) or "", _status(found) or "-", _worst(found), result]
        weight = max(gravity(counting), UNSURE if made.obstacle else PASSED)
        self._rows.append(
            _Row(made.snapshot, result, weight, cells, made.obstacle, reason, made.repeated)
        )
        if self._as_json:
            line = {"snapshot": first.snapshot, "result": result, "audit": _status(first)}
            line |= {"reaudit": _status(found), "reason": reason, "obstacle": made.obstacle}
            readings = [asdict(reading) for reading in found.readings] if found else []
            typer.echo(json.dumps(line | {"readings": readings}))

    def finish(self, attacks: Sequence[str]) -> int:
        """Returns the exit status."""
        rows, audits = self._rows, self._history.audits()
        unfaced = {int(a.snapshot): a.details[UNFACED] for a in audits if UNFACED in a.details}
        if rows and not self._as_json:
            columns = ["snapshot", "audit", "reaudit", "highest AUC", "pass"]
            print_table(f"Reaudit with {', '.join(attacks)}", columns, [row.cells for row in rows])
        for sentence, style in self._sentences(unfaced, str(audits.past) if audits.past else None):
            if self._as_json:
                messages.print(printable(sentence))
            else:
                say(sentence, style)
        weights = (max(row.gravity, UNSURE * (row.snapshot in unfaced)) for row in rows)
        return STATUS_OF_GRAVITY[max(weights, default=UNSURE)]

    def _sentences(self, unfaced: dict[int, list[str]], past: str | None) -> list[tuple[str, str]]:
        rows, told = self._rows, []
        if not rows:
            told.append(("No stored audit is a pass. Name `all` to attack the others.", "yellow"))
        if repeated := [row.snapshot for row in rows if row.repeated]:
            sentence = (
                f"The results for {snapshots_named(repeated)} are those of an earlier reaudit."
            )
            told.append((f"{sentence} If an attack has changed since, add --again.", "dim"))
        if held := [row.snapshot for row in rows if row.result == HOLDS]:
            told.append((f"The pass holds for {snapshots_named(held)}.", "green"))
        if lost := [row for row in rows if row.result == WITHDRAWN]:
            named = snapshots_named([row.snapshot for row in lost])
            told.append((f"The pass no longer holds for {named}.", "bold red"))
            shown = max(reversed(lost), key=lambda row: row.gravity == ALERTED)
            told.append((f"Snapshot {shown.snapshot}: {shown.reason}", ""))
        for obstacle in dict.fromkeys(row.obstacle for row in rows if row.obstacle):
            named = snapshots_named([row.snapshot for row in rows if row.obstacle == obstacle])
            told.append((f"Out of reach for {named}: {obstacle}.", "yellow"))
        if past:
            told.append((f"{past} The deleted ones are out of reach.", "yellow"))
        if unfaced:
            attacks = " and ".join(dict.fromkeys(a for each in unfaced.values() for a in each))
            sentence = f"`privdrift check` no longer passes {snapshots_named(unfaced)}"
            told.append((f"{sentence} either, for want of a reaudit with {attacks}.", "yellow"))
        if not self._stored:
            told.append(("Nothing was stored, so `privdrift check` answers as before.", "bold"))
        return told


def _status(findings: Findings | None) -> str | None:
    return findings.verdict.status if findings and findings.verdict else None


def _worst(findings: Findings | None) -> str:
    """Of the cohorts, unless a slice has an alert."""
    metrics = ("mia_auc", *SLICE_AUCS) if findings and findings.alerts else ("mia_auc",)
    readings = [r for r in findings.readings if r.metric in metrics] if findings else []
    top = max(readings, key=height, default=None)
    return f"{auc_cell(top)} {top.labels['attack']}" if top else "-"
