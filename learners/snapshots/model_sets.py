"""Which models a process trains, and on whose records.

No other code picks training records, except that `adversarial` sets some unaudited ones aside.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...streams.batch import Array, Batch
from ...streams.holdout import Holdout, Roles
from ...streams.run.folder import RunFolder, bucket_of
from ..settings import ReferenceSettings
from .bucket import BucketBackend
from .store import SnapshotStore

MODEL = "model"
"""The name of the watched model within its snapshots."""


@dataclass(frozen=True)
class ModelSet:
    """Models that step through the windows together and share each snapshot."""

    name: str
    partition: int
    """Of the snapshots topic, where it announces them."""

    def store(self, run: Path | RunFolder) -> SnapshotStore:
        """The run folder says where its snapshots are."""
        path, bucket = (run, bucket_of(run)) if isinstance(run, Path) else (run.path, run.bucket)
        place = BucketBackend(bucket, self.name, path) if bucket else path / "snapshots" / self.name
        return SnapshotStore(place)


LEARNER = ModelSet("learner", 0)
REFERENCES = ModelSet("references", 1)

Selection = Callable[[Roles], Array]
"""Marks the records that one model trains on."""


def shares_of(
    records: Batch, holdout: Holdout, chosen: Mapping[str, Selection]
) -> dict[str, Batch]:
    """Each model's training records. One without a label is nobody's."""
    roles, labelled = holdout.roles(records), records.labelled
    distinct = {select: records[select(roles) & labelled] for select in set(chosen.values())}
    return {name: distinct[select] for name, select in chosen.items()}


def selections(
    model_set: ModelSet, holdout: Holdout, settings: ReferenceSettings
) -> Mapping[str, Selection]:
    if model_set == LEARNER:
        return {MODEL: lambda roles: ~roles.holdout}

    # A reference never looks at `member`: one that did would make any model look leaky.
    def offline(roles: Roles) -> Array:
        return ~roles.audited

    def online(number: int, roles: Roles) -> Array:
        return ~roles.audited | holdout.online_coins(roles.unit, number)

    return dict.fromkeys(settings.offline_names, offline) | {
        name: partial(online, number) for number, name in enumerate(settings.online_names)
    }
