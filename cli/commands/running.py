"""Commands that move a run forward. Imports wait until needed, so that others start quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...streams.errors import InputError
from ...streams.storage.atomic import naming_a_full_disk
from ..output.terminal import messages, printable
from .options import ConfigFile, Out, Overrides, Serve, TaskName

if TYPE_CHECKING:
    from ...streams.run.folder import RunFolder
    from ..config.sections import Config
    from ..processes.jobs import Job


def _column(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=text)


def demo(out: Out = None, serve: Serve = False) -> None:
    """Watch a small model start to leak, in under a minute and offline."""
    from ..run_folder.opening import resolve_config

    # Unless asked to serve, the demo must not fail because the usual port is taken.
    overrides = [] if serve else ["monitor.port=0"]
    _run_all(resolve_config(Path(__file__).parents[1] / "demo.toml", out, overrides), serve)


def run(
    config: Annotated[
        Path | None,
        typer.Argument(metavar="[CONFIG]", help="A TOML file. Default: the run folder's own."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A table, or a folder of images by class.")
    ] = None,
    label: Annotated[str | None, _column("What to predict.")] = None,
    task: TaskName = None,
    text: Annotated[str | None, _column("Free text, to learn from alone.")] = None,
    id: Annotated[str | None, _column("Names each record.")] = None,
    group: Annotated[str | None, _column("The person, if one can have several records.")] = None,
    cohort: Annotated[str | None, _column("Records to be learned and audited together.")] = None,
    time: Annotated[str | None, _column("Dates, whose periods are the cohorts.")] = None,
    period: Annotated[
        str | None, typer.Option(metavar="day|week|month", help="With --time. Default: month.")
    ] = None,
    decimal: Annotated[
        str | None,
        typer.Option(metavar="point|comma", help="The mark, if the file leaves it open."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The file's encoding, if not Unicode.")
    ] = None,
    out: Out = None,
    overrides: Overrides = None,
    serve: Serve = False,
    fail_on_alert: Annotated[
        bool, typer.Option("--fail-on-alert", help="Exit as `privdrift check` would.")
    ] = False,
) -> None:
    """Train a model on your data and audit it, to the end of the stream.

    Start with --data FILE --label COLUMN, or with a CONFIG. Give only --out DIR to resume.

    This runs replay, learn and monitor together. docs/config.md lists the keys for --set.
    """
    from ..config.file_defaults import default_folder, file_overrides
    from ..run_folder.opening import refuse_mistyped_resume, resolve_config

    columns = {"label": label, "id": id, "group": group, "cohort": cohort, "time": time}
    columns["text"] = text
    flags = columns | {"task": task, "period": period, "decimal": decimal, "encoding": encoding}
    if data is not None and config is None:
        out = out or default_folder(data)
    changes = [*file_overrides(data, flags), *(overrides or ())]
    if config is None and out is not None:
        refuse_mistyped_resume(out, changes)
    resolved = resolve_config(config, out, changes)
    if period and not resolved.data.time:
        raise InputError("--period needs a column of dates. Name it with --time.")
    if any(columns.values()) and resolved.data.name in ("cifar20", "digits"):
        raise InputError(f"the data set {resolved.data.name} has no columns. Give --data PATH.")
    status = _run_all(resolved, serve)
    raise typer.Exit(status if fail_on_alert else 0)


def replay(config: ConfigFile, out: Out = None, overrides: Overrides = None) -> None:
    """Send the data set, or the records of your topic, to the log."""
    _run_one("replay", config, out, overrides)


def learn(
    config: ConfigFile,
    out: Out = None,
    overrides: Overrides = None,
    references: Annotated[
        bool, typer.Option("--references", help="Train the reference models instead.")
    ] = False,
) -> None:
    """Train on the log's records, and store snapshots."""
    _run_one("references" if references else "learner", config, out, overrides)


def monitor(config: ConfigFile, out: Out = None, overrides: Overrides = None) -> None:
    """Audit the learner's snapshots, and serve the gauges and the report."""
    _run_one("monitor", config, out, overrides)


def flower(config: ConfigFile, out: Out = None, overrides: Overrides = None) -> None:
    """Keep a Flower SuperLink and the clients' SuperNodes on loopback, for `learn`."""
    from ..processes.flower import keep_flower
    from ..run_folder.opening import resolve_config

    keep_flower(resolve_config(config, out, overrides or ()))


def _run_all(config: "Config", serve: bool) -> int:
    from ..run_folder.closing import close_run
    from ..run_folder.serving import serve_run

    with run_to_the_end(config) as folder:
        status = close_run(config, folder)
    if serve:
        serve_run(config, folder)
    return status


@contextmanager
def run_to_the_end(config: "Config") -> Iterator["RunFolder"]:
    """Gives the folder once all jobs are done, and keeps its claim on it."""
    from ..config.fixed_keys import as_stored
    from ..processes.jobs import check_packages
    from ..processes.supervisor import supervise
    from ..run_folder.closing import close_run
    from ..run_folder.opening import open_run

    check_packages(config, "learner")
    folder = open_run(config, replays=True)
    with naming_a_full_disk(folder.path), folder.claim("run"):
        messages.print(printable(f"Run folder: {folder.path}"))
        with _resumable():
            try:
                supervise(config, folder.pin(as_stored(config)))
            except KeyboardInterrupt:
                if config.data.topic:  # the usual end of such a run, and its reader was killed
                    from ...streams.ingest.loop import log_counts

                    log_counts(folder.path, config.data.topic)
                    close_run(config, folder)
                raise
        yield folder


def _run_one(job: "Job", file: Path, out: Path | None, overrides: list[str] | None) -> None:
    from ..output.progress_bars import progress_bars
    from ..processes.jobs import check_packages, do_job, jobs_of
    from ..run_folder.opening import open_run, resolve_config

    config = resolve_config(file, out, overrides or ())
    if job not in jobs_of(config) and config.trainer.topic:
        raise InputError("this run's trainer is your own (trainer.topic), so privdrift has none.")
    if job not in jobs_of(config):
        raise InputError("this run has no references: references.offline and .online are both 0.")
    check_packages(config, job)
    folder = open_run(config, replays=job == "replay")
    with _resumable(), progress_bars([job]) as bars:
        do_job(job, config, folder, partial(bars.update, job), supervised=False)
        bars.finish(job)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        messages.print("Stopped. Run the same command again to resume.")
        raise
