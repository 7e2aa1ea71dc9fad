"""`privdrift audit FILE`: the audit of a model that was trained elsewhere."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...streams.errors import InputError
from ...streams.tasks import DEFAULT, check_task
from ..output.terminal import messages, printable
from .options import TaskName

if TYPE_CHECKING:
    from ...monitor.alerts import AlertSettings
    from ...monitor.readings import Findings


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning)


def _prefix(what: str) -> Any:
    return typer.Option(metavar="TEXT", help=f"What precedes the class in columns of {what}.")


def _number(meaning: str) -> Any:
    return typer.Option(metavar="NUMBER", help=meaning)


def audit(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines, Parquet, xlsx or npz.")],
    json: Annotated[bool, typer.Option("--json", help="Print readings, one a line.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    fail_on_alert: Annotated[
        bool,
        typer.Option(
            "--fail-on-alert",
            help="Exit with 3 if the last snapshot has a privacy alert, 4 if it is inconclusive.",
        ),
    ] = False,
    budget: Annotated[float | None, _number("Highest acceptable AUC. [default: 0.6]")] = None,
    exposure: Annotated[
        float | None, _number("Highest acceptable TPR at 1% FPR. [default: 0.05]")
    ] = None,
    rise: Annotated[
        float | None, _number("Least rise in AUC that is worth an alert. [default: 0.02]")
    ] = None,
    member: Annotated[str | None, _column("Whether the model trained on the record.")] = None,
    loss: Annotated[str | None, _column("A value that is lower for members.")] = None,
    score: Annotated[str | None, _column("A value that is higher for members.")] = None,
    label: Annotated[str | None, _column("The true class, or another task's target.")] = None,
    task: TaskName = None,
    prediction: Annotated[str | None, _column("For regression, the model's.")] = None,
    ref_prediction: Annotated[str | None, _column("That of a model that did not see it.")] = None,
    prob_prefix: Annotated[str | None, _prefix("probabilities")] = None,
    logit_prefix: Annotated[str | None, _prefix("logits")] = None,
    ref_loss: Annotated[str | None, _column("The loss of a model that did not see it.")] = None,
    id: Annotated[str | None, _column("The record or person; each counts once.")] = None,
    cohort: Annotated[str | None, _column("Records to be compared among themselves.")] = None,
    snapshot: Annotated[str | None, _column("The version of the model.")] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, if the file leaves it open.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The file's encoding, if not Unicode.")
    ] = None,
) -> None:
    """Audit any model from a file of its losses, scores or class outputs.

    The file has one row a record, with the columns member, and loss or score or label with prob_*
    or logit_*. It may have ref_loss, id, cohort and snapshot. Flags map other names.
    """
    from ...monitor.score_file.audit import audit_score_file
    from ...monitor.score_file.columns import ColumnNames
    from ...monitor.score_file.reader import read_score_file
    from ..output.exit_status import exit_status

    settings = _settings(_given(budget=budget, exposure=exposure, rise=rise))
    if prob_prefix is not None and logit_prefix is not None:
        raise InputError("--prob-prefix and --logit-prefix exclude each other. Give one.")
    if report is not None and report.exists() and file.exists() and report.samefile(file):
        raise InputError(f"--report would overwrite {file}. Give the report another name.")
    names = ColumnNames(
        _given(member=member, loss=loss, score=score, label=label, ref_loss=ref_loss)
        | _given(id=id, cohort=cohort, snapshot=snapshot)
        | _given(prediction=prediction, ref_prediction=ref_prediction),
        _given(prob=prob_prefix, logit=logit_prefix),
        check_task(task or DEFAULT),
    )
    mark = None if decimal is None else "," if decimal is DecimalMark.comma else "."
    records = read_score_file(file, names, encoding=encoding, decimal=mark)
    history = list(audit_score_file(records, settings))

    if json:
        print_json(history)
    else:
        from ..output.summary import print_summary

        print_summary(history)
    if report is not None:
        from ..output.report import write_report

        write_report(history, report, title=file.name)
        messages.print(printable(f"Report: {report}"))
    if fail_on_alert:
        raise typer.Exit(exit_status(history[-1]))


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _settings(lines: dict[str, float]) -> "AlertSettings":
    from pydantic import ValidationError

    from ...monitor.alerts import AlertSettings

    try:
        return AlertSettings.model_validate(lines)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"--{fault['loc'][0]} {fault['input']}: {fault['msg']}.") from None


def print_json(history: "list[Findings]") -> None:
    for findings in history:
        typer.echo("\n".join(reading.to_json() for reading in findings.readings))
    last = history[-1]
    warned = {warning: findings for findings in history for warning in findings.warnings}
    notes = [
        f"note{'' if at is last else f' on snapshot {at.snapshot}'}: {warning}"
        for warning, at in warned.items()
    ]
    notes += [f"no {gap.metric}: {gap.reason}" for gap in last.gaps]
    notes += [f"alert: {alert.message}" for alert in last.alerts]
    if last.verdict:
        weak = " (weak attacks only)" if last.verdict.weak else ""
        notes.append(f"verdict: {last.verdict.status}{weak}: {last.verdict.reason}")
    for note in dict.fromkeys(notes):
        messages.print(printable(note))
