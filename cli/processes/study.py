"""A study from the command's arguments to its report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from joblib import cpu_count

from ...dashboards.report.wording import listed
from ...streams.errors import InputError, RunError
from ...streams.installation import require, require_supported_system
from ...studies.cells import Cell, Step
from ...studies.folder import agree, claim, draw_plan
from ...studies.page import PAGE, write_report
from ...studies.schedule import Schedule, chains, missing_steps
from ...studies.store import StepStore
from ...studies.study import lay_out, load_study
from ...studies.timing import estimate
from ..config.loading import build_config
from ..output.progress_bars import progress_bars
from ..output.terminal import messages, printable, results
from .study_workers import train_here, train_in_workers, use_threads

_MOST_WORKERS = 8
"""Unless more are asked for: each holds the data and torch, about a gigabyte."""


@dataclass(frozen=True)
class Request:
    study: str
    preset: str
    path: Path
    overrides: Sequence[str]
    only: Sequence[str]
    data: Sequence[str]
    seeds: int | None
    workers: int | None


def run_study(request: Request, *, dry: bool) -> None:
    require_supported_system()
    require("torch")
    study, path, store = load_study(request.study), request.path, StepStore(request.path)
    cells, chosen = lay_out(
        study, request.preset, request.overrides, request.only, build_config, request.data
    )
    plan = draw_plan(request.study, request.preset, cells, chosen, request.seeds or 1)
    if dry:
        agree(path, plan)
        return _rehearse(request, chosen, missing_steps(store, chosen, request.seeds))
    with claim(path, plan) as plan:
        steps = missing_steps(store, chosen, request.seeds)
        messages.print(printable(f"Study folder: {path}. Steps to train: {len(steps):,}."))
        schedule = Schedule(store, plan, steps)
        try:
            if steps:
                _train(request, schedule, *_share_cores(request, steps))
        except KeyboardInterrupt:
            messages.print("Stopped. Run the same command again to resume.")
            raise
        report_study(path)
    if schedule.failures:
        raise _fault(schedule, store)


def report_study(path: Path) -> None:
    trials = write_report(path).trials
    _say(f"Complete: {sum(trial.complete for trial in trials):,} of {len(trials):,} cells.")
    _say(f"Report: {path / PAGE}")


def _share_cores(request: Request, steps: Sequence[Step]) -> tuple[int, int]:
    """How many workers, and the threads of each."""
    cores, threads = cpu_count(), steps[0].cell.setup.learner.threads
    usual = min(max(1, cores // (threads or 1)), _MOST_WORKERS)
    workers = min(usual if request.workers is None else max(1, request.workers), chains(steps))
    return workers, threads or max(1, cores // workers)


def _train(request: Request, schedule: Schedule, workers: int, threads: int) -> None:
    study = load_study(request.study)
    with progress_bars([request.study]) as bars:
        told = 0

        def show(running: float) -> None:
            nonlocal told
            for step, failure in schedule.failures[told:]:
                messages.print(printable(f"{step.name} failed: {failure.message}"))
            told, done = len(schedule.failures), schedule.total - schedule.left
            status = f"{done:,} of {schedule.total:,} steps"
            bars.update(request.study, done + running, schedule.total, status)

        if request.workers == 0:
            use_threads(threads)
            train_here(study, request.path, schedule, show)
        else:
            train_in_workers(study, request.path, schedule, show, workers, threads)


def _fault(schedule: Schedule, store: StepStore) -> InputError | RunError:
    steps = defaultdict(list)
    for step, failure in schedule.failures:
        steps[failure.message].append(step.name)
    message, names = next(iter(steps.items()))
    others = f" Other faults: {len(steps) - 1}." if len(steps) > 1 else ""
    bad_input = all(failure.bad_input for _, failure in schedule.failures)
    return (InputError if bad_input else RunError)(
        f"{listed(names)} failed: {message.rstrip('.')}.{others} See "
        f"{store.failure_file(schedule.failures[0][0])}. What finished is kept, and the same "
        "command tries the rest again."
    )


def _rehearse(request: Request, chosen: Sequence[Cell], steps: Sequence[Step]) -> None:
    _say(f"Cells: {' '.join(cell.name for cell in chosen)}")
    _say(f"Steps to train: {len(steps):,}")
    if not steps:
        return
    workers, threads = _share_cores(request, steps)
    use_threads(threads)
    time = estimate(load_study(request.study).estimate, steps, workers)
    _say(f"Processor time: about {_duration(time.processor)}")
    _say(f"Elapsed time: about {_duration(time.elapsed)} (workers: {workers}, threads: {threads})")


def _duration(seconds: float) -> str:
    """
    >>> _duration(42), _duration(3300), _duration(20_000)
    ('42 s', '55 min', '5.6 h')
    """
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _say(line: str) -> None:
    results.print(printable(line), soft_wrap=True)
