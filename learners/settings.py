"""The `[learner]` and `[references]` sections. Reading them does not import torch."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_serializer, model_validator

from ..streams.registry import check_name
from ..streams.settings import Settings
from .canary_secrets import FEWEST_SECRETS, MOST_SECRETS
from .model_names import HUGGING_FACE, MODELS
from .objectives.settings import OBJECTIVES

RIVER_CLASSIFIERS = {
    f"river.{name}": f"{__package__}.river.classifiers:{name}"
    for name in ("logistic", "softmax", "naive_bayes", "hoeffding_tree", "adaptive_forest", "knn")
}
RIVER_REGRESSORS = {
    f"river.{name}": f"{__package__}.river.regressors:{name}"
    for name in ("linear", "hoeffding_tree", "adaptive_forest", "knn")
}
RIVER_MODELS = RIVER_REGRESSORS | RIVER_CLASSIFIERS
OWN_RIVER = "river:"
"""Marks a `module:name` as river's, so that the library is known before any code is imported."""
# What river honours, not what it lacks, so that a new key is refused until it does.
_RIVER_KEYS = frozenset({"model", "epochs", "device", "threads"})
DEVICE = r"^(auto|cpu|mps|cuda(:\d+)?)$"


class LearnerSettings(Settings):
    model: str = "cnn"
    """A built-in model, `hf://NAME`, `module:name` of a torch factory, or `river:module:name`."""
    lora: int | None = Field(None, ge=1, le=1024)
    """With `hf://NAME`, the rank of the LoRA adapters that train. Without it, all weights do."""
    canaries: int = Field(0, ge=0, le=MOST_SECRETS)
    """Made-up secrets that a language model trains on in each window, for the gauge
    `canary_exposure_bits`."""
    norm: Literal["batch", "group"] = "batch"
    """`group` replaces batch normalisation with group normalisation, as DP always does."""
    weights: str | None = None
    """Where training starts: `imagenet`, or a safetensors file. Without it, from scratch."""
    objective: str = "erm"
    """A [built-in objective](learners.md#objectives), or `module:name` of your own."""
    epochs: int = Field(1, ge=1)
    """Passes over each window. Each ends in a snapshot."""
    batch_size: int = Field(64, ge=2)
    """Most records in a step; 16 for `hf://NAME`. Partners from D domains fill it D at a time."""
    optimiser: Literal["adam", "sgd", "nesterov"] = "adam"
    """`adam`, `sgd` with momentum 0.9, or `nesterov` with the same in Nesterov's form."""
    learning_rate: float = Field(1e-3, gt=0)
    """Constant for the whole run. For `hf://NAME` without LoRA, the default is 0.00005."""
    weight_decay: float = Field(0.0, ge=0)
    """L2 penalty on the weights."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The share of the last linear layer's inputs that each step drops."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The share of each label that is spread evenly over all classes."""
    augment: Literal["none", "shift_flip", "crop"] = "none"
    """`shift_flip` moves images by up to ⅛, `crop` enlarges 70 to 100% of them. Both flip half."""
    augment_once: bool = False
    """Whether each image is augmented once for the whole run, and not afresh in each step."""
    buffer: int = Field(0, ge=0)
    """Records of earlier windows, drawn evenly, that are trained on again with each new one."""
    device: str = Field("auto", pattern=DEVICE)
    """`auto` takes CUDA, else MPS, else the CPU. Also `cpu`, `mps`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` trains in mixed precision where the hardware has it. Audits are always float32."""
    compile: bool = False
    """Whether training goes through `torch.compile`, with CUDA graphs. Needs a C++ compiler."""
    cuda_graph: bool = False
    """Whether each whole step of `erm` is replayed as one CUDA graph."""
    channels_last: bool = True
    """Whether convolutions train in that memory layout, and not in torch's usual one."""
    threads: int | None = Field(None, ge=1)
    """CPU threads of the learner, and again of the references. Without it, a share of the cores."""

    @property
    def river(self) -> bool:
        return self.model in RIVER_MODELS or self.model.startswith(OWN_RIVER)

    @property
    def pretrained(self) -> bool:
        return self.model.startswith(HUGGING_FACE)

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        if name.startswith(OWN_RIVER) and name.count(":") != 2:
            raise ValueError(f"your own river model is named 'river:module:name', not {name!r}")
        return check_name(name, MODELS | RIVER_MODELS, "model")

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, name: str) -> str:
        return check_name(name, OBJECTIVES, "objective")

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if 0 < self.canaries < FEWEST_SECRETS:
            raise ValueError(f"fewer than {FEWEST_SECRETS} canaries could prove nothing")
        if self.lora and not self.pretrained:
            raise ValueError(f"lora tunes a pretrained model. Name one as {HUGGING_FACE}NAME")
        if self.pretrained and (self.weights or self.dropout):
            raise ValueError(f"{self.model} has weights and dropout of its own. Leave those out")
        if not self.river:
            if self.augment_once and self.augment == "none":
                raise ValueError("augment_once needs an augmentation. Set learner.augment")
            if self.compile and self.objective == "csd":
                raise ValueError("csd's steps cannot be compiled. Leave learner.compile out")
            if self.cuda_graph and (self.compile or self.objective != "erm"):
                raise ValueError("cuda_graph takes the objective erm, without learner.compile")
            return self
        if keys := sorted(self.model_fields_set - _RIVER_KEYS):
            raise ValueError(
                f"only torch models take {', '.join(f'learner.{key}' for key in keys)}, and "
                f"{self.model} is river's. Leave that out; to tune a river model, name your own as "
                "'river:module:name'"
            )
        if self.device not in ("auto", "cpu"):
            raise ValueError(f"{self.model} runs on the CPU only. Leave learner.device out")
        return self

    # A stored config lists every key. Those that river lacks are stored as null and read as not
    # given, which tells them from a key that the user set to its default.
    @model_serializer(mode="wrap")
    def _null_where_unused(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        table = dump(self)
        return {k: None if self.river and k not in _RIVER_KEYS else v for k, v in table.items()}

    @model_validator(mode="before")
    @classmethod
    def _as_given(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        given = {key: value for key, value in table.items() if value is not None}
        if not str(given.get("model")).startswith(HUGGING_FACE):
            return given
        # The usual rate would wreck pretrained weights, and the usual batch fill the memory.
        return {"batch_size": 16} | ({} if "lora" in given else {"learning_rate": 5e-5}) | given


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
