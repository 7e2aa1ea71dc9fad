"""The config file: every folder's settings as one model."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from ...learners.external.settings import TrainerSettings
from ...learners.federated.settings import FederationSettings
from ...learners.objectives.settings import ObjectiveSettings
from ...learners.private.settings import DpSettings
from ...learners.recipe import Recipe
from ...learners.settings import LearnerSettings, ReferenceSettings
from ...monitor.alerts import AlertSettings
from ...monitor.drift.settings import DriftSettings
from ...monitor.settings import MonitorSettings, RetentionSettings
from ...monitor.stability.settings import ProbeSettings
from ...streams.dataset import DataSettings
from ...streams.holdout import HoldoutSettings
from ...streams.ingest.settings import LabelSettings, RegistrySettings
from ...streams.log.settings import LogSettings
from ...streams.settings import Settings
from ...streams.storage.settings import StorageSettings
from ...streams.transport.replay import ReplaySettings
from ...streams.transport.windows import WindowSettings

Table = dict[str, Any]


def _section(model: type[Settings]) -> Any:
    return Field(default_factory=lambda: model.model_validate({}))


class Config(Settings):
    name: str | None = Field(None, min_length=1, max_length=200)
    """The `run` label of every gauge. Without it, the run folder's name."""
    out: Path | None = None
    """The run folder. Without it, `runs/` and the config file's name."""
    seed: int | None = None
    """Derives the roles and all shuffling, for studies. Without it they come from a secret."""
    data: DataSettings = _section(DataSettings)
    registry: RegistrySettings = _section(RegistrySettings)
    labels: LabelSettings = _section(LabelSettings)
    log: LogSettings = _section(LogSettings)
    storage: StorageSettings = _section(StorageSettings)
    replay: ReplaySettings = _section(ReplaySettings)
    holdout: HoldoutSettings = _section(HoldoutSettings)
    window: WindowSettings = _section(WindowSettings)
    learner: LearnerSettings = _section(LearnerSettings)
    objective: ObjectiveSettings = _section(ObjectiveSettings)
    federation: FederationSettings = _section(FederationSettings)
    dp: DpSettings = _section(DpSettings)
    references: ReferenceSettings = _section(ReferenceSettings)
    trainer: TrainerSettings = _section(TrainerSettings)
    monitor: MonitorSettings = _section(MonitorSettings)
    probes: ProbeSettings = _section(ProbeSettings)
    alerts: AlertSettings = _section(AlertSettings)
    drift: DriftSettings = _section(DriftSettings)
    retention: RetentionSettings = _section(RetentionSettings)

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        data, labels = self.data, self.labels
        faults = {
            "[registry] and [labels] are for a Kafka topic. Name one as data.topic": (
                data.topic is None and (self.registry.url or labels.topic)
            ),
            "[labels] needs labels.topic, which may be data.topic itself": (
                labels.topic is None and labels.model_dump(exclude_defaults=True)
            ),
            "labels are joined to records by id. Name that field as data.id": (
                labels.topic and not data.id
            ),
            "labels.id and labels.label are for another topic than data.topic. Leave them out": (
                labels.topic == data.topic and (labels.id or labels.label)
            ),
            "labels.topic cannot be used with trainer.topic. Gate the topic of joined records "
            "that your trainer reads": labels.topic and self.trainer.topic,
        }
        if fault := next((fault for fault, present in faults.items() if present), None):
            raise ValueError(fault)
        return self

    @property
    def recipe(self) -> Recipe:
        return Recipe(
            self.learner, self.federation, self.dp, self.holdout, self.window, self.objective
        )
