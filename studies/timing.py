"""How long a study would take, from a few steps of real training on a sample of its records."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ..learners.factory import build_learner, build_model
from ..learners.interfaces import LearnerContext
from ..learners.recipe import Recipe
from ..learners.settings import LearnerSettings
from ..streams.batch import Batch
from ..streams.dataset import Schema
from ..streams.holdout import Holdout
from .cells import Cell, Setup, Step, steps_of

_KEY = b"timing"
_ENOUGH = 0.6
"""Seconds of work that are enough to time."""


@dataclass(frozen=True)
class Seconds:
    elapsed: float = 0.0
    processor: float = 0.0

    def __add__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.elapsed + other.elapsed, self.processor + other.processor)

    def __mul__(self, times: float) -> "Seconds":
        return Seconds(self.elapsed * times, self.processor * times)


def estimate(time_of: Callable[[Cell], Seconds], steps: Sequence[Step], workers: int) -> Seconds:
    """With workers that each run as fast as this process does now."""
    times = {step.name: time_of(step.cell) for step in steps}
    total = sum(times.values(), Seconds())
    longest = max(
        sum(times[each.name].elapsed for each in steps_of(s.cell, s.seed) if each.name in times)
        for s in steps
    )
    return replace(total, elapsed=max(total.elapsed / workers, longest))


def epoch_time(setup: Setup, schema: Schema, sample: Batch, records: int) -> Seconds:
    """Of one epoch or round over so many records."""
    change = {"learner": setup.learner.model_copy(update={"epochs": 2}), "held_out": False}
    repeats = 1
    if setup.dp.enabled:
        # One step of the usual size. It takes as long at any noise.
        step = {"epsilon": None, "noise": 1.0, "rate": 1.0, "steps": 1}
        change["dp"] = setup.dp.model_copy(update=step)
        records, repeats = math.ceil(records * setup.dp.rate), setup.dp.epoch_steps
    described = setup.model_copy(update=change).model_dump_json()  # a setup cannot be hashed
    return _epoch_time(described, schema, sample, records) * repeats


@cache
def _epoch_time(described: str, schema: Schema, sample: Batch, records: int) -> Seconds:
    setup = Setup.model_validate_json(described)

    def second_epoch(count: int) -> Seconds:
        context = LearnerContext(holdout=Holdout(_KEY, setup.roles))
        learner = build_learner(setup.recipe(count), schema, _KEY, b"", context)
        epochs = learner.learn(sample[:count], 1, 1)
        next(epochs)
        return _timed(lambda: next(epochs))

    least = setup.learner.batch_size * (setup.federation.clients or 2)
    return _extrapolated(second_epoch, least, len(sample), records)


@cache
def scoring_time(name: str, device: str, schema: Schema, sample: Batch, records: int) -> Seconds:
    """Of so many records, by the model of this name."""
    recipe = Recipe(LearnerSettings.model_validate({"model": name}))
    scores = build_model(recipe, schema, device, b"").scores
    scores(sample.x[:64])
    return _extrapolated(lambda n: _timed(lambda: scores(sample.x[:n])), 64, len(sample), records)


def _extrapolated(work: Callable[[int], Seconds], few: int, most: int, wanted: int) -> Seconds:
    """On a line through two sizes, since part of a round's cost does not grow with its records."""
    few = min(few, most, wanted)
    first = work(few)
    busy = max(min(first.elapsed, first.processor), 1e-6)
    many = min(max(round(few * _ENOUGH / busy), 4 * few), most, wanted)
    if busy > _ENOUGH or many < 2 * few:
        return first * (wanted / few)
    second = work(many)
    if second.elapsed <= first.elapsed or second.processor <= first.processor:  # a disturbance
        return second * (wanted / many)
    along = (wanted - few) / (many - few)
    return first * (1 - along) + second * along


def _timed(action: Callable[[], object]) -> Seconds:
    elapsed, processor = time.perf_counter(), time.process_time()
    action()
    return Seconds(time.perf_counter() - elapsed, time.process_time() - processor)
