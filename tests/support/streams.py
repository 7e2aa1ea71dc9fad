"""Small streams whose records say who they are. Configs name them as `support.streams:...`."""

import threading
from dataclasses import replace

import numpy as np

from privdrift.streams import Batch, Dataset, Rejected, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.run.run import Run
from privdrift.streams.transport.windows import WindowSettings

WIDTH = 6


def numbered(start, stop, cohort=None, **columns):
    """The first feature is the record's id divided by 4096, which float32 holds exactly."""
    ids = np.arange(start, stop)
    x = np.stack([np.random.default_rng(i).normal(size=WIDTH) for i in ids])
    x[:, 0] = ids / 4096
    cohorts = None if cohort is None else np.full(len(ids), cohort)
    return Batch(x, (x[:, 1] > 0) + (x[:, 2] > 1).astype(int), id=ids, cohort=cohorts, **columns)


def ids_of(x):
    return np.round(np.asarray(x)[:, 0] * 4096).astype(int)


def dataset_of(*batches, tests=()):
    schema = Schema(("low", "middle", "high"), (WIDTH,))
    return Dataset(schema, lambda: batches, lambda: tests, size=sum(map(len, batches)))


def three_cohorts(settings, seed):
    """With any `data.path`, the third cohort never comes."""
    size = settings.limit or 600
    batches = [numbered(n * size, (n + 1) * size, name) for n, name in enumerate("ABC")]
    tests = [
        numbered(9000 + 100 * n, 9100 + 100 * n, name, split=np.full(100, "test"))
        for n, name in enumerate("ABC")
    ]
    dataset = dataset_of(*batches, tests=tests)

    def stalling():
        yield from batches[:2]
        threading.Event().wait()

    return replace(dataset, records=stalling) if settings.path else dataset


def shifts_at_last(settings, seed):
    """As `three_cohorts`, but a feature that the labels ignore moves in the third."""
    dataset = three_cohorts(settings, seed)
    *_, last = dataset.records()
    last.x[:, -1] += 1
    return dataset


def bare_run(folder, *, window=1000, **log):
    made = RunFolder.create(folder, {}, seed=1)
    holdout = Holdout(made.key, HoldoutSettings())
    return Run(made, LogSettings(**log), holdout, WindowSettings(size=window))


def turns_noisy(settings, seed):
    """Two cohorts of 60 features. The second has random labels, which can only be memorised."""
    random = np.random.default_rng(0)
    x = random.normal(size=(4000, 60))
    y = np.arange(4000) % 2
    x[:2000, 0] += 8 * y[:2000] - 4
    batch = Batch(x, y, id=np.arange(4000), cohort=np.repeat(["calm", "noisy"], 2000))
    return Dataset(Schema(("no", "yes"), (60,)), lambda: [batch], size=4000)


def with_bad_rows(settings, seed):
    """Bad records: one first, two after 150 sound ones, and four after all 200."""
    bad = Rejected("a row", "not JSON")
    items = [bad, numbered(0, 50), numbered(50, 150), bad, bad, numbered(150, 170)]
    items += [numbered(170, 200), *[bad] * 4]
    return replace(dataset_of(), records=lambda: items, size=200)
