"""The sections of the config that together say how a model is trained."""

from dataclasses import dataclass, field

from ..streams.holdout import HoldoutSettings
from ..streams.transport.windows import WindowSettings
from .federated.settings import FederationSettings
from .objectives.settings import ObjectiveSettings
from .private.settings import DpSettings
from .settings import LearnerSettings


@dataclass(frozen=True)
class Recipe:
    learner: LearnerSettings
    federation: FederationSettings = field(default_factory=FederationSettings.model_construct)
    dp: DpSettings = field(default_factory=DpSettings.model_construct)
    holdout: HoldoutSettings = field(default_factory=HoldoutSettings.model_construct)
    window: WindowSettings = field(default_factory=WindowSettings.model_construct)
    objective: ObjectiveSettings = field(default_factory=ObjectiveSettings.model_construct)

    @property
    def group_norm(self) -> bool:
        """Whether the network must treat each record of a step on its own."""
        return self.dp.enabled or self.learner.norm == "group"
