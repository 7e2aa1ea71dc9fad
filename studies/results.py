"""All that a study's folder holds so far, and the same as one tidy table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from ..attacks.estimate import Estimate
from ..monitor.readings import Findings, Reading
from .cells import Cell, steps_of
from .folder import Plan, read_plan
from .store import StepStore

ResultRow = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One cell with one seed."""

    cell: Cell
    seed: int
    steps: Sequence[Findings]
    """Those that are finished, from the first."""
    failure: str | None = None

    @property
    def complete(self) -> bool:
        return len(self.steps) == len(self.cell.steps)

    @property
    def columns(self) -> ResultRow:
        return {"cell": self.cell.name, **self.cell.labels, "seed": self.seed}


@dataclass(frozen=True)
class Results:
    plan: Plan
    trials: Sequence[Trial]
    """Of the whole grid, begun or not."""


def read_results(path: Path) -> Results:
    plan, store, trials = read_plan(path), StepStore(path), []
    for cell in plan.cells:
        for seed in plan.seeds_of(cell):
            steps = steps_of(cell, seed)
            found = [each for each in takewhile(bool, map(store.findings, steps)) if each]
            failure = store.failure(steps[len(found)]) if len(found) < len(steps) else None
            trials.append(Trial(cell, seed, found, failure))
    return Results(plan, trials)


def tidy(results: Results) -> list[ResultRow]:
    """One measurement a row. Every row has every column, with None where one does not apply."""
    found = [
        (trial, number, reading)
        for trial in results.trials
        for number, findings in enumerate(trial.steps, 1)
        for reading in findings.readings
    ]
    of_cells = dict.fromkeys(name for cell in results.plan.cells for name in cell.labels)
    of_metrics = dict.fromkeys(name for _, _, reading in found for name in reading.labels)
    return [
        {"cell": None, **of_cells, **trial.columns, "step": number, "metric": reading.metric}
        | {**of_metrics, **reading.labels}
        | {"value": reading.value, "low": reading.low, "high": reading.high}
        for trial, number, reading in found
    ]


def summary(readings: Sequence[Reading | None]) -> Estimate | None:
    """One reading with its 95% interval, or the mean of several, one standard deviation each way.

    None if any is missing, since a mean of the rest would stand for other cells than it claims to.
    """
    known = [reading for reading in readings if reading is not None]
    if not known or len(known) < len(readings):
        return None
    if len(known) == 1:
        return Estimate(known[0].value, known[0].low, known[0].high)
    values = [reading.value for reading in known]
    mean, deviation = fmean(values), stdev(values)
    return Estimate(mean, mean - deviation, mean + deviation)
