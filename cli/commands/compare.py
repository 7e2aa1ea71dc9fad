"""`privdrift compare`: one config trained in several ways, each as a run on the same coins."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...streams.errors import InputError, RunError
from ..output.terminal import messages, printable
from .options import Overrides
from .running import run_to_the_end

if TYPE_CHECKING:
    from ...monitor.recipes.trial import RecipeTrial
    from ..config.sections import Config


def compare(
    source: Annotated[
        Path,
        typer.Argument(metavar="CONFIG|DIR", help="A TOML config, or a run folder for its own."),
    ],
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="KEY=A,B,…",
            help="A config key and its values; an empty one leaves it out. May be repeated.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Its folder, new or to resume. Default: one in runs/."),
    ] = None,
    overrides: Overrides = None,
    scoring: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="One of the task's measures, such as roc_auc, log_loss or r2."
        ),
    ] = "accuracy",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Train in several ways on the same coins, and name the most useful one within budget."""
    from ...monitor.recipes.compare import check_scoring
    from ...monitor.recipes.comparison import FAILED, choose
    from ...monitor.recipes.pages import write_comparison
    from ...monitor.recipes.store import seed_of
    from ..config.candidates import candidates_of, kept_local

    out = out or Path("runs", f"{source.resolve().stem}-compared")
    candidates, common = candidates_of(vary), list(overrides or ())
    base = _config(source, out, common)
    scoring = check_scoring(scoring, base.data.task)
    if base.data.topic:
        raise InputError(
            "a topic moves on, and every candidate needs the same records. Save some to a file, "
            "and compare on that."
        )
    secret = seed_of(out)
    common += [*kept_local(), f"seed={secret if base.seed is None else base.seed}"]
    trials, folders = dict[str, "RecipeTrial | str"](), dict[str, str]()
    for number, (name, changes) in enumerate(candidates.items(), 1):
        messages.print(printable(f"Candidate {number} of {len(candidates)}: {name}"))
        try:
            config = _in_its_folder(_config(source, out, [*common, *changes]), name)
            folders[name] = str(config.out)
            trials[name] = _trial(config)
        except (InputError, RunError) as error:
            trials[name] = str(error)

    comparison = choose(trials, scoring)
    write_comparison(comparison, out / "report.html")
    if as_json:
        rows = [
            row | {"reason": verdict and verdict.reason, "folder": folders.get(row["name"])}
            for row in comparison.rows
            for verdict in [comparison.findings[row["name"]].verdict]
        ]
        typer.echo(json.dumps({"best": comparison.best, "candidates": rows}, default=asdict))
    else:
        typer.echo("\n".join(map(printable, str(comparison).split("\n"))))
    if comparison.best is not None:
        messages.print(printable(f"Its run: {folders[comparison.best]}"))
    messages.print(printable(f"Report: {out / 'report.html'}"))
    if all(row["status"] == FAILED for row in comparison.rows):
        raise RunError("every candidate failed.")


def _config(source: Path, out: Path, overrides: Sequence[str]) -> "Config":
    from ...streams.run.folder import RunFolder
    from ..run_folder.opening import resolve_config

    if not RunFolder.exists(source):
        return resolve_config(source, out, overrides)
    return resolve_config(None, source, overrides).model_copy(update={"out": out.absolute()})


def _in_its_folder(config: "Config", name: str) -> "Config":
    """Named by all of its config too, so that a changed one never meets another's run."""
    from ..config.fixed_keys import as_stored

    assert config.out is not None
    digest = hashlib.sha256(json.dumps(as_stored(config)).encode()).hexdigest()[:8]
    words = re.sub(r"[^\w.=]+", "-", name, flags=re.ASCII)[:80]
    return config.model_copy(update={"out": config.out / f"{words}-{digest}"})


def _trial(config: "Config") -> "RecipeTrial":
    from ...monitor.history.history import History
    from ...monitor.recipes.run_trial import trial_of

    with run_to_the_end(config) as folder, closing(History(folder.path)) as history:
        return trial_of(history, config.monitor)
