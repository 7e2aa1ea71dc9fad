"""The command that erases units' raw records from a run folder."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from ...streams.errors import InputError
from ...streams.run.folder import RunFolder
from ...streams.storage.atomic import naming_a_full_disk
from ..output.terminal import messages, printable, results
from .options import Folder

if TYPE_CHECKING:
    from ...streams.erasure.owners import WantedUnits
    from ..config.sections import Config

_JOBS = ("run", "replay", "learner", "references", "monitor", "flower", "reaudit")
_DRAFTS = (".exposed.csv.*", ".dead-letters.jsonl.*", "outputs/.*", "clients/.*")
"""What a write that was cut short leaves behind."""


def erase(
    folder: Folder,
    units: Annotated[
        list[str],
        typer.Argument(metavar="UNIT...", help="Groups; in a run without groups, ids."),
    ],
) -> None:
    """Erase the raw records of some units from a stopped run's folder. It cannot be undone."""
    from ...monitor.api.options import OWN_LOOP
    from ...streams.erasure.owners import WantedUnits
    from ..run_folder.opening import stored_config

    if not all(unit.strip() for unit in units):
        raise InputError("a UNIT is empty. Name each by its group or, without groups, by its id.")
    run = RunFolder.open(folder)
    config, own = stored_config(run), run.config.get(OWN_LOOP)
    column = own["group"] or own["id"] if own else config.data.group or config.data.id
    run, wanted = _without_a_strange_bucket(run), WantedUnits(units, column)
    with naming_a_full_disk(folder), ExitStack() as claims:
        clients = (lock.name for lock in folder.glob("locks/client-*"))
        for job in (*_JOBS, *filter(re.compile(r"client-\d+").fullmatch, clients)):
            claims.enter_context(run.claim(job))
        for place, count in _erase(run, wanted):
            if count:
                results.print(f"Erased from {place}: {count:,}")
    kind = f"a value of {column!r}" if column else "a record's id"
    for unit in sorted(wanted.names - wanted.found):
        line = f"No record of {unit!r} is stored here. A unit of this run is named by {kind}."
        results.print(printable(line), soft_wrap=True)
    for caveat in _caveats(config):
        messages.print(caveat)


def _without_a_strange_bucket(run: RunFolder) -> RunFolder:
    """An old folder may name a prefix that was emptied since, or given to another run."""
    from ...streams.run.in_bucket import run_id_in

    if (bucket := run.bucket) is None or (found := run_id_in(bucket)) == run.id:
        return run
    messages.print(
        f"{bucket} holds {'another run' if found else 'no run.json'}, so it is left alone. If this "
        "run has moved, resume it once with its new storage.url, and repeat this."
    )
    return replace(run, config=run.config | {"storage": None})


def _erase(run: RunFolder, wanted: "WantedUnits") -> Iterator[tuple[str, int]]:
    """Each step leaves a run that can go on, so an erasure that is cut short is just repeated."""
    from ...learners.erasure import erase_from_node, erase_from_snapshots
    from ...learners.snapshots.model_sets import LEARNER, REFERENCES
    from ...monitor.erasure import erase_from_history, erase_from_record_store
    from ...streams.erasure.erase import erase_from_journal, erase_from_letters, erase_from_log

    for pattern in _DRAFTS:
        for draft in run.path.glob(pattern):
            draft.unlink()
    if (history := run.path / "history.sqlite").exists():
        yield from zip(
            ("the audit pool", "the exports"), erase_from_history(history, wanted), strict=True
        )
    files = (
        ("your own loop's records", "records.sqlite", erase_from_record_store),
        ("the ingest's unsent and waiting records", "ingest.sqlite", erase_from_journal),
        ("the embedded log", "log.sqlite", erase_from_log),
        ("the copy of the dead letters", "dead-letters.jsonl", erase_from_letters),
        ("the buffers of Flower's nodes", "clients/*.safetensors", erase_from_node),
    )
    for place, pattern, erase_from in files:
        yield place, sum(erase_from(path, wanted) for path in sorted(run.path.glob(pattern)))
    stores = (model_set.store(run) for model_set in (LEARNER, REFERENCES))
    yield "the snapshots' buffers", sum(erase_from_snapshots(store, wanted) for store in stores)


def _caveats(config: "Config") -> Iterator[str]:
    yield "Trained models are unchanged, and records of these units that arrive later are stored."
    if config.learner.river:
        yield "A river model may hold whole records, as river.knn does. Its snapshots still do."
    if config.log.brokers:
        yield (
            "Kafka keeps its copies until its own retention ends. What the run has yet to read "
            "from there is stored again, so repeat this once it has caught up."
        )
    if config.storage.url or config.federation.engine == "flower":
        yield "If the run has other folders, erase in each of them too."
