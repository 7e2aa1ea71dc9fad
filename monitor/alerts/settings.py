"""The `[alerts]` section of the config file."""

from pydantic import Field

from ...streams.settings import Settings


class AlertSettings(Settings):
    budget: float = Field(default=0.60, ge=0.5, lt=1)
    """The highest acceptable attack AUC of a cohort or a slice."""
    exposure: float = Field(default=0.05, ge=0.01, lt=1)
    """The highest acceptable share of members found at 1% FPR. Guessing finds 0.01."""
    rise: float = Field(default=0.02, ge=0, lt=0.5)
    """The smallest rise in AUC over the baseline that is worth an alert."""
    alpha: float = Field(default=0.05, ge=1e-9, le=0.5)
    """For each kind of alert, the chance of any false alarm in a whole run."""
    warmup: int = Field(default=0, ge=0)
    """Audits to let pass before a baseline may be pinned."""
    resolution: int | None = Field(default=None, ge=30)
    """Cohorts with fewer units a side are bounded together with their neighbours."""
    two_releases: bool = True
    """Whether an attacker counts who compares the model before and after new records."""
