"""The `[objective]` section. Reading it does not import torch."""

from typing import Any, Literal

from pydantic import Field

from ...streams.settings import Settings

_PHASE_1 = {"match_epochs": 10, "match_batch_size": None, "match_learning_rate": None}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "erm": {"partners": None},
    "oracle": {"partners": None, "mask": ()},
    "random_match": {"partners": "fixed", "weight": 0.1},
    "irm": {"partners": "redrawn", "weight": 1.0, "warmup": 0},
    "csd": {"weight": 1.0},
    "matchdg": {"weight": 0.1} | _PHASE_1,
    "perfect_match": {"weight": 0.1},
    "hybrid": {"weight": 0.1, "augment_weight": 1.0} | _PHASE_1,
    "relaxloss": {"target_loss": None},
    "adversarial": {"weight": 3.0, "nonmembers": 0.2},
}
OBJECTIVES = {name: f"{__package__}.{name}:{name}" for name in _DEFAULTS}


def defaults_of(objective: str) -> dict[str, Any]:
    """The keys that an objective takes. A user's own takes what ERM does."""
    return _DEFAULTS.get(objective, _DEFAULTS["erm"])


class ObjectiveSettings(Settings):
    weight: float | None = Field(None, ge=0)
    """The penalty's weight λ. Without it, 3 for `adversarial`, 1 for `irm` and `csd`, else 0.1."""
    partners: Literal["redrawn", "fixed", "original"] | None = None
    """Random partners: `redrawn` each epoch, `fixed` for a window, or the paper's `original`."""
    mask: tuple[str, ...] = ()
    """The features that `oracle` never sees, by name."""
    warmup: int | None = Field(None, ge=0)
    """Epochs of the run before `irm`'s penalty starts: the paper's s + 1. Without it, 0."""
    augment_weight: float | None = Field(None, ge=0)
    """The weight of `hybrid`'s penalty between an image and its augmented copy. Without it, 1."""
    match_epochs: int | None = Field(None, ge=1)
    """Epochs on each window in which `matchdg` and `hybrid` learn partners. Without it, 10."""
    match_batch_size: int | None = Field(None, ge=4)
    """Most records in a step of those epochs. Without it, four times `learner.batch_size`."""
    match_learning_rate: float | None = Field(None, gt=0)
    """The learning rate of those epochs. Without it, the learner's."""
    target_loss: float | None = Field(None, gt=0)
    """The mean cross-entropy at which `relaxloss` holds training. That objective needs it."""
    nonmembers: float | None = Field(None, gt=0, le=0.5)
    """The share of the unaudited units that `adversarial` sets aside. Without it, 0.2."""

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value not in (None, ())}

    def settled(self, objective: str) -> "ObjectiveSettings":
        """With the objective's own default for each key that it takes.

        >>> ObjectiveSettings(weight=0).settled("irm").given()
        {'weight': 0.0, 'partners': 'redrawn', 'warmup': 0}
        """
        return self.model_copy(update=defaults_of(objective) | self.given())
