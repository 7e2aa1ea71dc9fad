"""The learner fed by a log, against its own steps in memory and against a textbook loop.

    python benchmarks/learner_feed.py CIFAR_FOLDER --brokers 127.0.0.1:9092 [--set learner.epochs=2]

The fed learner does everything that `privdrift learn` does: it connects, reads and decodes, assigns
roles, plans windows, and stores and announces a snapshot after every epoch. The other two only
train, on the same records and from the same first weights. Each side is a process of its own, and
they take turns, an epoch each, so that a change in the machine's speed meets all three. CPU time
counts every thread, and so also the reading that a spare core hides from the clock. Reading ahead
that outlasts an epoch, as it may on a GPU, goes on uncounted during the others' turns.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from kafka import KafkaAdminClient
from textbook import Textbook

from privdrift.cli.config.sections import Config
from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config, run_of
from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.loop import learn
from privdrift.learners.model_names import MODELS
from privdrift.learners.networks.device import choose_device, choose_precision
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.learners.training.learner import TorchLearner
from privdrift.streams import Batch
from privdrift.streams.log.kafka.connection import client_options
from privdrift.streams.progress import silent
from privdrift.streams.registry import resolve
from privdrift.streams.run.run import Run
from privdrift.streams.seeds import derive_key, derive_seed
from privdrift.streams.transport.evaluation import read_evaluation, read_header
from privdrift.streams.transport.windows import follow_plan

FED, MEMORY, TEXTBOOK = "fed", "in memory", "textbook"


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


class Side:
    """Reads its windows and the test records, untimed."""

    def __init__(self, out: Path) -> None:
        self.config = config = resolve_config(None, out, [])
        self.run = run_of(config, open_run(config, replays=False))
        self.key = derive_key(self.run.folder.key, "learner", MODEL)
        torch.set_num_threads(config.learner.threads or 1)
        with self.run.connect() as stream:
            self.schema = read_header(stream).schema
            self.tests = Batch.concat(list(read_evaluation(stream)))

    def window(self, number: int) -> Batch:
        with self.run.connect() as stream:
            _, records = next(follow_plan(stream, number))
        return records[~self.run.holdout.roles(records).holdout]

    def accuracy(self, scores: Callable[[np.ndarray], np.ndarray], records: Batch) -> float:
        tests = self.tests[np.isin(self.tests.cohort, list(set(records.cohort)))]
        return float((scores(tests.x).argmax(axis=1) == tests.y).mean())


def in_memory(side: Side) -> Iterator[tuple[np.ndarray, bytes]]:
    """Each epoch's seconds and weights."""
    learner = TorchLearner(side.config.recipe, side.schema, side.key)
    for window in count(1):
        epochs = learner.learn(side.window(window), window, 1)
        for _ in range(side.config.learner.epochs):
            start = clocks()
            next(epochs)
            yield clocks() - start, learner.snapshot()[WEIGHTS]


def textbook(side: Side) -> Iterator[tuple[np.ndarray, float | None]]:
    """Each epoch's seconds, and at the end of a window the accuracy."""
    settings, (height, width, channels) = side.config.learner, side.schema.shape
    torch.manual_seed(derive_seed(side.key, "weights"))
    factory = resolve(settings.model, MODELS, "model")
    network = factory((channels, height, width), len(side.schema.classes))
    loop = Textbook(network, settings.batch_size, choose_device(settings.device))
    for window in count(1):
        records = side.window(window)
        epoch = loop.open(records.x, records.y)
        for left in reversed(range(settings.epochs)):
            start = clocks()
            epoch()
            yield clocks() - start, None if left else side.accuracy(loop.scores, records)


@cache
def _begun(loop: Callable[[Side], Iterator], out: Path) -> Iterator:
    return loop(Side(out))


def turn(loop: Callable[[Side], Iterator], out: Path) -> tuple:
    return next(_begun(loop, out))


def race(config: Config, run: Run) -> None:
    side, store = Side(run.folder.path), LEARNER.store(run.folder.path)
    model = TorchModel(config.recipe, side.schema, config.learner.device)
    TorchLearner(config.recipe, side.schema, side.key)  # an optimiser's first import takes seconds
    seconds, accuracies, alike, counts = defaultdict(list), defaultdict(list), [], []

    def after_snapshot(others: dict[Callable, ProcessPoolExecutor], *_: object) -> None:
        nonlocal start
        seconds[FED].append(clocks() - start)
        (memory, weights), (plain, accuracy) = (
            process.submit(turn, loop, run.folder.path).result() for loop, process in others.items()
        )
        seconds[MEMORY].append(memory)
        seconds[TEXTBOOK].append(plain)
        manifest = store.manifest(store.numbers()[-1])
        stored, records = store.read(manifest, f"{MODEL}.{WEIGHTS}"), side.window(manifest.window)
        alike.append(stored == weights)
        counts.append(len(records))
        if manifest.end_of_window:
            model.load(stored)
            accuracies[FED].append(side.accuracy(model.scores, records))
            accuracies[TEXTBOOK].append(accuracy)
        took = ", ".join(f"{name} {each[-1][0]:.2f} s" for name, each in seconds.items())
        print(f"window {manifest.window}, epoch {manifest.epoch}: {took}", flush=True)
        start = clocks()

    with ExitStack() as stack:
        others = {
            loop: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for loop in (in_memory, textbook)
        }
        start = clocks()
        learn(run, LEARNER, config.recipe, config.references, partial(after_snapshot, others))
        seconds[FED][-1] += clocks() - start
    report({name: np.array(each) for name, each in seconds.items()}, sum(counts))
    print(f"fed and in memory have the same weights after {sum(alike)} of {len(alike)} epochs")
    for name, each in accuracies.items():
        listed = ", ".join(f"{accuracy:.3f}" for accuracy in each)
        print(f"{name}, test accuracy by window: {listed}; mean {statistics.fmean(each):.3f}")


def report(seconds: dict[str, np.ndarray], records: int) -> None:
    for at, clock in enumerate(("by the clock", "by CPU time")):
        fed = seconds[FED][:, at]
        print(f"{clock}: fed, {records / fed.sum():,.0f} records/s")
        for name in (MEMORY, TEXTBOOK):
            other = seconds[name][:, at]
            print(
                f"  fed / {name}: {other.sum() / fed.sum():.2f} of the speed "
                f"(epochs {min(other / fed):.2f} to {max(other / fed):.2f})"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--brokers", default="", help="without them, the embedded log")
    parser.add_argument("--set", action="append", default=[], help="as in privdrift run")
    options = parser.parse_args()
    # One epoch a window is the hardest case, since every record is read for a single step.
    overrides = [f"data.path={options.data}", f"log.brokers={options.brokers}", "seed=1"]
    overrides += ["learner.epochs=1", "learner.threads=1", *options.set]
    with tempfile.TemporaryDirectory() as scratch:
        config = resolve_config(None, Path(scratch, "run"), overrides)
        settings = config.learner
        if (settings.optimiser, settings.learning_rate, settings.weight_decay) != ("adam", 1e-3, 0):
            parser.error("the textbook loop has Adam as it comes, so leave the optimiser alone")
        device = choose_device(settings.device)
        print(
            f"{settings.model}, batch {settings.batch_size}, on {device} with {settings.threads} "
            f"thread(s), in {choose_precision(settings.precision, device)} against torch.float32, "
            f"fed by {'Kafka' if options.brokers else 'the embedded log'}, "
            f"torch {torch.__version__}"
        )
        folder = open_run(config, replays=False)
        try:
            do_job("replay", config, folder, silent, supervised=True)
            race(config, run_of(config, folder))
        finally:
            if options.brokers and not config.log.prefix:
                with closing(KafkaAdminClient(**client_options(config.log))) as admin:
                    prefix = f"privdrift-{folder.id}"
                    admin.delete_topics([t for t in admin.list_topics() if t.startswith(prefix)])


if __name__ == "__main__":
    main()
