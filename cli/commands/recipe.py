"""`privdrift recipe`: the audit of a way of training, on a table file."""

import inspect
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...streams.errors import InputError, suggestion
from ...streams.registry import resolve
from ...streams.tasks import DEFAULT, check_task
from ..output.terminal import messages, printable
from .audit import DecimalMark, print_json
from .options import TaskName

if TYPE_CHECKING:
    from ...streams.tables.piece import Piece


class OutputKind(StrEnum):
    logits = "logits"
    probabilities = "probabilities"


class UnitKind(StrEnum):
    auto = "auto"
    content = "content"


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning)


def recipe(
    data: Annotated[
        Path, typer.Option(metavar="FILE", help="CSV, TSV, JSON Lines, Parquet or xlsx.")
    ],
    label: Annotated[str, _column("What to predict.")],
    model: Annotated[
        str,
        typer.Option(
            metavar="MODULE:NAME", help="An estimator, its class, or a function of the records."
        ),
    ],
    task: TaskName = None,
    text: Annotated[str | None, _column("Free text, which is all that the model gets.")] = None,
    id: Annotated[str | None, _column("Names each record.")] = None,
    group: Annotated[str | None, _column("The person, if one can have several records.")] = None,
    attribute: Annotated[list[str] | None, _column("Slices the audit. May be repeated.")] = None,
    ignore: Annotated[list[str] | None, _column("Is no feature. May be repeated.")] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Highest acceptable AUC. [default: 0.6]")
    ] = None,
    exposure: Annotated[
        float | None,
        typer.Option(metavar="NUMBER", help="Highest acceptable TPR at 1% FPR. [default: 0.05]"),
    ] = None,
    outputs: Annotated[
        OutputKind | None, typer.Option(help="What the model returns, if it is a function.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="The class of each output of a function.")
    ] = None,
    unit: Annotated[
        UnitKind, typer.Option(help="With content, exact copies of a record share its fold.")
    ] = UnitKind.auto,
    seed: Annotated[int | None, typer.Option(help="Deals the same folds each time.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Fits at a time.")] = 1,
    json: Annotated[bool, typer.Option("--json", help="Print readings, one a line.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    fail_on_alert: Annotated[
        bool, typer.Option("--fail-on-alert", help="Exit as `privdrift check` would.")
    ] = False,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, if the file leaves it open.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The file's encoding, if not Unicode.")
    ] = None,
) -> None:
    """Audit your own way of training on a table, by 15 fits and with no run folder."""
    from ...monitor import audit_recipe
    from ...streams.columns.targets import label_columns
    from ...streams.columns.typed import typed_table
    from ...streams.tables.reader import read_table
    from ..output.exit_status import exit_status
    from ..output.summary import print_summary

    if report is not None and report.exists() and data.exists() and report.samefile(data):
        raise InputError(f"--report would overwrite {data}. Give the report another name.")
    fit = _recipe(model)
    mark = None if decimal is None else "," if decimal is DecimalMark.comma else "."
    expected = [name for name in (label, id, group) if name]
    pieces = list(read_table(data, expect=expected, encoding=encoding, decimal=mark))
    task = check_task(task or DEFAULT)
    labels = [_found(pieces, name) for name in label_columns(label, task, pieces[0].columns)]
    id, group, text = (name and _found(pieces, name) for name in (id, group, text))
    table = typed_table(pieces, [name for name in (id, group, text) if name])
    unused = {*labels, id, group, *(_found(pieces, name) for name in ignore or ())}
    lines = {"budget": budget, "exposure": exposure}
    findings = audit_recipe(
        table.to_pandas() if find_spec("pandas") else table,
        fit,
        task=task,
        label=",".join(labels),
        text=text,
        id=id,
        group=group,
        features=None if text else [name for name in table.column_names if name not in unused],
        outputs=None if outputs is None else outputs.value,
        classes=classes and classes.split(","),
        holdout={"unit": unit.value},
        monitor={"attributes": [_found(pieces, name) for name in attribute or ()]},
        alerts={name: line for name, line in lines.items() if line is not None},
        seed=seed,
        n_jobs=jobs,
        report=report,
    )
    (print_json if json else print_summary)([findings])
    if report is not None:
        messages.print(printable(f"Report: {report}"))
    raise typer.Exit(exit_status(findings) if fail_on_alert else 0)


def _recipe(name: str) -> Any:
    """A class, or a function without parameters, makes the estimator."""
    if ":" not in name:
        raise InputError(f"--model takes module:name, such as sklearn.svm:SVC, not {name!r}.")
    found = resolve(name, {}, "model")
    if inspect.isclass(found) or (
        inspect.isfunction(found) and not inspect.signature(found).parameters
    ):
        try:
            return found()
        except Exception as error:
            raise InputError(f"{name}() failed with {type(error).__name__}: {error}") from error
    return found


def _found(pieces: "list[Piece]", name: str) -> str:
    """The file's own spelling of a column's name."""
    for piece in pieces:
        if found := name if name in piece.columns else piece.find(name):
            return found
    offer = suggestion(name, pieces[0].columns)[:500]
    raise InputError(f"{pieces[0].source.name} has no column {name!r}. {offer}")
