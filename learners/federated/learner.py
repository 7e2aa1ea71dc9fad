"""FedAvg's server: each round sends the global model out, and averages what comes back."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.errors import InputError
from ...streams.holdout import Holdout
from ..interfaces import NO_RUN, WEIGHTS, LearnerContext
from ..networks.pretrained import load_pretrained
from ..recipe import Recipe
from ..snapshots.client_parts import model_part, own_models
from ..training.descent import build_descent
from ..training.learner import first_network
from ..training.optimisers import build_optimiser
from .attendance import Attendance, check_quorum, faults_of
from .average import Average
from .client import Client
from .embedded import Embedded
from .refusals import check_federation
from .rounds import Engine, Reply, Round, plan_rounds
from .shards import clients_of, column_of

_ATTENDANCE = "clients.json"
_log = logging.getLogger(__name__)


class FederatedLearner:
    def __init__(
        self, recipe: Recipe, schema: Schema, key: bytes, context: LearnerContext = NO_RUN
    ) -> None:
        check_federation(recipe)
        self._recipe, self._settings, self._name = recipe, recipe.federation, context.name
        # All models of a run share its key, and so their shards. A study's model has only its own.
        self._holdout = context.run.holdout if context.run else Holdout(key, recipe.holdout)
        self._network = first_network(recipe, schema, key)
        # This descent never trains. Building it refuses now what every client would refuse, and
        # under DP it fixes the encoder to the config's bounds, as theirs do.
        optimiser = build_optimiser(recipe.learner, self._network)
        build_descent(recipe, self._network, optimiser, key, replace(context, run=None))
        self._engine = _engine(recipe, schema, key, context, self._holdout)
        self._attendance = Attendance()
        self._own_models: dict[str, bytes] = {}

    def begin(self) -> None:
        if self._recipe.learner.weights:
            load_pretrained(self._network, self._recipe.learner.weights)

    def learn(self, records: Batch, window: int, first_epoch: int) -> Iterator[float | None]:
        self._check_column(records, window)
        # A snapshot from within this window has been fitted to it already.
        if self._network.encoder is not None and first_epoch == 1:
            self._network.encoder.fit(records.x)
        self._engine.open(records)
        plan = plan_rounds(self._holdout.key, self._settings, window, self._recipe.learner.epochs)
        for round in plan[first_epoch - 1 :]:
            told = [r for r in self._run(round) if r.weight and r.loss is not None]
            losses, weights = np.array([r.loss for r in told]), [r.weight for r in told]
            yield float(np.average(losses, weights=weights)) if told else None

    def _run(self, round: Round) -> list[Reply]:
        average, replies, own = Average(), [], {}
        for reply, network in self._engine.ask(round, self._network):
            replies.append(reply)
            if reply.weight and network is not None:
                average.add(network.body.state_dict(), reply.weight)
                if self._settings.keep_models:
                    own[model_part(reply.client)] = network.weights()
        self._attendance.add(replies)
        check_quorum(replies, round, self._settings)
        if dropped := [reply for reply in replies if reply.cause]:
            where = round.number, round.window, self._name
            _log.warning("Left out of round %d of window %d (%s): %s.", *where, faults_of(dropped))
        if average.weight:
            self._network.body.load_state_dict(average.tensors())
        self._own_models = own
        return replies

    def _check_column(self, records: Batch, window: int) -> None:
        if self._settings.shards != "column":
            return
        strays = set(column_of(records, self._settings)) - set(self._settings.values)
        if strays and self._settings.values:
            _log.warning(
                "Window %d has %d values of %s that federation.values lacks, such as %r. Their "
                "records were dealt to the clients by hash.",
                *(window, len(strays), self._settings.column, min(strays)),
            )

    def facts(self) -> dict[str, Any]:
        return self._attendance.facts()

    def snapshot(self) -> dict[str, bytes]:
        own = {WEIGHTS: self._network.weights(), _ATTENDANCE: self._attendance.dump()}
        return own | self._own_models | self._engine.parts()

    def restore(self, parts: Mapping[str, bytes]) -> None:
        self._network.load_weights(parts[WEIGHTS])
        self._attendance = Attendance.parse(parts[_ATTENDANCE])
        self._own_models = {name: parts[name] for name in own_models(parts).values()}
        self._engine.restore(parts)


def _engine(
    recipe: Recipe, schema: Schema, key: bytes, context: LearnerContext, holdout: Holdout
) -> Engine:
    if not recipe.federation.flower:
        deal = partial(clients_of, holdout=holdout, settings=recipe.federation)
        return Embedded(partial(Client, recipe, schema, key, context), deal)
    if context.run is None:
        raise InputError(
            "Flower's clients read a run's Kafka topics, and a study has none. Leave "
            "federation.engine out."
        )
    from .flower.engine import Flower

    return Flower(recipe, context.run.folder, context.name, first_network(recipe, schema, key))
