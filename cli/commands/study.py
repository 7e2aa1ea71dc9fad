"""`privdrift study`: the papers' experiments. Imports wait until needed."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Overrides

app = typer.Typer(
    help="Run a paper's experiments, or rebuild their report.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def study(
    context: typer.Context,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="paper, cpu, smoke or claims.")
    ] = "cpu",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder, new or to resume. Default: runs/STUDY-PRESET."
        ),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]PATH",
            help="Your copy of the data. For ood, one for each of mnist, fashion and xray.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="CELLS", help="Only cells with these words in their name, as a/b."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=100, help="Run the seeds 1 to N. Default: the preset's."
        ),
    ] = None,
    overrides: Overrides = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=256,
            help="Processes that share the cores; 0 trains in this one. Default: up to 8.",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="List the cells and estimate the time. Writes nothing."),
    ] = False,
) -> None:
    from ..processes.study import Request, run_study

    name = str(context.info_name)
    folder = (out or Path("runs", f"{name}-{preset}")).expanduser()
    request = Request(name, preset, folder, overrides or [], only or [], data or [], seeds, workers)
    run_study(request, dry=dry_run)


app.command("cifar20", help="Leakage on CIFAR-20: by order, by client count and by defence.")(study)
app.command("ood", help="Stable features, accuracy on unseen domains and leakage.")(study)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.")],
) -> None:
    """Write the results, charts and report of a study, finished or not."""
    from ..processes.study import report_study

    report_study(folder.expanduser())
