"""The `[trainer]` section: a trainer that is another process, and the files that it publishes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...streams.dataset import TOPIC_NAME
from ...streams.settings import Settings


class TrainerSettings(Settings):
    topic: str | None = Field(None, pattern=TOPIC_NAME)
    """The gated topic, which your own trainer reads. With it, privdrift trains nothing."""
    outputs: Literal["logits", "probabilities"] | None = None
    """What the published models give. Required with `topic`; a regression takes either."""
    output_name: str | None = None
    """Which output of an ONNX model holds them, if it has several of floats."""
    model: str | None = Field(None, pattern=r"^[^:]+:[^:]+$")
    """`module:name` of the torch factory that published safetensors files fit."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.topic is None and (self.outputs or self.output_name or self.model):
            raise ValueError("name the gated topic as trainer.topic")
        if self.topic is not None and self.outputs is None:
            raise ValueError('say what the models give: outputs = "logits" or "probabilities"')
        return self
