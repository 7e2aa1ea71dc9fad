"""Processes that train a study's steps. One that dies costs its own step, and is replaced."""

import logging
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

from ...studies.cells import Step
from ...studies.schedule import Failure, Schedule, train_step
from ...studies.store import StepStore
from ...studies.study import Study
from ..config.loading import build_config
from .children import cause_of_death, end_with_parent, speaking_through, starting_children
from .threads import limit_threads

Show = Callable[[float], None]
"""Is told how much of the running steps is done, in steps."""


def use_threads(count: int) -> None:
    limit_threads(build_config({"learner": {"threads": count}}), "learner")


def train_here(study: Study, path: Path, schedule: Schedule, show: Show) -> None:
    while step := schedule.take():
        schedule.close(step, train_step(study, StepStore(path), step, show))
        show(0)


def train_in_workers(
    study: Study, path: Path, schedule: Schedule, show: Show, workers: int, threads: int
) -> None:
    processes: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, Step] = {}
    shares: dict[Connection, float] = {}
    try:
        while schedule.left:
            while len(busy) < workers and (step := schedule.take()):
                idle = (pipe for pipe in processes if pipe not in busy)
                pipe = next(idle, None) or _start(processes, study, path, threads)
                busy[pipe] = step
                # A worker that has died meanwhile is found below, by its closed pipe.
                with suppress(OSError):
                    pipe.send(step)
            for pipe in cast(list[Connection], wait(list(processes))):
                heard = _hear(pipe, processes)
                if isinstance(heard, int | float):
                    shares[pipe] = heard
                elif isinstance(heard, tuple):
                    logging.getLogger(__name__).log(*heard[1:])
                elif pipe in busy:
                    shares.pop(pipe, None)
                    schedule.close(busy.pop(pipe), heard)
                show(sum(shares.values()))
    finally:
        # Every write of a step is atomic, so a worker has nothing to tidy before it goes.
        for process in processes.values():
            process.kill()
        for pipe, process in processes.items():
            process.join()
            pipe.close()


def _start(
    processes: dict[Connection, BaseProcess], study: Study, path: Path, threads: int
) -> Connection:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(study, path, threads, theirs))
    with starting_children():
        process.start()
        processes[ours] = process
    theirs.close()
    return ours


def _hear(
    pipe: Connection, processes: dict[Connection, BaseProcess]
) -> float | tuple | Failure | None:
    """A share of progress, a warning, or how a step ended."""
    try:
        return pipe.recv()
    except (EOFError, OSError):
        process = processes.pop(pipe)
        process.join()
        pipe.close()
        return Failure(f"its worker {cause_of_death(process.exitcode or 1)}.")


def _work(study: Study, path: Path, threads: int, pipe: Connection) -> None:
    say = speaking_through(pipe, logging.WARNING)
    end_with_parent()
    use_threads(threads)
    train = partial(train_step, study, StepStore(path))
    with suppress(EOFError, BrokenPipeError):  # the command is gone
        while True:
            say(train(pipe.recv(), say))
