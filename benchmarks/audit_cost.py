"""The monitor's audits of CIFAR-20, against the bare forward passes that they need.

    python benchmarks/audit_cost.py CIFAR_FOLDER

The monitor does all that `privdrift monitor` does, from its start: it reads windows, keeps the
pool, loads and verifies weights, runs every default attack, probe and drift signal, judges,
commits and exports. After each audit its clock stops for the bare passes: the pool through the
model and the reference, the test records and the copies for `learned` through the model, and a new
window's audited records and drift sample through the model before it. Their images are already
tensors, in batches of the fastest size.
"""

import argparse
import logging
import math
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import torch
from trained_run import add_options, copy_of, trained

from privdrift.cli.config.sections import Config
from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.networks.network import Network
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from privdrift.monitor.history.history import History
from privdrift.monitor.probes.perturbations import FEW
from privdrift.streams import Batch
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.transport.evaluation import read_evaluation, read_header
from privdrift.streams.transport.windows import follow_plan

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


class Bare:
    """The passes that the newest audit of a run needed, worked out from its settings."""

    def __init__(self, config: Config, folder: RunFolder, clock: str) -> None:
        self._config, self._path, self._clock = config, folder.path, CLOCKS[clock]
        with run_of(config, folder).connect() as stream:
            self._schema = read_header(stream).schema
            tests = Batch.concat(list(read_evaluation(stream)))
            self._samples = [
                torch.tensor(records.x[:: math.ceil(len(records) / config.drift.sample)])
                for _, records in follow_plan(stream, 1)
            ]
        self._tests = torch.tensor(tests.x[: config.monitor.test_pool])
        store = LEARNER.store(folder.path)
        last = store.manifest(store.numbers()[-1])
        self._network = Network(config.learner.model, self._schema).eval()
        self._network.load_weights(store.read(last, last.model_file(MODEL)))
        trial = partial(self.seconds, [self._tests[:1024]])
        self.rows = min((32, 64, 128, 256), key=lambda rows: min(trial(rows) for _ in range(3)))

    def needed(self) -> tuple[list[torch.Tensor], bool]:
        """The images of each pass, and whether the audit took in a window."""
        with closing(History(self._path)) as history:
            audit = history.audit()
            state, pool = history.resume(self._config.monitor.pool, self._schema)
        assert audit and pool.rows
        if not all(r.value for r in audit.readings if r.metric == "probe_success"):
            raise SystemExit(f"a probe failed, so the audit is not whole: {audit.warnings}")
        pooled = torch.tensor(pool.rows.records.x)
        sets = [pooled] * (1 + self._config.references.offline) + [self._tests]
        opens = audit.details["epoch"] == 1
        if audit.details["end_of_window"]:
            sets += [pooled[pool.newest(state["suspects"][1])]] * FEW
        if opens and pool.window > 1:
            sets += [self._samples[pool.window - 1], pooled[pool.rows.window == pool.window]]
        return sets, opens

    @torch.inference_mode()
    def seconds(self, sets: list[torch.Tensor], rows: int) -> float:
        start = self._clock()
        for images in sets:
            for chunk in images.split(rows):
                self._network(chunk)
        return self._clock() - start


def measure(run: Path, clock: str) -> list[tuple[bool, float, float]]:
    """For each audit: whether it took in a window, its seconds, and those of its bare passes."""
    audits: list[tuple[bool, float, float]] = []
    with copy_of(run) as (config, folder):
        bare, count = Bare(config, folder, clock), len(LEARNER.store(folder.path).numbers())

        def audited(*_: object) -> None:
            nonlocal start
            whole = CLOCKS[clock]() - start
            if len(audits) < count:
                sets, opens = bare.needed()
                passes = bare.seconds(sets, bare.rows)
                audits.append((opens, whole, passes))
                images = sum(map(len, sets))
                print(f"audit {len(audits)}, {images:,} images: {whole:.2f} s / {passes:.2f} s")
            start = CLOCKS[clock]()

        print(f"fastest bare batch: {bare.rows}")
        start = CLOCKS[clock]()
        do_job("monitor", config, folder, audited, supervised=True)
    return audits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu on a busy machine")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with trained(options) as run:
        torch.set_num_threads(1)
        repeats = [measure(run, options.clock) for _ in range(options.repeats)]
    later = [audit for audits in repeats for audit in audits[1:]]
    kinds = {
        "audits that take in a window": [audit for audit in later if audit[0]],
        "audits within a window": [audit for audit in later if not audit[0]],
        "all but the first, which holds the monitor's start": later,
        "all": [audit for audits in repeats for audit in audits],
    }
    for name, audits in kinds.items():
        if audits:
            _, whole, passes = map(sum, zip(*audits, strict=True))
            print(f"audit / bare passes, {name}: {whole / passes:.2f}")


if __name__ == "__main__":
    main()
