"""The command that says who leaks in an audited snapshot, and probably why."""

import json
from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer

from ...streams.errors import InputError
from ...streams.run.folder import RunFolder
from .options import Folder, Snapshot


def explain(
    folder: Folder,
    snapshot: Snapshot = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also slice by this column. May be repeated."),
    ] = None,
    ids: Annotated[
        bool, typer.Option("--ids", help="List the ids of the most exposed members.")
    ] = False,
) -> None:
    """Say which records leak in an audited snapshot, probably why, and what to try."""
    from ...monitor.history.history import History
    from ..output.tables import say
    from ..run_folder.explaining import explain_audit
    from ..run_folder.opening import stored_config

    run = RunFolder.open(folder)
    with closing(History(run.path)) as history:
        if (audit := history.audit(snapshot)) is None:
            subject = f"snapshot {snapshot}" if snapshot else "any snapshot"
            raise InputError(f"{folder} has no audit of {subject}. `privdrift history` lists them.")
        found = explain_audit(stored_config(run), run, history, audit, by=by or (), ids=ids)
    status = audit.verdict.status if audit.verdict else None
    if as_json:
        known = {"snapshot": audit.snapshot, "verdict": status}
        typer.echo(json.dumps(known | asdict(found)))
    else:
        say(f"Snapshot {audit.snapshot}: {status or 'no verdict'}.", "bold")
        typer.echo(str(found))
