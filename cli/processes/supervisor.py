"""Runs the jobs as processes of their own, and stops them all if one fails."""

import logging
import multiprocessing
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from ...learners.interfaces import Diverged
from ...learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from ...learners.snapshots.store import Damaged
from ...streams.errors import InputError, RunError
from ...streams.run.folder import RunFolder
from ..config.sections import Config
from ..output.progress_bars import Bars, progress_bars
from .children import cause_of_death, end_with_parent, speaking_through, starting_children
from .flower import own_flower
from .jobs import Job, do_job, jobs_of

_log = logging.getLogger(__name__)
_Running = dict[Connection, tuple[Job, BaseProcess]]


def supervise(config: Config, folder: RunFolder) -> None:
    stores = [model_set.store(folder.path) for model_set in (LEARNER, REFERENCES)]
    damaged = [(s, last) for s in stores for last in s.numbers()[-1:] if not s.is_sound(last)]
    with own_flower(config, folder):
        _run_jobs(config, folder, jobs_of(config))
    # Where the stream had ended, the monitor did not wait for the mending.
    if any(store.is_sound(last) for store, last in damaged):
        _run_jobs(config, folder, ["monitor"])


def _run_jobs(config: Config, folder: RunFolder, jobs: list[Job]) -> None:
    running: _Running = {}
    diverged: dict[Job, Diverged] = {}
    try:
        _start(config, folder, jobs, running)
        with progress_bars(jobs) as bars:
            while running:
                for pipe in cast(list[Connection], wait(list(running))):
                    _hear(pipe, running, diverged, bars)
                if _replays_in_vain(config, folder, running, "learner" in diverged):
                    _stop_replay(config, folder, running, bars)
    finally:
        # Every write of a job is atomic, so a job has nothing to tidy before it goes.
        for _, process in running.values():
            process.kill()
        for _, process in running.values():
            process.join()
    if diverged:
        raise diverged.get("learner") or diverged["references"]


def _start(config: Config, folder: RunFolder, jobs: list[Job], running: _Running) -> None:
    context = multiprocessing.get_context("spawn")
    with starting_children():
        for job in jobs:
            listening, speaking = context.Pipe(duplex=False)
            process = context.Process(target=_work, args=(job, config, folder, speaking), name=job)
            process.start()
            speaking.close()
            running[listening] = job, process


def _hear(pipe: Connection, running: _Running, diverged: dict[Job, Diverged], bars: Bars) -> None:
    job, process = running[pipe]
    try:
        kind, *content = pipe.recv()
    except EOFError:
        process.join()
        del running[pipe]
        if status := process.exitcode:
            raise RunError(
                f"the {job} {cause_of_death(status)}, so the others were stopped. Run the same "
                "command again to resume."
            ) from None
        bars.finish(job)
        return
    if kind == "progress":
        bars.update(job, *content)
    elif kind == "log":
        _log.log(*content)
    elif kind == "diverged":
        diverged[job] = Diverged(*content)
        _log.warning("The %s stopped, and the audits go on: %s", job, *content)
    else:
        raise (InputError if kind == "input" else RunError)(*content)


def _replays_in_vain(config: Config, folder: RunFolder, running: _Running, diverged: bool) -> bool:
    """Divergence or a spent DP budget ends the learner before the stream, which may be endless."""
    jobs = {job for job, _ in running.values()}
    if "replay" not in jobs or "learner" in jobs:
        return False
    if diverged or not config.dp.enabled:
        return diverged
    store = LEARNER.store(folder.path)
    try:
        return any(store.manifest(n).facts[MODEL]["budget_spent"] for n in store.numbers()[-1:])
    except Damaged:  # whatever ended the learner, nobody reads further
        return True


def _stop_replay(config: Config, folder: RunFolder, running: _Running, bars: Bars) -> None:
    """The references and the monitor read only planned windows, which are in the log already."""
    pipe = next(pipe for pipe, (job, _) in running.items() if job == "replay")
    job, process = running[pipe]
    process.kill()
    process.join()
    del running[pipe]
    bars.finish(job)
    if config.data.topic:
        from ...streams.ingest.loop import log_counts

        log_counts(folder.path, config.data.topic)


def _work(job: Job, config: Config, folder: RunFolder, pipe: Connection) -> None:
    say = speaking_through(pipe, logging.INFO)

    def progress(done: float, total: int | None, status: str = "") -> None:
        say(("progress", done, total, status))

    end_with_parent()
    try:
        do_job(job, config, folder, progress, supervised=True)
    except Diverged as error:
        say(("diverged", str(error)))
    except (InputError, RunError) as error:
        say(("input" if isinstance(error, InputError) else "run", str(error)))
