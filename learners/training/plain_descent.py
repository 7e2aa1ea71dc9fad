"""Minibatch gradient descent on an objective."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch.optim import Optimizer

from ...streams.batch import Batch
from ...streams.erasure.owners import owner_keys, owners_of
from ...streams.registry import resolve
from ...streams.seeds import derive_key, derive_seed
from ..interfaces import Epoch, LearnerContext
from ..networks.network import Network
from ..objectives import Objective
from ..objectives.refusals import check_classes, check_objective, check_records
from ..objectives.settings import OBJECTIVES
from ..objectives.step import TrainingStep, ramp
from ..recipe import Recipe
from .adversary import Adversary
from .feed import Feed
from .matching.partners import Partners
from .replay_buffer import BUFFER, ReplayBuffer, refill
from .schedule import Pick, by_rows, plain_turn, shuffled
from .stepper import Stepper
from .training_set import TrainingSet

_SCALER = "scaler.safetensors"
_PARTNERS = "partners.safetensors"


class PlainDescent:
    def __init__(
        self,
        recipe: Recipe,
        network: Network,
        optimiser: Optimizer,
        key: bytes,
        context: LearnerContext,
    ) -> None:
        check_objective(recipe)
        check_classes(recipe, network.classes)
        self._recipe, self._settings, self._key = recipe, recipe.learner, key
        self._sources, self._device = network.schema.sources, network.device
        self._task = network.task
        self._objective: Objective = resolve(self._settings.objective, OBJECTIVES, "objective")
        self._stepper = Stepper(network, optimiser, self._settings.precision)
        if self._settings.compile:
            self._stepper.compile(self._settings.batch_size)
        if self._settings.cuda_graph:
            self._stepper.capture()
        self._partners = Partners(recipe, network, key, context)
        self._buffer: ReplayBuffer | None = None
        adversarial = self._settings.objective == "adversarial"
        self._adversary = Adversary(recipe, network, key, context) if adversarial else None

    def open(self, records: Batch, window: int, epochs: int) -> Epoch:
        check_records(self._recipe, records)
        nonmembers = None
        if self._adversary is not None:
            records, aside = self._adversary.split(records)
            if len(aside):
                nonmembers = Feed(TrainingSet(aside.x, aside.y), self._settings, self._device)
        training = self._training_set(records)
        if self._buffer is not None:
            training += self._buffer.records
        if not len(training):
            return lambda _: None
        feed = Feed(training, self._settings, self._device)

        def epoch(number: int) -> float:
            steps = self._steps(feed, window, number, epochs)
            if self._adversary is not None and nonmembers is not None:
                steps = self._adversary.opposing(steps, feed, nonmembers)
            return self._stepper.descend(self._objective, steps)

        return epoch

    def close(self, records: Batch, window: int) -> None:
        self._partners.close()
        if size := self._settings.buffer:
            seed = derive_seed(self._key, "buffer", window)
            rows, owners = self._training_set(records), owner_keys(owners_of(records))
            self._buffer = refill(self._buffer, rows, owners, size, seed)

    def _training_set(self, records: Batch) -> TrainingSet:
        found = TrainingSet.of(records, self._sources)
        return replace(found, y=self._task.training_targets(found.y))

    def _picks(self, feed: Feed, window: int, epoch: int, epochs: int) -> list[Pick]:
        count, most = len(feed.records), self._settings.batch_size
        table = self._partners.table(feed, window, epoch)
        # Seeded after the partners are learned, which a restart skips.
        torch.manual_seed(derive_seed(self._key, "epoch", window, epoch))
        if table is None:
            return shuffled(count, most, feed.home)
        plain = None
        if self._partners.learned:
            key = derive_key(self._key, "plain", window)
            plain = plain_turn(count, len(table), epoch, epochs, key)
        return by_rows(table, most, feed.home, plain)

    def _steps(self, feed: Feed, window: int, epoch: int, epochs: int) -> Iterator[TrainingStep]:
        name, smoothing = self._settings.objective, self._settings.label_smoothing
        settings = self._recipe.objective.settled(name)
        share, done = ramp(epoch, epochs), (window - 1) * epochs + epoch - 1
        for places, pairs, plain in self._picks(feed, window, epoch, epochs):
            originals = feed.originals(places[len(places) - plain :]) if name == "hybrid" else None
            pairs = None if pairs is None else feed.send(pairs)
            yield TrainingStep(
                *feed.take(places),
                pairs,
                settings,
                smoothing,
                share,
                done,
                plain,
                originals,
                task=self._task,
            )

    def facts(self) -> dict[str, Any]:
        return {}

    def parts(self) -> dict[str, bytes]:
        parts = {
            _SCALER: self._stepper.stored(),
            BUFFER: None if self._buffer is None else self._buffer.stored(),
            _PARTNERS: self._partners.stored(),
        }
        if self._adversary is not None:
            parts |= self._adversary.parts()
        return {name: part for name, part in parts.items() if part is not None}

    def restore(self, parts: Mapping[str, bytes]) -> None:
        if _SCALER in parts:
            self._stepper.restore(parts[_SCALER])
        self._buffer = ReplayBuffer.load(parts[BUFFER]) if BUFFER in parts else None
        self._partners.restore(parts.get(_PARTNERS))
        if self._adversary is not None:
            self._adversary.restore(parts)
