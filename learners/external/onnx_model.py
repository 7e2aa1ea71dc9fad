"""An ONNX file, run by onnxruntime on the CPU."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from ...streams.batch import Array
from ...streams.errors import InputError
from ...streams.installation import installing

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_FLOATS = ("tensor(float)", "tensor(double)", "tensor(float16)")
_CHUNK = 200_000
"""Input values in one pass."""
_LARGEST_PASS = 2**28
"""The same for a model that fixes its batch size."""


class _Port(NamedTuple):
    name: str
    type: str
    shape: list[Any]


class OnnxModel:
    """`content` must have passed `kind_of_model`, or it could name other files to read."""

    def __init__(self, content: bytes, shape: tuple[int, ...], output: str | None) -> None:
        self._session, inputs, outputs = _session(content)
        wanted = f"one float tensor of shape {('records', *shape)}, in the order of data.features"
        if len(inputs) != 1:
            raise InputError(f"the model has {len(inputs)} inputs. It must take {wanted}.")
        self._input, given = inputs[0], inputs[0].shape
        types = _INPUT_TYPES | ({"tensor(uint8)": np.uint8} if len(shape) == 3 else {})
        fits = len(given) == len(shape) + 1 and all(
            size == ours or not isinstance(size, int)
            for size, ours in zip(given[1:], shape, strict=True)
        )
        if self._input.type not in types or (given and not fits):
            raise InputError(
                f"the model's input is a {self._input.type} of shape {tuple(given)}. It must take "
                f"{wanted}."
            )
        self._type = types[self._input.type]
        self._fixed = bool(given) and isinstance(given[0], int) and given[0] > 0
        self._rows = given[0] if self._fixed else max(8, _CHUNK // math.prod(shape))
        if self._fixed and self._rows * math.prod(shape) > _LARGEST_PASS:
            raise InputError(
                f"the model takes {self._rows:,} records at once, which is over the limit of "
                f"{_LARGEST_PASS:,} values. Export it with a free or a smaller batch size."
            )
        self._output = _chosen({port.name: port.type for port in outputs}, output)

    def __call__(self, x: Array) -> Array:
        parts = [self._run(x[at : at + self._rows]) for at in range(0, len(x), self._rows)]
        return np.concatenate(parts)

    def _run(self, x: Array) -> Array:
        # A model exported without a free batch size takes exactly as many rows as it was shown.
        padded = np.resize(x, (self._rows, *x.shape[1:])) if self._fixed else x
        try:
            inputs = {self._input.name: padded.astype(self._type)}
            (found,) = self._session.run([self._output], inputs)
        except Exception as error:
            raise InputError(f"the model fails on the records: {_gist(error)}") from error
        found = np.atleast_1d(found)
        return found[: len(x)] if len(found) == len(padded) else found


def _session(content: bytes) -> tuple[Any, list[_Port], list[_Port]]:
    """With its inputs and outputs, whose names are only decoded when they are asked for."""
    try:
        import onnxruntime
    except ImportError:
        raise InputError(f"ONNX needs onnxruntime. {installing('onnx')}.") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its faults are raised as well
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        # Falling back would print to standard output, and try the CPU a second time.
        session = onnxruntime.InferenceSession(
            content, options, ["CPUExecutionProvider"], enable_fallback=0
        )
        inputs, outputs = (
            [_Port(port.name, port.type, port.shape) for port in ports]
            for ports in (session.get_inputs(), session.get_outputs())
        )
        return session, inputs, outputs
    except Exception as error:
        raise InputError(f"onnxruntime cannot load the model: {_gist(error)}") from error


def _chosen(outputs: dict[str, str], name: str | None) -> str:
    floats = [each for each, kind in outputs.items() if kind in _FLOATS]
    if name in floats or (name is None and len(floats) == 1):
        return name or floats[0]
    if not floats:
        raise InputError(
            f"none of the model's outputs is a tensor of floats: {outputs}. Export its class "
            "scores as one (with skl2onnx, options={'zipmap': False})."
        )
    raise InputError(
        f"the model's outputs of floats are {floats}. Name the one with the class scores as "
        "trainer.output_name."
    )


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[:500]
