"""All the settings that an audit follows."""

from dataclasses import dataclass, field
from pathlib import Path

from ..learners.federated.settings import FederationSettings
from ..learners.private.settings import DpSettings
from ..streams.holdout import Holdout
from .alerts import AlertSettings
from .attack_choice import AttackChoice
from .drift.settings import DriftSettings
from .settings import MonitorSettings, RetentionSettings
from .stability.settings import ProbeSettings


@dataclass(frozen=True)
class AuditSettings:
    """What to measure, and by which rules."""

    monitor: MonitorSettings
    alerts: AlertSettings
    drift: DriftSettings
    attack_choice: AttackChoice
    holdout: Holdout
    folder: Path
    probes: ProbeSettings = field(default_factory=ProbeSettings)
    dp: DpSettings = field(default_factory=DpSettings.model_construct)
    federation: FederationSettings = field(default_factory=FederationSettings.model_construct)
    retention: RetentionSettings = field(default_factory=RetentionSettings.model_construct)
    canaries: int = 0
    """Secrets that were planted in a language model's training."""
