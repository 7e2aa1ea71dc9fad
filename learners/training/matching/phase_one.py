"""MatchDG's phase 1: a throwaway network learns which records are alike across domains."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from ....streams.batch import Array
from ....streams.errors import InputError
from ....streams.seeds import derive_seed
from ...interfaces import Diverged, LearnerContext
from ...networks.network import Network, build_network
from ...networks.pretrained import load_pretrained
from ...networks.scoring import rows_at_once
from ...objectives.matchdg import contrastive
from ...objectives.step import ramp
from ...recipe import Recipe
from ..feed import Feed
from ..optimisers import build_optimiser
from ..schedule import by_rows
from ..stepper import Stepper
from .table import draw_table, nearest_table
from .validation import Overlap, shared_validation

_EVERY = 5
"""Epochs between one table and the next."""


class Matcher:
    """Keeps nothing from one window to the next, and never touches the learner's own network."""

    def __init__(self, recipe: Recipe, network: Network, context: LearnerContext) -> None:
        self._recipe, self._main, self._context = recipe, network, context
        self._settings = recipe.objective.settled(recipe.learner.objective)
        if set(network.parameters()) == set(network.head.parameters()):
            raise InputError(
                f"the objective {recipe.learner.objective} learns features, but the model "
                f"{network.name!r} has no weights before its last layer. Give it a hidden layer."
            )

    def table(self, feed: Feed, key: bytes) -> Array:
        """Nearest neighbours at the checkpoint that validates best, or else at the last."""
        records, learner = feed.records, self._recipe.learner
        assert records.domain is not None and self._settings.match_epochs is not None
        most = self._settings.match_batch_size or 4 * learner.batch_size
        widest = min(most, learner.batch_size)
        table = draw_table(records.y, records.domain, widest, derive_seed(key, "partners"))
        if table.shape[1] == 1 or records.y.min() == records.y.max():
            return table
        validation = shared_validation(self._context.evaluation, self._main.schema, records.domain)
        overlap = None if validation is None else Overlap(validation)
        torch.manual_seed(derive_seed(key, "weights"))
        network, stepper = self._fresh()
        best, highest, epochs = table, None, self._settings.match_epochs
        for epoch in range(1, epochs + 1):
            batches = _telling(feed, table, most)
            loss = stepper.descend(partial(_loss, ramp(epoch, epochs)), batches)
            if not (math.isfinite(loss) and network.is_finite()):
                raise Diverged(
                    f"learning partners diverged in its epoch {epoch}. The last good snapshot is "
                    "kept. Start a new run with a lower objective.match_learning_rate."
                )
            if epoch % _EVERY and epoch < epochs:
                continue
            table = nearest_table(table, _embed(network, feed.inputs), records.y, records.domain)
            score = None if overlap is None else overlap.score(partial(_embed, network))
            if score is None or highest is None or score > highest:
                best, highest = table, score
        return best

    def _fresh(self) -> tuple[Network, Stepper]:
        learner, main = self._recipe.learner, self._main
        network = build_network(self._recipe, main.schema).to(main.device)
        if learner.weights:
            load_pretrained(network, learner.weights)
        if network.encoder is not None and main.encoder is not None:
            network.encoder.restore(main.encoder.fitted())
        rate = self._settings.match_learning_rate or learner.learning_rate
        optimiser = build_optimiser(learner.model_copy(update={"learning_rate": rate}), network)
        return network, Stepper(network, optimiser, learner.precision)


def _telling(feed: Feed, table: Array, most: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """The steps that have both partners and a second class to tell them from."""
    for places, pairs, _ in by_rows(table, most, feed.home):
        x, y, _ = feed.take(places)
        if pairs is not None and pairs.numel() and (y != y[0]).any():
            yield x, y, feed.send(pairs)


def _loss(share: float, network: Network, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    x, y, pairs = batch
    return share * contrastive(network.with_features(x)[1], y, pairs)


@torch.no_grad()
def _embed(network: Network, x: Tensor | Array) -> Tensor:
    network.eval()
    parts = torch.as_tensor(x).split(rows_at_once(network))
    return torch.cat([network.with_features(part.to(network.device))[1] for part in parts])
