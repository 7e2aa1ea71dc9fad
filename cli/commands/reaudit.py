"""The command that audits a run's stored snapshots again, with stronger attacks."""

import re
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from ...streams.errors import InputError
from ...streams.run.folder import RunFolder
from ...streams.storage.atomic import naming_a_full_disk
from .options import Folder

if TYPE_CHECKING:
    from ...monitor.history.history import History

_NO_MODELS = (
    "belongs to your own training loop, and a Monitor never stores a model, so there is none to "
    "attack again. Score its members and holdouts with the stronger attack yourself, and give the "
    "file to `privdrift audit`; may_train() still tells which are which. For later models, begin a "
    'new run with Monitor(..., monitor={"attacks": [...]}), which also has the default attacks of '
    "this release."
)


def reaudit(
    folder: Folder,
    snapshots: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SNAPSHOT]...",
            help="Numbers, ranges such as 3-9, `newest` or `all`. Default: those that passed.",
            show_default=False,
        ),
    ] = None,
    attacks: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Attacks besides the default ones, or module:name."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also repeat those that have faced these attacks.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each snapshot's result, one a line.")
    ] = False,
) -> None:
    """Attack stored snapshots again, and withdraw the passes that no longer hold."""
    from ...monitor.api.options import OWN_LOOP
    from ...monitor.attack_choice import choose_attacks
    from ...monitor.history.history import History
    from ...monitor.reaudit import reaudit as reaudits
    from ..output.progress_bars import progress_bars
    from ..output.reaudits import ReauditSummary
    from ..processes.threads import limit_threads
    from ..run_folder.auditing import past_snapshots
    from ..run_folder.opening import stored_config

    run = RunFolder.open(folder)
    if OWN_LOOP in run.config:
        raise InputError(f"{folder} {_NO_MODELS}")
    config = stored_config(run)
    limit_threads(config, "monitor")
    names = [name.strip() for listed in attacks or () for name in listed.split(",")]
    choice = choose_attacks(filter(None, names), config.references, config.data.task)
    with naming_a_full_disk(folder), run.claim("reaudit"), ExitStack() as stack:
        history = stack.enter_context(closing(History(run.path)))
        chosen = _chosen(history, snapshots or [])
        summary = ReauditSummary(history, stored=not dry_run, as_json=as_json)
        results = reaudits.reaudit(
            history,
            lambda: stack.enter_context(past_snapshots(config, run, history, choice)),
            *(chosen, choice, config.alerts),
            again=again,
            stored=not dry_run,
        )
        with progress_bars(["reaudit"]) as bars:
            for done, result in enumerate(results, 1):
                summary.add(result)
                bars.update("reaudit", done, len(chosen), f"snapshot {result.snapshot}")
        raise typer.Exit(summary.finish(list(choice.attacks)))


def _chosen(history: "History", words: list[str]) -> list[int]:
    from ...monitor.history.standing import PASSED, gravity

    audits = history.audits(original=True)
    passed = {int(audit.snapshot): gravity(audit) == PASSED for audit in audits}
    if not words:
        return [number for number in passed if passed[number]]
    chosen, newest = set[int](), max(passed, default=0)
    for word in words:
        span = {"all": f"1-{newest}", "newest": str(newest)}.get(word, word)
        if not (ends := re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", span)):
            raise InputError(
                f"{word!r} names no snapshot. Give numbers, ranges such as 3-9, `newest` or "
                "`all`, and put commas between attacks."
            )
        first, last = int(ends[1]), int(ends[2] or ends[1])
        if not (found := {number for number in passed if first <= number <= last}):
            deleted = f" {audits.past}" if audits.past and first <= audits.past.through else ""
            raise InputError(
                f"the run has no audit of snapshot {word}. `privdrift history` lists those that "
                f"it has.{deleted}"
            )
        chosen |= found
    return sorted(chosen)
