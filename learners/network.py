"""A torch module that takes records as they travel, and its weights as safetensors."""

import safetensors.torch
import torch
from torch import Tensor, nn

from ..streams.dataset import Schema
from ..streams.errors import InputError
from ..streams.registry import resolve
from .settings import MODELS

# ImageNet's statistics, which pretrained weights expect. Nothing is fitted to the stream.
_RGB = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_OTHER = (0.449,), (0.226,)


class Network(nn.Module):
    """Images arrive as uint8 and channels last, and become floats only here, on the device."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: str, schema: Schema) -> None:
        super().__init__()
        self.name, self.classes = model, len(schema.classes)
        self.images = len(schema.shape) == 3
        shape = (schema.shape[2], *schema.shape[:2]) if self.images else schema.shape
        body = resolve(model, MODELS, "model")(shape, self.classes)
        if not isinstance(body, nn.Module):
            raise InputError(
                f"the model {model!r} returned a {type(body).__name__}. A factory takes (shape, "
                "classes) and returns a torch.nn.Module."
            )
        self.body = body
        mean, deviation = _RGB if self.images and shape[0] == 3 else _OTHER
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(deviation), persistent=False)
        for parameter in self.parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.uint8:
            x = (x - self.mean) / self.deviation
        scores = self.body(x.permute(0, 3, 1, 2) if self.images else x)
        if (shape := tuple(getattr(scores, "shape", ()))) != (len(x), self.classes):
            raise InputError(
                f"the model {self.name!r} gave outputs of shape {shape} for {len(x)} records of "
                f"{self.classes} classes. It must give one score for each record and class."
            )
        return scores

    def weights(self) -> bytes:
        return to_safetensors(self.body.state_dict())

    def load_weights(self, weights: bytes) -> None:
        try:
            self.body.load_state_dict(safetensors.torch.load(weights))
        except RuntimeError as error:
            raise InputError(
                f"the stored weights do not fit the model {self.name!r}, whose code must have "
                f"changed since. Restore it, or start a new run. {' '.join(str(error).split())}"
            ) from error


def to_safetensors(tensors: dict[str, Tensor]) -> bytes:
    # Copies, because safetensors refuses tied weights and any layout but the plain one.
    plain = torch.contiguous_format
    return safetensors.torch.save(
        {name: t.detach().to("cpu", memory_format=plain, copy=True) for name, t in tensors.items()}
    )
