"""The `[dp]` section. Reading it does not import torch."""

import tomllib
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ...streams.settings import Settings, as_text

REMEMBERED_WINDOWS = 1000
MOST_CANARIES = 10_000
LEDGERS = "ledgers"
"""Where in a run folder the accounts are kept."""


class DpSettings(Settings):
    epsilon: float | None = Field(None, gt=0, le=1000)
    """The budget for the whole run. Without `noise`, the noise is calibrated to it."""
    noise: float | None = Field(None, ge=0.01, le=1e6)
    """The noise's standard deviation, in multiples of `clip`. It or `epsilon` turns DP on."""
    delta: float = Field(1e-5, gt=0, lt=1)
    """The chance that the bound on ε fails. Keep it below one over the number of units."""
    clip: float = Field(1.0, gt=0)
    """Largest norm of one unit's gradient."""
    rate: float = Field(0.05, ge=1e-6, le=1)
    """The chance that a step takes a unit of the window."""
    steps: int | None = Field(None, ge=1)
    """Steps in an epoch. Without it, one over `rate`."""
    divisor: float | None = Field(None, gt=0)
    """Divides a step's noisy sum. Without it, `rate` × `window.size`, shared among any clients."""
    disjoint: bool = True
    """A unit trains only in the first window that holds it. If false, every window adds to ε."""
    windows: int | None = Field(None, ge=1)
    """How many windows `epsilon` must last, and `disjoint` remembers units for (1,000 if unset)."""
    classes: tuple[str, ...] = Field((), max_length=10_000)
    """Every label of a file or image folder, stated so that it is not learned from the records."""
    bounds: dict[str, tuple[float, float]] = Field({})
    """Each numeric column's usual range, as `{age = [0, 100]}`. `"*"` stands for all others."""
    categories: dict[str, tuple[str, ...]] = Field({})
    """The values to tell apart in each categorical column, as `{town = ["Ayr", "Ely"]}`."""
    canaries: int = Field(0, ge=0, le=MOST_CANARIES)
    """Made-up records with random labels for each window, each trained on if a coin says so."""
    seed: int | None = None
    """Fixes the noise and the sampling, for tests. The run is then marked as not private."""

    @property
    def enabled(self) -> bool:
        return self.epsilon is not None or self.noise is not None

    @property
    def epoch_steps(self) -> int:
        return self.steps or round(1 / self.rate)

    @property
    def span(self) -> int:
        """How many windows in a row train on no unit twice."""
        return (self.windows or REMEMBERED_WINDOWS) if self.disjoint else 1

    _labels_as_text = field_validator("classes", mode="before")(as_text)

    @field_validator("bounds", "categories", mode="before")
    @classmethod
    def _by_column(cls, table: Any, info: Any) -> Any:
        if isinstance(table, str):  # from --set
            try:
                table = tomllib.loads(f"value = {table}")["value"]
            except (ValueError, RecursionError) as error:
                raise ValueError("it must be a TOML table, as {column = [..., ...]}") from error
        if info.field_name == "categories" and isinstance(table, dict):
            return {name: as_text(values) for name, values in table.items()}
        return table

    @field_validator("bounds")
    @classmethod
    def _rising(cls, bounds: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        for name, (low, high) in bounds.items():
            if not -1e38 < low < high < 1e38:
                raise ValueError(f"{name!r} needs a lower and then a higher 32-bit number")
        return bounds

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if not self.enabled:
            if keys := list(self.model_dump(exclude_defaults=True)):
                raise ValueError(f"dp.{keys[0]} does nothing without dp.epsilon or dp.noise")
        elif not self.disjoint and self.noise is None and self.windows is None:
            raise ValueError(
                "without dp.disjoint every window adds to ε. Say how many the budget must last, "
                "as dp.windows"
            )
        elif not self.disjoint and self.noise is not None and self.windows is not None:
            raise ValueError(
                "with dp.noise and without dp.disjoint, dp.windows decides nothing. Leave it out"
            )
        return self
