"""Commands on what a run has stored. None of them imports torch or needs the log."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...streams.errors import InputError
from ...streams.run.folder import RunFolder
from ..output.terminal import messages, printable, results
from .options import Folder, Overrides, Snapshot

if TYPE_CHECKING:
    from ...monitor.history.history import History

_TOO_WEAK = (
    "The snapshot fails --strict: its audit had no reference model, and an attacker who trains one "
    "can find many more members."
)
_REFERENCE = (
    "Start a new run with references.offline = 1. If this run has references, they were missing: "
    "see that they keep up, and check a later snapshot."
)
_OWN_REFERENCE = "Audit a new run with monitor.audit(model, reference=...)."


def history(
    folder: Folder,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every reading, one a line.")
    ] = False,
) -> None:
    """Show a run's audits."""
    from ..output.summary import print_summary, reaudit_notes

    with _history(folder) as stored:
        if as_json:
            if stored.revision()[1]:
                for sentence in reaudit_notes(stored.audits()):
                    messages.print(f"{sentence} The readings here are the first audits'.")
            if (audits := stored.audits(original=True)).past:
                messages.print(printable(str(audits.past)))
            for findings in audits:
                typer.echo("\n".join(reading.to_json() for reading in findings.readings))
            return
        print_summary(stored.audits(), most_rows=None)
        for time, snapshot, reason in stored.baseline_log():
            line = f"{time}: snapshot {snapshot} was accepted as the baseline: {reason}"
            results.print(printable(line), soft_wrap=True)


def check(
    folder: Folder,
    snapshot: Snapshot = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also exit with 4 if the audit had no reference model.")
    ] = False,
) -> None:
    """Gate a release: exit 0 within budget, 3 on a privacy alert, 4 if inconclusive."""
    from ...learners.snapshots.model_sets import LEARNER
    from ...monitor.api.options import OWN_LOOP
    from ...monitor.history.history import Deleted
    from ..output.exit_status import INCONCLUSIVE, exit_status
    from ..output.summary import print_verdict
    from ..output.tables import say

    with _history(folder) as stored:
        run = RunFolder.open(folder)
        own_loop = OWN_LOOP in run.config
        taken = _models_of_own_loop(folder, stored) if own_loop else LEARNER.store(run).numbers()
        elsewhere = taken and run.bucket and stored.audit() is None
        # The newest snapshot, not the newest audit: an older model's pass says nothing about it.
        number = snapshot or (taken[-1] if taken else None)
        try:
            findings = stored.audit(number)
        except Deleted as reason:
            results.print(f"Verdict: inconclusive, since {reason}")
            raise typer.Exit(INCONCLUSIVE) from None
    if findings is None and snapshot is not None and snapshot > max(taken, default=0):
        known = f"Its newest is {taken[-1]}." if taken else "It has none yet."
        raise InputError(f"{folder} has no snapshot {snapshot}. {known}")
    if findings is None:
        subject = f"Snapshot {number} has not been audited" if number else "There is no snapshot"
        hint = " If the monitor has a folder of its own, name that one." if elsewhere else ""
        results.print(f"Verdict: inconclusive. {subject}.{hint}")
        raise typer.Exit(INCONCLUSIVE)
    print_verdict(findings)
    status = exit_status(findings)
    if strict and not status and findings.verdict and findings.verdict.weak:
        say(f"{_TOO_WEAK} {_OWN_REFERENCE if own_loop else _REFERENCE}", "bold yellow")
        status = INCONCLUSIVE
    raise typer.Exit(status)


def baseline(
    folder: Folder,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept in the history.")],
    snapshot: Snapshot = None,
) -> None:
    """Accept an audit as the baseline that later ones are compared with."""
    if not reason.strip():
        raise InputError("--reason is empty. Say why this level of leakage is accepted.")
    with _history(folder) as stored:
        if (findings := stored.audit(snapshot)) is None:
            subject = f"snapshot {snapshot}" if snapshot else "any snapshot"
            raise InputError(f"{folder} has no audit of {subject}. `privdrift history` lists them.")
        stored.request_baseline(int(findings.snapshot), reason.strip())
    results.print(f"Snapshot {findings.snapshot} is the baseline from the next audit on.")


def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in the run folder.")
    ] = None,
) -> None:
    """Write a run's report as one HTML page that works offline."""
    from ..run_folder.explaining import write_explained_report
    from ..run_folder.opening import stored_config

    run, path = RunFolder.open(folder), out or folder / "report.html"
    with _history(folder) as stored:
        write_explained_report(stored_config(run), run, stored, path, broker=False)
    messages.print(printable(f"Report: {path}"))


def serve(
    source: Annotated[
        Path, typer.Argument(metavar="DIR|CONFIG", help="A run folder, or a run's TOML config.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With CONFIG, the run folder.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Serve a run's last gauges and its report, without auditing."""
    from ..run_folder.opening import resolve_config, stored_config
    from ..run_folder.serving import serve_run

    # A folder may remember an older address than the config has now.
    if source.is_file():
        config = resolve_config(source, out, overrides or ())
        assert config.out is not None
        serve_run(config, RunFolder.open(config.out))
    elif out is not None:
        raise InputError(f"--out goes with a config file, and {source} is none. Leave one out.")
    else:
        run = RunFolder.open(source)
        serve_run(stored_config(run, overrides or ()), run)


def _models_of_own_loop(folder: Path, stored: "History") -> range:
    """Those audited, and the one that is due if records were handed over since."""
    from ...monitor.api.monitor import has_unaudited_records

    newest = stored.audit()
    audited = int(newest.snapshot) if newest else 0
    return range(1, audited + has_unaudited_records(folder, newest) + 1)


@contextmanager
def _history(folder: Path) -> Iterator["History"]:
    from ...monitor.history.history import History

    with closing(History(RunFolder.open(folder).path)) as stored:
        yield stored
