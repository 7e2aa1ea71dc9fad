"""A river learner fed by a log, against a bare `learn_one` loop of the same model.

    python benchmarks/river_feed.py [river.logistic ...] [--brokers 127.0.0.1:9092]

The fed learner does everything that `privdrift learn` does: it reads and decodes, assigns roles,
plans windows, and signs, stores and announces snapshots. Both bare loops see the same training
records. One takes them from an array through river's `iter_array`; the other is handed finished
dictionaries, so it is the cost of `learn_one` alone. The records are synthetic.
"""

import argparse
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from river.stream import iter_array

from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config, run_of
from privdrift.learners.loop import learn
from privdrift.learners.river.pipeline import build_pipeline
from privdrift.learners.river.rows import rows_of
from privdrift.learners.settings import RIVER_CLASSIFIERS
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams import Batch, Dataset, Schema
from privdrift.streams.dataset import DataSettings
from privdrift.streams.progress import silent
from privdrift.streams.seeds import derive_key, derive_seed
from privdrift.streams.transport.windows import follow_plan

SCHEMA = Schema(("no", "yes"), (14,), tuple(f"x{number}" for number in range(14)))


def table(settings: DataSettings, seed: int) -> Dataset:
    random, rows = np.random.default_rng(seed), settings.limit
    x = random.normal(size=(rows, *SCHEMA.shape))
    y = x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=rows) > 0
    return Dataset(SCHEMA, lambda: [Batch(x, y, id=np.arange(rows))], size=rows)


def bare(model: Any, pairs: Iterable[tuple[dict, int]]) -> float:
    start = time.perf_counter()
    for row, label in pairs:
        model.learn_one(row, label)
    return time.perf_counter() - start


def measure(out: Path, overrides: list[str]) -> tuple[float, float, float]:
    """Records a second: fed by the log, from an array, and from dictionaries."""
    config = resolve_config(None, out, overrides)
    folder = open_run(config, replays=False)
    do_job("replay", config, folder, silent, supervised=True)
    run = run_of(config, folder)
    seed = derive_seed(derive_key(folder.key, "learner", "model"), "river") % 2**32
    first, second = (build_pipeline(config.learner.model, SCHEMA, seed) for _ in range(2))

    start = time.perf_counter()
    learn(run, LEARNER, config.recipe, config.references)
    fed = time.perf_counter() - start

    with run.connect() as stream:
        windows = [batch[~run.holdout.roles(batch).holdout] for _, batch in follow_plan(stream, 1)]
    records = Batch.concat(windows)
    from_array = bare(first, iter_array(records.x, records.y, list(SCHEMA.features)))
    ready = bare(second, list(zip(rows_of(records.x, SCHEMA), records.y.tolist(), strict=True)))
    return len(records) / fed, len(records) / from_array, len(records) / ready


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(RIVER_CLASSIFIERS))
    parser.add_argument("--brokers", default="")
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    overrides = ["seed=1", f"data.name={__name__}:table", f"data.limit={options.records}"]
    overrides += [f"log.brokers={options.brokers}"]
    print(f"{'model':24}{'fed records/s':>14}{'fed / array':>14}{'fed / dicts':>14}")
    for model in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            results = [
                measure(Path(scratch, str(repeat)), [*overrides, f"learner.model={model}"])
                for repeat in range(options.repeats)
            ]
        # Each loop's best, since other work on the machine can only slow one down.
        fed, array, ready = map(max, zip(*results, strict=True))
        print(f"{model:24}{fed:14,.0f}{fed / array:14.2f}{fed / ready:14.2f}", flush=True)


if __name__ == "__main__":
    main()
