"""The `[drift]` section."""

from pydantic import Field

from ...streams.settings import Settings


class DriftSettings(Settings):
    sample: int = Field(2000, ge=200, le=20_000)
    """Most records of one window to look at."""
    alpha: float = Field(0.01, gt=0, lt=1)
    """Chance that a steady stream ever raises an alert of one kind."""
    least_error_rise: float = Field(0.05, ge=0, lt=1)
    """Smallest rise in the error rate that is concept drift."""
    least_shift: float = Field(0.1, ge=0, lt=1)
    """Smallest share of the records that must move for label or data drift."""
