"""The `[learner]` and `[references]` sections. Reading them does not import torch."""

from typing import Literal

from pydantic import Field, field_validator

from ..streams.registry import check_name
from ..streams.settings import Settings
from .objectives import OBJECTIVES

MODELS = {
    name: f"{__package__}.architectures:{name}"
    for name in ("mlp", "cnn", "efficientnet_b0", "resnet18", "densenet121")
}
DEVICE = r"^(auto|cpu|mps|cuda(:\d+)?)$"


class LearnerSettings(Settings):
    model: str = "cnn"
    """`mlp`, `cnn`, `efficientnet_b0`, `resnet18`, `densenet121`, or `module:name` of a factory."""
    weights: str | None = None
    """Where training starts: `imagenet`, or a safetensors file. Without it, from scratch."""
    objective: str = "erm"
    """`erm`, or `module:name` of your own."""
    epochs: int = Field(1, ge=1)
    """Passes over each window. Each ends in a snapshot."""
    batch_size: int = Field(64, ge=2)
    """Most records in a step."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """`adam`, or `sgd` with momentum 0.9."""
    learning_rate: float = Field(1e-3, gt=0)
    """Constant for the whole run."""
    weight_decay: float = Field(0.0, ge=0)
    """L2 penalty on the weights."""
    buffer: int = Field(0, ge=0)
    """Records of earlier windows, drawn evenly, that are trained on again with each new one."""
    device: str = Field("auto", pattern=DEVICE)
    """`auto` takes CUDA, else MPS, else the CPU. Also `cpu`, `mps`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` trains in mixed precision where the hardware has it. Audits are always float32."""
    threads: int | None = Field(None, ge=1)
    """CPU threads of the learner, and again of the references. Without it, a share of the cores."""

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        return check_name(name, MODELS, "model")

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, name: str) -> str:
        return check_name(name, OBJECTIVES, "objective")


class ReferenceSettings(Settings):
    offline: int = Field(1, ge=0)
    """Models that train like the learner but on no audited record. 0 leaves only weak attacks."""
    online: int = Field(0, ge=0, multiple_of=2)
    """Models that also train on a random half of the audited records. They come in pairs."""

    @property
    def offline_names(self) -> list[str]:
        return [f"offline-{number + 1}" for number in range(self.offline)]

    @property
    def online_names(self) -> list[str]:
        return [f"online-{number + 1}" for number in range(self.online)]

    @property
    def count(self) -> int:
        return self.offline + self.online
