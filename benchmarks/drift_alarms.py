"""False alarms and detections of the drift alerts on seeded streams whose truth is known.

docs/drift.md sums up the tables that it prints.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from river import drift
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.drift.watch import DriftWatch
from privdrift.monitor.readings import Findings
from privdrift.streams.batch import Array, Batch

KINDS = ("concept_drift", "label_drift", "data_drift")
Window = tuple[Batch, Array]
Stream = Callable[[np.random.Generator], Iterable[Window]]
DIGITS = load_digits()
DEFAULTS = DriftSettings()
NO_LEAST_EFFECT = DriftSettings(least_error_rise=0, least_shift=0)


def table(
    rng: np.random.Generator,
    size: int,
    moves: Iterable[float],
    error: float = 0.2,
    full: tuple[float, float, float] = (0.1, 0.15, 0.4),
) -> Iterator[Window]:
    """Ten Gaussian features and two classes, one window for each of `moves`.

    A move of 1 adds `full` to the error rate, the share of class 1 and one feature's mean.
    """
    for move in moves:
        x = rng.normal(size=(size, 10))
        x[:, 0] += move * full[2]
        y = (rng.random(size) < 0.5 + move * full[1]).astype(int)
        yield Batch(x, y), y ^ (rng.random(size) < error + move * full[0])


def digits(rng: np.random.Generator) -> Iterator[Window]:
    """Real images drawn with replacement: their embedding is far from Gaussian."""
    for _ in range(30):
        rows = rng.integers(len(DIGITS.target), size=200)
        y = DIGITS.target[rows]
        yield (
            Batch(DIGITS.images[rows, :, :, None].astype(np.uint8), y),
            y + (rng.random(200) < 0.1),
        )


def step(size: int) -> Array:
    """A change after 10,000 records, and 20,000 more."""
    return (np.arange(30_000 // size) >= 10_000 // size).astype(float)


def alerts(windows: Iterable[Window], settings: DriftSettings) -> dict[str, list[int]]:
    """For each kind, how many records had passed at the start of each of its episodes."""
    watch, starts, seen = DriftWatch(settings), defaultdict(set), 0
    for records, predicted in windows:
        seen += len(records)
        watch.observe(records, predicted)
        findings = Findings(str(seen), time="")
        watch.report(findings)
        for alert in findings.alerts:
            starts[alert.kind].add(int(alert.since))
    return {kind: sorted(starts[kind]) for kind in KINDS}


def raw_alarm(windows: Iterable[Window]) -> bool:
    """Whether any of river's detectors, as it comes, signals."""
    detectors = (drift.ADWIN(), drift.PageHinkley(), drift.binary.DDM())
    for records, predicted in windows:
        for bit in (records.y != predicted).tolist():
            for detector in detectors:
                detector.update(bit)
                if detector.drift_detected:
                    return True
    return False


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def false_alarms(runs: int) -> None:
    short = partial(table, size=200, moves=[0] * 150)
    improving = partial(table, size=2000, moves=np.linspace(1, 0, 15), full=(0.6, 0, 0))
    trivial = partial(table, size=2000, moves=step(2000), full=(0.02, 0.03, 0.08))
    cases: list[tuple[str, Stream, DriftSettings]] = [
        ("1,000 windows of 10", partial(table, size=10, moves=[0] * 1000), DEFAULTS),
        ("150 windows of 200, 2% errors", partial(short, error=0.02), DEFAULTS),
        ("150 windows of 200, 50% errors", partial(short, error=0.5), DEFAULTS),
        ("The same, least effects 0", partial(short, error=0.5), NO_LEAST_EFFECT),
        ("50 windows of 2,000", partial(table, size=2000, moves=[0] * 50), DEFAULTS),
        ("Errors fall from 80% to 20%", improving, DEFAULTS),
        ("A trivial shift", trivial, DEFAULTS),
        ("Digit images, 30 windows of 200, least effects 0", digits, NO_LEAST_EFFECT),
    ]
    row(f"Stream (of {runs} runs, those that ever alert)", *KINDS, "river's defaults alone")
    row(*["---"] * 5)
    for number, (name, stream, settings) in enumerate(cases):
        seeds = [(number, run) for run in range(runs)]
        found = [alerts(stream(np.random.default_rng(seed)), settings) for seed in seeds]
        raw = sum(raw_alarm(stream(np.random.default_rng(seed))) for seed in seeds)
        row(name, *(sum(bool(run[kind]) for run in found) for kind in KINDS), raw)


def detections(runs: int) -> None:
    creep = np.r_[np.zeros(5), np.linspace(0, 1, 41)[1:]]
    cases = [
        ("Step, windows of 2,000", 2000, step(2000)),
        ("Step, windows of 200", 200, step(200)),
        ("Creep over 80,000 records", 2000, creep),
    ]
    row("Change", "Kind", f"Caught, of {runs}", "As exactly one alert", "Median delay, records")
    row(*["---"] * 5)
    for number, (name, size, moves) in enumerate(cases, 100):
        streams = (table(np.random.default_rng((number, run)), size, moves) for run in range(runs))
        found = [alerts(stream, DEFAULTS) for stream in streams]
        for kind in KINDS:
            delays = [[at - 10_000 for at in run[kind] if at > 10_000] for run in found]
            caught = [run[0] for run in delays if run]
            median = f"{np.median(caught):,.0f}" if caught else "none"
            row(name, kind, len(caught), sum(len(run) == 1 for run in delays), median)


def electricity(folder: Path) -> tuple[Batch, list[Array], tuple[int, ...]]:
    """The records, the rows of each day, and the columns that hold categories."""
    rows = pd.read_csv(folder / "tables/electricity.csv.gz")
    records = Batch(rows.drop(columns="class").to_numpy(float), rows["class"].to_numpy(int))
    return records, np.split(np.arange(len(rows)), len(rows) // 48), ()


def bicycles(folder: Path) -> tuple[Batch, list[Array], tuple[int, ...]]:
    """The class is whether an hour had more hires than the median."""
    rows = pd.read_csv(folder / "tables/bike-sharing-hourly.csv.gz")
    x = rows.drop(columns=["instant", "dteday", "casual", "registered", "cnt"])
    records = Batch(x.to_numpy(float), (rows.cnt > rows.cnt.median()).to_numpy(int))
    coded = x.columns.get_indexer(pd.Index(["season", "weekday", "weathersit"]))
    return records, [np.asarray(day) for day in rows.groupby("dteday").indices.values()], (*coded,)


def firing(records: Batch, predicted: Array, size: int, coded: tuple[int, ...]) -> Array:
    """For each audit after the first, whether each kind fires."""
    watch, audits = DriftWatch(DEFAULTS), []
    for start in range(0, len(records) - size + 1, size):
        window = slice(start, start + size)
        watch.observe(records[window], predicted[window], categorical=coded)
        kinds = watch.report(Findings(str(start), time=""))
        audits.append([kind in kinds for kind in KINDS])
    return np.array(audits[1:])


def clustered(runs: int, folder: Path) -> None:
    """Real streams with whole days shuffled: stationary, but a day's records are alike."""
    row("Stream", "Window", *KINDS, "Any", "Any, in the worst run", "Any, with the days in order")
    row(*["---"] * 8)
    for load in (electricity, bicycles):
        records, days, coded = load(folder)
        scaled = (records.x - records.x.mean(axis=0)) / records.x.std(axis=0)
        predicted = LogisticRegression().fit(scaled, records.y).predict(scaled)
        for size in (200, 336, 1000, 2000):
            orders = (
                np.random.default_rng((size, run)).permutation(len(days)) for run in range(runs)
            )
            streams = (np.concatenate([days[day] for day in order]) for order in orders)
            fired = np.array([firing(records[r], predicted[r], size, coded) for r in streams])
            any_kind = fired.any(axis=2).mean(axis=1)
            in_order = firing(records, predicted, size, coded).any(axis=1).mean()
            shares = *fired.mean(axis=(0, 1)), any_kind.mean(), any_kind.max(), in_order
            row(load.__name__, size, *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--data", type=Path, help="a folder whose tables/ has the real streams")
    given = parser.parse_args()
    false_alarms(given.runs)
    print()
    detections(given.runs)
    if given.data:
        print()
        clustered(given.runs, given.data)
