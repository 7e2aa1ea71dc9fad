"""What the probes of stable features look at: a model, and records that are scored only once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...attacks.scores import margin
from ...attacks.share import Share, numbered, share_of
from ...learners.interfaces import Model
from ...streams.batch import Array, Batch
from ...streams.dataset import Schema
from ...streams.seeds import derive_seed
from ..margins import logits_of
from ..pool.test_sample import in_target_domain
from .evaluation import TEST
from .settings import ProbeSettings
from .units import units_of

MOST_VALUES = 100
"""Of domains with readings of their own, and of an attribute that is inferred."""


@dataclass(frozen=True, eq=False)
class Part:
    """Records, and the model's logits for them as soon as a probe asks."""

    records: Batch
    units: Array
    score: Callable[[], Array]

    @staticmethod
    def of(model: Model, records: Batch) -> "Part":
        return Part(records, units_of(records), partial(logits_of, model, records))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Array) -> "Part":
        return Part(self.records[rows], self.units[rows], lambda: self.logits[rows])

    def __add__(self, other: "Part") -> "Part":
        """With those of the domain, the match and the attributes that both have."""
        ours, theirs = self.records, other.records
        columns = {"domain", "match"} & ours.text().keys() & theirs.text().keys()
        attributes = ours.attributes.keys() & theirs.attributes.keys()
        sides = [
            Batch(
                side.x,
                side.y,
                **{name: getattr(side, name) for name in columns},
                attributes={name: side.attributes[name] for name in attributes},
            )
            for side in (ours, theirs)
        ]
        units = np.concatenate([self.units, other.units])
        return Part(Batch.concat(sides), units, lambda: np.concatenate([self.logits, other.logits]))

    @cached_property
    def logits(self) -> Array:
        return self.score()

    @cached_property
    def margins(self) -> Array:
        return margin(self.logits, self.records.y)

    @cached_property
    def unit_numbers(self) -> Array:
        return numbered(self.units)

    @property
    def accuracy(self) -> Share:
        return share_of(self.logits.argmax(axis=1) == self.records.y, self.unit_numbers)

    @cached_property
    def by_domain(self) -> dict[str, "Part"]:
        """The commonest domains' records, by name."""
        if (domains := self.records.domain) is None:
            return {}
        names, sizes = np.unique(domains, return_counts=True)
        commonest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_VALUES])
        return {name: self[domains == name] for name in names[commonest]}


@dataclass(frozen=True, eq=False)
class View:
    model: Model
    schema: Schema
    settings: ProbeSettings
    seed: int
    members: Part
    holdouts: Part
    evaluation: Mapping[str, Part]
    """By split."""
    attack_size: int | None = None
    """The paper's N: the loss-threshold attack draws twice as many a side. Without it, all."""
    points: int | None = None
    """For randomised AUC. Without it, one for each record."""
    raw_logits: bool = False
    """Whether the attribute attacker reads the logits unscaled, as the paper's does."""

    @property
    def unseen(self) -> Part:
        """Records that never trained: the test records, or else the pool's holdouts."""
        return self.evaluation.get(TEST, self.holdouts)

    @cached_property
    def unseen_anywhere(self) -> Part:
        """With the holdouts, if only targets have test records, as in a user's own data."""
        only_targets = self.holdouts and self.is_target(self.unseen).all()
        return self.unseen + self.holdouts if only_targets else self.unseen

    @cached_property
    def targets(self) -> Part:
        return self.unseen[self.is_target(self.unseen)]

    @cached_property
    def sources(self) -> Part:
        """Unseen records of the domains that train."""
        tests = self.unseen[~self.is_target(self.unseen)]
        return tests if len(tests) else self.holdouts

    def is_target(self, part: Part) -> Array:
        return in_target_domain(part.records, self.schema.sources)

    def seed_for(self, *names: str) -> int:
        """The same at every audit, so that a reading moves only when the model does."""
        return derive_seed(str(self.seed).encode(), *names)
