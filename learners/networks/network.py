"""A torch module that takes records as they travel, and its weights as safetensors.

Training a `Network` needs only torch and NumPy, so that a GPU can be tried without an install.
Whatever else is needed here is imported where it is used.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ...streams.errors import InputError, suggestion
from ...streams.registry import resolve
from ...streams.tasks import task_of
from ...streams.texts import hashed
from ..model_names import HUGGING_FACE, MODELS
from .encoder import Encoder
from .heads import CommonHead, add_dropout, find_head

if TYPE_CHECKING:
    from ...streams.dataset import Schema
    from ..recipe import Recipe

# ImageNet's statistics, which pretrained weights expect. Nothing is fitted to the stream.
_RGB = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_OTHER = (0.449,), (0.226,)
_ENCODER = "privdrift.encoder."
_HASHED, _HASHED_LENGTH = 4096, 8
"""The width of a text's embedding, and its length, at which a network learns about as fast as
from a standardised table."""


class Network(nn.Module):
    """Images arrive as uint8 and channels last, and become floats only here, on the device.

    A table whose schema names its features goes through an `Encoder` first, unless it is `raw`.
    A text is hashed, unless the model is a pretrained one, which has a tokenizer.
    """

    mean: Tensor
    deviation: Tensor
    mask: Tensor | None
    """The columns that are set to 0 before anything else sees them."""

    def __init__(self, model: str, schema: "Schema", lora: int | None = None) -> None:
        super().__init__()
        self.name, self.schema, self.task = model, schema, task_of(schema)
        self.classes, self.pretrained = self.task.width, model.startswith(HUGGING_FACE)
        self.hashes = schema.text and not self.pretrained
        self.images = len(schema.shape) == 3
        shape = (schema.shape[2], *schema.shape[:2]) if self.images else schema.shape
        encoded = schema.features and len(shape) == 1 and not schema.raw
        self.encoder = Encoder(schema) if encoded else None
        shape = (_HASHED,) if self.hashes else shape
        self.shape = shape = shape if self.encoder is None else (self.encoder.width,)
        if self.pretrained:
            from .hugging_face import Pretrained

            body = Pretrained(model.removeprefix(HUGGING_FACE), schema, lora)
        else:
            body = resolve(model, MODELS, "model")(shape, self.classes)
        if not isinstance(body, nn.Module):
            raise InputError(
                f"the model {model!r} returned a {type(body).__name__}. A factory takes (shape, "
                "classes) and returns a torch.nn.Module."
            )
        self.body = body
        mean, deviation = _RGB if self.images and shape[0] == 3 else _OTHER
        # Repeated along a row of pixels, since a CPU cannot vectorise a loop over three channels.
        row = (schema.shape[1], 1) if len(mean) > 1 else (1,)
        for name, values in (("mean", mean), ("deviation", deviation)):
            self.register_buffer(name, 255 * torch.tensor(values).repeat(row), persistent=False)
        self.register_buffer("mask", None, persistent=False)
        self.lay_out(channels_last=True)

    def lay_out(self, *, channels_last: bool) -> None:
        """Before an optimiser has moments, which are laid out as the weights."""
        self._channels_last = channels_last
        layout = torch.channels_last if channels_last else torch.contiguous_format
        for parameter in self.parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.contiguous(memory_format=layout)

    def forward(self, x: Tensor) -> Tensor:
        if self.mask is not None:
            x = x.masked_fill(self.mask, 0)
        if self.encoder is not None:
            x = self.encoder(x.float())
        elif self.hashes:
            x = _HASHED_LENGTH * torch.from_numpy(hashed(x.cpu().numpy(), _HASHED)).to(x.device)
        elif x.dtype == torch.uint8 and not self.pretrained:
            x = (x - self.mean) / self.deviation
        if self.images:
            x = x.permute(0, 3, 1, 2)
            # A copy, since with one channel both layouts count as contiguous.
            x = x if self._channels_last else x.clone(memory_format=torch.contiguous_format)
        scores = self.body(x)
        if (shape := tuple(getattr(scores, "shape", ()))) != (len(x), self.classes):
            raise InputError(
                f"the model {self.name!r} gave outputs of shape {shape} for {len(x)} records of "
                f"{self.classes} classes. It must give one score for each record and class."
            )
        return scores

    def with_features(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The class scores, and the penultimate features from which the head made them."""
        taken: list[Tensor] = []
        with self.head.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0])):
            return self(x), taken[-1]

    @property
    def head(self) -> nn.Module:
        return self.body.get_submodule(self._head[0])

    @property
    def width(self) -> int:
        """Of the penultimate features."""
        return self._head[1]

    def replace_head(self, head: nn.Module) -> None:
        if name := self._head[0]:
            self.body.set_submodule(name, head)
        else:
            self.body = head

    @cached_property
    def _head(self) -> tuple[str, int]:
        example = torch.zeros(2, *self.shape, device=self.device)
        if self.pretrained or (found := find_head(self.body, example, self.classes)) is None:
            raise InputError(
                f"the model {self.name!r} has no penultimate features, which learner.dropout, csd, "
                "matchdg, hybrid and probes of features need. End it in a torch.nn.Linear that "
                "gives the class scores."
            )
        return found

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def is_finite(self) -> bool:
        tensors = [t for t in self.state_dict().values() if t.is_floating_point()]
        return bool(torch.stack([tensor.sum() for tensor in tensors]).isfinite().all())

    def weights(self) -> bytes:
        fitted = {} if self.encoder is None else self.encoder.fitted()
        return to_safetensors(self.body.state_dict() | {_ENCODER + n: t for n, t in fitted.items()})

    def take_encoder(self, tensors: dict[str, Tensor]) -> bool:
        """Restore the encoder if it is among the tensors, and remove it from them."""
        names = [name for name in tensors if name.startswith(_ENCODER)]
        if self.encoder is None or not names:
            return False
        self.encoder.restore({name.removeprefix(_ENCODER): tensors.pop(name) for name in names})
        return True

    def load_weights(self, weights: bytes) -> None:
        import safetensors.torch

        try:
            tensors = safetensors.torch.load(weights)
            if not self.take_encoder(tensors) and self.encoder is not None:
                raise RuntimeError("They lack the encoder of the table's columns.")
            self.body.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(
                f"the stored weights do not fit the model {self.name!r}, whose code must have "
                f"changed since. Restore it, or start a new run. {' '.join(str(error).split())}"
            ) from error


def build_network(recipe: "Recipe", schema: "Schema") -> Network:
    """The predictor itself, so that what is scored anywhere is what was trained."""
    settings = recipe.learner
    network = Network(settings.model, schema, settings.lora)
    if settings.augment != "none" and not network.images:
        raise InputError(
            f"learner.augment changes images, but these records have the shape {schema.shape}. "
            "Leave it out."
        )
    if recipe.group_norm:
        from .dp_convert import convert

        network.body = convert(network.body)
    if settings.objective == "oracle":
        network.mask = mask_of(recipe.objective.mask, schema)
    if settings.objective == "csd":
        network.replace_head(CommonHead(network.width, network.classes, len(schema.sources)))
    if settings.dropout:
        add_dropout(network.head, settings.dropout)
    return network


def to_safetensors(tensors: dict[str, Tensor]) -> bytes:
    import safetensors.torch

    # Copies, because safetensors refuses tied weights and any layout but the plain one.
    plain = torch.contiguous_format
    return safetensors.torch.save(
        {name: t.detach().to("cpu", memory_format=plain, copy=True) for name, t in tensors.items()}
    )


def mask_of(names: Sequence[str], schema: "Schema") -> Tensor:
    """True for each of a table's columns that is hidden.

    >>> from privdrift.streams import Schema
    >>> mask_of(["x1"], Schema(("0", "1"), (2,), ("x1", "x2"))).tolist()
    [True, False]
    """
    if not schema.features or len(schema.shape) != 1:
        raise InputError(
            "the objective oracle hides a table's columns by name, and these records have no named "
            "columns. Choose another learner.objective."
        )
    for name in names:
        if name not in schema.features:
            raise InputError(
                f"objective.mask names {name!r}, which is not a feature. "
                f"{suggestion(name, schema.features)}"
            )
    if set(names) == set(schema.features):
        raise InputError("objective.mask hides every feature. Leave the model at least one.")
    return torch.tensor([feature in names for feature in schema.features])
