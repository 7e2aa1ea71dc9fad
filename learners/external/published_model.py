"""A model that another process trained. It gets the records as they are, with no encoder."""

from collections.abc import Callable

import numpy as np

from ...streams.batch import Array
from ...streams.dataset import Schema
from ...streams.errors import InputError
from ...streams.registry import resolve
from ...streams.tasks import task_of
from .model_files import kind_of_model
from .settings import TrainerSettings

# Trees give exact zeros, and float32 sums that miss 0 and 1 by a little.
_FLOOR, _SLACK = np.finfo(np.float64).tiny, 1e-2
_TORCH_ROWS = 256


class PublishedModel:
    def __init__(self, settings: TrainerSettings, schema: Schema) -> None:
        self._settings, self._schema, self._task = settings, schema, task_of(schema)
        self._ask: Callable[[Array], Array] | None = None

    def load(self, weights: bytes) -> None:
        if kind_of_model(weights) == "onnx":
            from .onnx_model import OnnxModel

            self._ask = OnnxModel(weights, self._schema.shape, self._settings.output_name)
        else:
            self._ask = _torch_model(weights, self._settings.model, self._schema)

    def scores(self, x: Array) -> Array:
        outputs, target = self._outputs(x), self._task.target
        if target == "amount":
            return outputs
        if self._settings.outputs == "logits":
            return outputs.astype(np.float32)
        if target == "labels" and not (np.abs(outputs - 0.5) > 0.5 + _SLACK).any():
            return np.log(np.maximum(outputs, _FLOOR)) - np.log(np.maximum(1 - outputs, _FLOOR))
        if not _are_probabilities(outputs):
            raise InputError(
                'trainer.outputs is "probabilities", but the model gives numbers below 0, or that '
                "do not add up to 1. Correct the setting or the model."
            )
        return np.log(np.maximum(outputs, _FLOOR)).astype(np.float32)

    def try_on(self, x: Array) -> None:
        """Raises `InputError` unless the model's answers for these records can be audited."""
        scores, outputs = self.scores(x), self._outputs(x)
        if (wrong := (np.isnan(scores) | np.isposinf(scores)).any(axis=1)).any():
            raise InputError(
                f"the model's outputs are not numbers for {wrong.sum()} of {len(x)} records. A "
                "missing value reaches it as NaN, which it must fill in itself."
            )
        logits = self._settings.outputs == "logits" and self._task.class_logits
        if logits and _are_probabilities(outputs):
            raise InputError(
                'trainer.outputs is "logits", but the model gives numbers from 0 to 1 that add up '
                'to 1. Set it to "probabilities".'
            )
        few = slice(len(x) // 2, len(x) // 2 + 3)
        if not np.allclose(self._outputs(x[few]), outputs[few], rtol=2e-2, atol=2e-2):
            raise InputError(
                "the model scored the same record differently when asked again among others. "
                "Export it in evaluation mode, without dropout or batch statistics."
            )

    def _outputs(self, x: Array) -> Array:
        assert self._ask is not None, "no snapshot is loaded"
        wanted = (len(x), len(self._schema.classes))
        outputs = np.asarray(self._ask(x), np.float64) if len(x) else np.empty(wanted)
        outputs = outputs[:, None] if outputs.ndim == wanted[1] == 1 else outputs
        if outputs.shape != wanted:
            raise InputError(
                f"the model gave outputs of shape {outputs.shape} for {wanted[0]} records of "
                f"{wanted[1]} classes. It must give one score for each record and class, in the "
                "order of data.classes."
            )
        return outputs


def _are_probabilities(outputs: Array) -> bool:
    rows = outputs[~np.isnan(outputs).any(axis=1)]
    return bool((rows > -_SLACK / 100).all() and (abs(rows.sum(axis=1) - 1) < _SLACK).all())


def _torch_model(weights: bytes, factory: str | None, schema: Schema) -> Callable[[Array], Array]:
    if factory is None:
        raise InputError(
            "a safetensors file holds only weights. Name the function that builds their "
            "torch.nn.Module as trainer.model, or publish an ONNX file."
        )
    import safetensors.torch
    import torch

    build = resolve(factory, {}, "model")
    try:
        module = build(schema.shape, len(schema.classes))
        module.load_state_dict(safetensors.torch.load(weights))
        module.float().eval()
    except Exception as error:
        cause = " ".join(str(error).split())[:500]
        raise InputError(f"the weights do not fit the model {factory!r}: {cause}") from error

    @torch.inference_mode()
    def ask(x: Array) -> Array:
        try:
            parts = torch.tensor(x, dtype=torch.float32).split(_TORCH_ROWS)
            return torch.cat([module(part) for part in parts]).numpy()
        except Exception as error:
            raise InputError(f"the model {factory!r} fails on the records: {error}") from error

    return ask
