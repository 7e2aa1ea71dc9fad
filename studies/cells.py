"""A study's grid: its cells, their settings, and the steps that they are trained in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..learners.federated.settings import FederationSettings
from ..learners.objectives.settings import ObjectiveSettings
from ..learners.private.settings import DpSettings
from ..learners.recipe import Recipe
from ..learners.settings import LearnerSettings
from ..monitor.stability.settings import ProbeSettings
from ..streams.dataset import DataSettings
from ..streams.holdout import Holdout, HoldoutSettings
from ..streams.run.folder import HOSTS_OWN
from ..streams.seeds import derive_key
from ..streams.settings import Settings, dotted
from ..streams.transport.windows import WindowSettings

SECTIONS = ("data", "holdout", "learner", "objective", "federation", "dp", "probes")
MOVABLE = HOSTS_OWN - {"learner.precision"} | {"data.path"}
"""Keys that may change when a study resumes."""
Parts = Mapping[str, bytes]
"""A learner's snapshot."""


class Setup(Settings):
    """The sections of a run's config that a study uses."""

    data: DataSettings
    holdout: HoldoutSettings
    learner: LearnerSettings
    objective: ObjectiveSettings
    federation: FederationSettings
    dp: DpSettings
    probes: ProbeSettings
    held_out: bool
    """False if every record is trained on, as in the papers. A run's config cannot say that."""

    @property
    def roles(self) -> HoldoutSettings:
        return self.holdout if self.held_out else self.holdout.model_copy(update={"share": 0.0})

    def recipe(self, window: int) -> Recipe:
        """For windows of this many records, holdouts included."""
        size = WindowSettings.model_validate({"size": window})
        return Recipe(self.learner, self.federation, self.dp, self.roles, size, self.objective)

    def fixed(self, *, defaults: bool = True) -> dict[str, Any]:
        """The values that the results depend on, by `section.key`."""
        table = self.model_dump(mode="json", include=set(SECTIONS), exclude_defaults=not defaults)
        keys = dotted(table) | {"holdout.share": self.roles.share}
        return {key: value for key, value in keys.items() if key not in MOVABLE}


@dataclass(frozen=True)
class Cell:
    name: str
    """Words joined by slashes, which `--only` matches."""
    labels: Mapping[str, str]
    """Its columns in the tidy results."""
    steps: tuple[str, ...]
    """Each goes on from the one before. Cells that name the same step share its training."""
    setup: Setup
    seeds: int = 1
    """How many it gets without `--seeds`."""
    files: str | None = None
    """In a study of several data sets, the name under which `--data` takes this one's path."""


@dataclass(frozen=True)
class Step:
    """What is stored whole or not at all. Its keys are those of a run with the same seed."""

    cell: Cell
    seed: int
    number: int
    """From 1."""

    @property
    def name(self) -> str:
        return f"seed-{self.seed}.{self.cell.steps[self.number - 1]}"

    @property
    def parent(self) -> "Step | None":
        return Step(self.cell, self.seed, self.number - 1) if self.number > 1 else None

    @property
    def key(self) -> bytes:
        return derive_key(b"seed", self.seed)

    @property
    def holdout(self) -> Holdout:
        return Holdout(self.key, self.cell.setup.roles)


def steps_of(cell: Cell, seed: int) -> list[Step]:
    return [Step(cell, seed, number + 1) for number in range(len(cell.steps))]
