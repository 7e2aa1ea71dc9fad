"""Runs the four jobs as processes of their own, and kills them in the middle of their steps.

A step is a message sent, a snapshot or an audit. After each, a job reports here and waits for leave
to go on. That keeps all four at work through the whole stream, on a machine of any speed.
"""

import logging
import multiprocessing
import time
from collections import deque
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from typing import Any

from own_broker import Broker

from privdrift.cli.config.sections import Config
from privdrift.cli.processes.children import end_with_parent
from privdrift.cli.processes.jobs import Job, do_job
from privdrift.streams.run.folder import RunFolder

UPSTREAM: dict[Job, tuple[Job, ...]] = {
    "replay": (),
    "learner": ("replay",),
    "references": ("learner",),
    "monitor": ("learner", "references"),
}
# A job's process is forked from one that has imported these, so no kill is spent on an import.
PRELOADED = [
    *("fault_driver", "torch._dynamo", "joblib", "privdrift.streams.log.kafka.log"),
    *(f"privdrift.learners.{name}" for name in ("loop", "training.learner", "networks.scoring")),
    *(
        "privdrift.monitor.live.loop",
        "privdrift.monitor.serving.server",
        "privdrift.cli.output.report",
    ),
]
_STALL_SECONDS = 600


@dataclass(frozen=True)
class Kill:
    job: Job
    records: float
    """It is due once the job has come this far."""
    share: float
    """How far into the step it comes, going by the length of the job's last one."""
    resuming: bool = False
    """Whether it strikes the job's next start instead, before that has made a step."""
    process: bool = True
    broker: bool = False


@dataclass(frozen=True)
class Landed:
    kill: Kill
    done: float
    """How far the job had come, which names its step: a message, or a snapshot."""
    working: bool
    """The job had input, and had not finished its step."""


@dataclass(eq=False)
class _Worker:
    job: Job
    kills: deque[Kill]
    process: Any = None
    pipe: Any = None
    done: float = 0
    held: bool = False
    fresh: bool = True
    finished: bool = False
    left: float = 0
    """When it was last let go."""
    lengths: dict[bool, float] = field(default_factory=dict)
    """Of its last step, and under True of its last start."""


class Driver:
    """`window` is the number of records in one."""

    def __init__(
        self, config: Config, folder: RunFolder, broker: Broker, kills: list[Kill], window: int
    ) -> None:
        self._config, self._folder, self._broker, self._window = config, folder, broker, window
        self._workers = {
            job: _Worker(job, deque(kill for kill in kills if kill.job == job)) for job in UPSTREAM
        }
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(PRELOADED)
        self._landed: list[Landed] = []

    def run(self) -> list[Landed]:
        """Raises `RuntimeError` if a job fails or the run stalls."""
        try:
            for worker in self._workers.values():
                self._start(worker)
            while active := [w for w in self._workers.values() if not w.finished]:
                if free := [w for w in active if w.held and self._may_go_on(w, active)]:
                    for worker in free:
                        self._let_go(worker)
                    continue
                if time.monotonic() - max(w.left for w in active) > _STALL_SECONDS:
                    raise RuntimeError(f"the run has stalled: {active}")
                ready = wait([worker.pipe for worker in active], 0.5)
                for worker in active:
                    if worker.pipe in ready:
                        self._hear(worker)
            return self._landed
        finally:
            for worker in self._workers.values():
                if worker.process is not None:
                    worker.process.kill()
                    worker.process.join()

    def _start(self, worker: _Worker) -> None:
        worker.pipe, theirs = self._context.Pipe()
        arguments = worker.job, self._config, self._folder, worker.done, theirs
        worker.process = self._context.Process(target=_work, args=arguments)
        worker.process.start()
        theirs.close()
        worker.held, worker.fresh, worker.left = False, True, time.monotonic()

    def _hear(self, worker: _Worker) -> None:
        try:
            done, seconds = worker.pipe.recv()
        except EOFError:
            worker.process.join()
            if worker.process.exitcode:
                raise RuntimeError(f"the {worker.job} failed by itself") from None
            worker.finished = True
            return
        worker.held = True
        if done is not None:
            worker.lengths[worker.fresh] = seconds
            worker.done, worker.fresh = done, False

    def _due(self, worker: _Worker) -> Kill | None:
        kill = worker.kills[0] if worker.kills else None
        if kill and kill.resuming == worker.fresh and worker.fresh in worker.lengths:
            return kill if kill.resuming or worker.done >= kill.records else None
        return None

    def _may_go_on(self, worker: _Worker, active: list[_Worker]) -> bool:
        """A job keeps within two windows of the next, and a victim waits until it has input."""
        following = active[active.index(worker) + 1 :]
        if following and worker.done >= following[0].done + 2 * self._window:
            return False
        if self._due(worker) is None:
            return True
        sources = [self._workers[job] for job in UPSTREAM[worker.job]]
        fed = all(s.finished or s.done >= worker.done + self._window for s in sources)
        return fed and self._broker.is_up()

    def _let_go(self, worker: _Worker) -> None:
        kill = self._due(worker)
        worker.held, worker.left = False, time.monotonic()
        worker.pipe.send(None)
        if kill is None or not self._broker.is_up():
            return
        if worker.pipe.poll(kill.share * min(worker.lengths[worker.fresh], 5)):
            # The step was shorter than the last, so the kill comes sooner in the next.
            worker.kills[0] = replace(kill, share=kill.share / 2, resuming=False)
            return
        worker.kills.popleft()
        working = True
        if kill.process:
            worker.process.kill()
        if kill.broker:
            self._broker.kill()
            self._broker.start()
        if kill.process:
            worker.process.join()
            working = not _has_message(worker.pipe)
            self._start(worker)
        self._landed.append(Landed(kill, worker.done, working))


def _has_message(pipe: Connection) -> bool:
    with pipe:
        try:
            return pipe.recv() is not None
        except (EOFError, ConnectionError):
            return False


def _work(job: Job, config: Config, folder: RunFolder, reached: float, pipe: Connection) -> None:
    def report(done: float | None) -> None:
        nonlocal left
        pipe.send((done, time.monotonic() - left))
        pipe.recv()
        left = time.monotonic()

    def progress(done: float, total: int | None, status: str = "") -> None:
        nonlocal reached
        if done > reached:  # a replay that resumes goes through what it had sent
            reached = done
            report(done)

    end_with_parent()
    logging.basicConfig(filename=folder.path.with_name(f"{folder.path.name}.{job}.log"))
    left = time.monotonic()
    report(None)
    do_job(job, config, folder, progress, supervised=False)
