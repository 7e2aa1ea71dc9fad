"""One holder of records. Both engines run this, and nothing else trains."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

import safetensors.torch

from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.errors import InputError, RunError
from ...streams.formats import Format
from ...streams.seeds import derive_key
from ..interfaces import Epoch, LearnerContext
from ..networks.network import to_safetensors
from ..recipe import Recipe
from ..training.descent import build_descent
from ..training.learner import OPTIMISER, first_network
from ..training.optimisers import build_optimiser, moments_of, restore_moments
from .rounds import Reply, Round, divergence, failure

FORMAT = Format()
_OWN = "client.json"


class Client:
    """Its optimiser lasts from round to round, and only its weights are ever shared."""

    def __init__(
        self, recipe: Recipe, schema: Schema, key: bytes, context: LearnerContext, number: int
    ) -> None:
        self._recipe, self._number = recipe, number
        self.network = first_network(recipe, schema, key)
        self._optimiser = build_optimiser(recipe.learner, self.network)
        # The first client shuffles as a centralised learner does, and alone it is one.
        own_key = key if number == 1 else derive_key(key, "client", number)
        own_context = replace(context, name=f"{context.name}.client-{number}")
        self._descent = build_descent(recipe, self.network, self._optimiser, own_key, own_context)
        self._open: tuple[int, Epoch] | None = None
        self._buffered = 0

    def train(self, shard: Batch, round: Round) -> Reply:
        """Move `network`, into which the caller has put the global model."""
        # Under DP the size of a shard is a secret, and even an empty one takes its noisy steps.
        weight = 1 if self._recipe.dp.enabled else len(shard) + self._buffered
        try:
            losses = self._passes(shard, round)
            if all(map(math.isfinite, losses)) and self.network.is_finite():
                loss = fmean(losses) if losses else None
                reply = Reply(self._number, weight, loss, self._descent.facts())
            else:
                reply = divergence(self._number, self._descent.facts())
        except (InputError, RunError):
            raise
        except Exception as error:
            reply = failure(self._number, error, self._descent.facts())
        self._optimiser.zero_grad()
        if reply.cause:  # its moments may be as spoilt as its weights; its accountant stays
            self._optimiser.state.clear()
        return reply

    def _passes(self, shard: Batch, round: Round) -> list[float]:
        learner, local = self._recipe.learner, self._recipe.federation.local_epochs
        if self._open is None or self._open[0] != round.window:
            self._open = None
            epoch = self._descent.open(shard, round.window, learner.epochs * local)
            self._open = round.window, epoch
        before = (round.number - 1) * local
        losses = [self._open[1](before + number) for number in range(1, local + 1)]
        if self._number in round.closing:
            self._descent.close(shard, round.window)
            self._open, self._buffered = None, min(learner.buffer, self._buffered + len(shard))
        return [loss for loss in losses if loss is not None]

    def parts(self) -> dict[str, bytes]:
        own = json.dumps(FORMAT.write({"buffered": self._buffered})).encode()
        moments = to_safetensors(moments_of(self._optimiser))
        return {_OWN: own, OPTIMISER: moments} | self._descent.parts()

    def restore(self, parts: Mapping[str, bytes]) -> None:
        own = FORMAT.read(json.loads(parts[_OWN]), f"the state of client {self._number}")
        self._open, self._buffered = None, own["buffered"]
        restore_moments(self._optimiser, safetensors.torch.load(parts[OPTIMISER]))
        self._descent.restore(parts)
