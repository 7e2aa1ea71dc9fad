"""The run that `soak.py` watches: its data, its config, and its four processes."""

import logging
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np

from privdrift.cli.config.sections import Config
from privdrift.cli.processes.jobs import Job, do_job, jobs_of
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.streams import Batch, Dataset, Schema
from privdrift.streams.dataset import DataSettings
from privdrift.streams.run.folder import RunFolder

WIDTH, CLASSES = 8, 4
LEAD = 3
"""Cohorts that the replay may be ahead of the monitor, as a live source would be."""
SHARED = ("audits", "records", "audit_seconds", "yardstick_seconds")
_COUNT = "SOAK_COHORTS"
"""How the data set learns its length, for which the config has no key."""


def cohorts(settings: DataSettings, seed: int) -> Dataset:
    """A stream of noisy labels, in cohorts of `data.limit` records."""
    size, count = settings.limit or 0, int(os.environ[_COUNT])
    weights = np.random.default_rng(seed).normal(size=(WIDTH, CLASSES))

    def records() -> Iterator[Batch]:
        for number in range(count):
            random = np.random.default_rng([seed, number])
            x = random.normal(size=(size, WIDTH)).astype(np.float32)
            y = (x @ weights + random.gumbel(size=(size, CLASSES))).argmax(axis=1)
            ids = number * size + np.arange(size)
            yield Batch(x, y, id=ids, cohort=np.full(size, f"day-{number:05}"))

    return Dataset(Schema(tuple("abcd"), (WIDTH,)), records, size=size * count)


def tiny(shape: tuple[int, ...], classes: int) -> Any:
    from torch import nn

    return nn.Sequential(nn.Linear(shape[0], 16), nn.ReLU(), nn.Linear(16, classes))


@dataclass(frozen=True)
class Shape:
    cohorts: int
    epochs: int
    records: int
    """In each cohort."""
    audits: int | None
    """For `retention.audits`."""
    pool: int | None = None
    """For `monitor.pool`."""


def config_of(shape: Shape, out: Path, port: int) -> Config:
    os.environ[_COUNT] = str(shape.cohorts)
    keys = {
        "seed": 1,
        "data.name": "soak_run:cohorts",
        "data.limit": shape.records,
        "window.size": shape.records,
        "learner.model": "soak_run:tiny",
        "learner.epochs": shape.epochs,
        "learner.batch_size": 1024,
        "learner.learning_rate": 0.01,
        "learner.precision": "float32",
        "learner.device": "cpu",
        "learner.threads": 1,
        "monitor.device": "cpu",
        "monitor.threads": 1,
        "monitor.port": port,
        "monitor.pool": shape.pool,
        "retention.snapshots": 10,
        "retention.windows": 2,
        "retention.audits": shape.audits,
    }
    return resolve_config(None, out, [f"{k}={v}" for k, v in keys.items() if v is not None])


def start(shape: Shape, config: Config) -> tuple[dict[Job, BaseProcess], Any]:
    """The processes, and an array of the `SHARED` totals, which the monitor keeps up to date."""
    context, folder = get_context("spawn"), open_run(config, replays=True)
    shared = context.Array("d", len(SHARED))
    processes: dict[Job, BaseProcess] = {}
    for job in jobs_of(config):
        arguments = job, shape, config, folder, shared
        processes[job] = context.Process(target=_work, args=arguments, name=job, daemon=True)
        processes[job].start()
    return processes, shared


def _work(job: Job, shape: Shape, config: Config, folder: RunFolder, shared: Any) -> None:
    logging.getLogger("privdrift").setLevel(logging.ERROR)

    def paced(done: float, *_: object) -> None:
        while job == "replay" and done > shared[1] + LEAD * shape.records:
            time.sleep(0.05)

    def timed(done: float, *_: object) -> None:
        yardstick = shared[3] + _yardstick()
        with shared.get_lock():
            shared[:] = [shared[0] + 1, done, time.process_time() - yardstick, yardstick]

    do_job(job, config, folder, timed if job == "monitor" else paced, supervised=True)


def _yardstick() -> float:
    """The CPU time of fixed work like an audit's, which shows how fast the machine is just now."""
    began, values = time.thread_time(), np.sin(np.arange(500.0))
    for _ in range(20):
        np.unique(values.round(2), return_inverse=True)
        {str(n): n for n in range(100)}
    return time.thread_time() - began
