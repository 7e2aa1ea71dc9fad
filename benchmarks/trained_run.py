"""A run on CIFAR-20 that is trained and not yet audited, for the benchmarks of the monitor."""

import argparse
import multiprocessing
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from privdrift.cli.config.sections import Config
from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.streams.progress import silent
from privdrift.streams.run.folder import RunFolder


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=1, help="1 is the hardest case")
    parser.add_argument("--limit", type=int, default=12_500, help="records of each partition")
    parser.add_argument("--keep", type=Path, help="train into this folder, or use the run there")


@contextmanager
def trained(options: argparse.Namespace) -> Iterator[Path]:
    overrides = [f"data.path={options.data}", "seed=1", f"learner.epochs={options.epochs}"]
    overrides += [f"data.limit={options.limit}"]
    if options.keep and RunFolder.exists(options.keep):
        yield options.keep
        return
    with tempfile.TemporaryDirectory() as scratch:
        config = resolve_config(None, options.keep or Path(scratch, "run"), overrides)
        folder = open_run(config, replays=False)
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
            work = partial(do_job, config=config, folder=folder, progress=silent, supervised=True)
            processes.submit(work, "replay").result()
            list(processes.map(work, ("learner", "references")))
        yield folder.path


@contextmanager
def copy_of(run: Path) -> Iterator[tuple[Config, RunFolder]]:
    """For one monitor to audit from the first snapshot, on one thread of the CPU."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(shutil.copytree(run, Path(scratch, "run")))
        config = resolve_config(
            None, out, ["monitor.threads=1", "monitor.device=cpu", "monitor.port=0"]
        )
        yield config, open_run(config, replays=False)
