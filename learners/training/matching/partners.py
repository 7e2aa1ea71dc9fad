"""Who trains beside whom: the match table that an objective calls for in each epoch."""

import logging

import numpy as np
import safetensors.numpy

from ....streams.batch import Array
from ....streams.seeds import derive_key, derive_seed
from ...interfaces import LearnerContext
from ...networks.network import Network
from ...objectives.perfect_match import objects
from ...recipe import Recipe
from ..feed import Feed
from .phase_one import Matcher
from .table import draw_table

_SIZE = "records"
_log = logging.getLogger(__name__)


class Partners:
    def __init__(
        self, recipe: Recipe, network: Network, key: bytes, context: LearnerContext
    ) -> None:
        self._learner, self._key = recipe.learner, key
        name = recipe.learner.objective
        self._perfect = name == "perfect_match"
        self._draw = "redrawn" if self._perfect else recipe.objective.settled(name).partners
        self._matcher = Matcher(recipe, network, context) if name in ("matchdg", "hybrid") else None
        self._learned: dict[int, Array] = {}
        self._size = 0
        """Of the training set whose places the learned table holds."""
        self._warned = False

    @property
    def learned(self) -> bool:
        return self._matcher is not None

    def table(self, feed: Feed, window: int, epoch: int) -> Array | None:
        """None if the records train one by one."""
        records = feed.records
        if self._matcher is not None:
            # An erasure between two epochs takes records out, which moves the places of the rest.
            if window not in self._learned or self._size != len(records):
                key = derive_key(self._key, "matcher", window)
                self._learned, self._size = {window: self._matcher.table(feed, key)}, len(records)
            table = self._learned[window]
        elif self._draw is not None:
            assert records.domain is not None
            kinds = records.y
            if self._perfect:
                assert records.match is not None
                kinds = objects(records.y, records.match)
            turn = epoch if self._draw == "redrawn" else 0
            seed, most = derive_seed(self._key, "partners", window, turn), self._learner.batch_size
            original = self._draw == "original"
            table = draw_table(kinds, records.domain, most, seed, with_replacement=original)
        else:
            return None
        # With a buffer, the first of several domains in turn is expected to be alone.
        if table.shape[1] == 1 and not self._warned and (window > 1 or not self._learner.buffer):
            self._warned = True
            _log.warning(
                "No record of window %d has a partner in another domain, so %s has nothing to "
                "compare. Where domains arrive in turn, partners come from learner.buffer.",
                window,
                self._learner.objective,
            )
        return table

    def close(self) -> None:
        self._learned = {}

    def stored(self) -> bytes | None:
        """The open window's learned table, so that a restart need not learn it again."""
        tables = {str(window): np.ascontiguousarray(t) for window, t in self._learned.items()}
        return safetensors.numpy.save(tables | {_SIZE: np.array([self._size])}) if tables else None

    def restore(self, stored: bytes | None) -> None:
        tables = {} if stored is None else safetensors.numpy.load(stored)
        self._size = int(tables.pop(_SIZE, [0])[0])
        self._learned = {int(window): table for window, table in tables.items()}
