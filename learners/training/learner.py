"""Gradient descent on one window after another, with all records in one place."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import safetensors.torch
import torch

from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.seeds import derive_seed
from ..interfaces import NO_RUN, WEIGHTS, Diverged, LearnerContext
from ..networks.device import choose_device
from ..networks.network import Network, build_network, to_safetensors
from ..networks.pretrained import load_pretrained
from ..recipe import Recipe
from .descent import build_descent
from .optimisers import build_optimiser, moments_of, restore_moments

OPTIMISER = "optimiser.safetensors"


def first_network(recipe: Recipe, schema: Schema, key: bytes) -> Network:
    """With the weights that training starts from, centralised or federated."""
    torch.manual_seed(derive_seed(key, "weights"))
    network = build_network(recipe, schema)
    network.lay_out(channels_last=recipe.learner.channels_last)
    return network.to(choose_device(recipe.learner.device))


class TorchLearner:
    def __init__(
        self, recipe: Recipe, schema: Schema, key: bytes, context: LearnerContext = NO_RUN
    ) -> None:
        self._settings, self._network = recipe.learner, first_network(recipe, schema, key)
        self._optimiser = build_optimiser(recipe.learner, self._network)
        self._descent = build_descent(recipe, self._network, self._optimiser, key, context)

    def begin(self) -> None:
        if self._settings.weights:
            load_pretrained(self._network, self._settings.weights)

    def learn(self, records: Batch, window: int, first_epoch: int) -> Iterator[float | None]:
        # A snapshot from within this window has been fitted to it already.
        if self._network.encoder is not None and first_epoch == 1:
            self._network.encoder.fit(records.x)
        epochs = self._settings.epochs
        train = self._descent.open(records, window, epochs)
        for epoch in range(first_epoch, epochs + 1):
            loss = train(epoch)
            if not (math.isfinite(loss or 0) and self._network.is_finite()):
                raise Diverged(
                    f"training diverged in epoch {epoch} of window {window}: the loss or the "
                    "weights are no longer finite. The last good snapshot is kept. Start a new "
                    "run with a lower learner.learning_rate."
                )
            if epoch == epochs:
                self._descent.close(records, window)
            yield loss

    def facts(self) -> dict[str, Any]:
        return self._descent.facts()

    def snapshot(self) -> dict[str, bytes]:
        moments = to_safetensors(moments_of(self._optimiser))
        return {WEIGHTS: self._network.weights(), OPTIMISER: moments} | self._descent.parts()

    def restore(self, parts: Mapping[str, bytes]) -> None:
        self._network.load_weights(parts[WEIGHTS])
        restore_moments(self._optimiser, safetensors.torch.load(parts[OPTIMISER]))
        self._descent.restore(parts)
