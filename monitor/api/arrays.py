"""A numpy array or a torch tensor as an Arrow column, and back."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.errors import InputError

Origin = dict[str, str]
"""An array's `dtype` and, for a tensor, its `device`."""


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_numpy(value: Any) -> np.ndarray:
    if not is_tensor(value):
        return np.asarray(value)
    value = value.detach().cpu()
    # numpy has no bfloat16, and Arrow computes little on float16. Widening loses nothing.
    return (value.float() if value.is_floating_point() and value.itemsize < 4 else value).numpy()


def to_column(name: str, value: Any) -> tuple[pa.Array, Origin]:
    if hasattr(value, "toarray"):
        raise InputError(
            f"{name!r} is a sparse matrix. Hand over the table that it was made from, and a "
            "pipeline that starts with the encoder."
        )
    try:
        array = as_numpy(value)
        if not array.ndim or 0 in array.shape[1:]:
            raise ValueError(f"a {type(value).__name__} of shape {array.shape} has no rows")
        flat = np.ascontiguousarray(array, np.float32 if array.dtype == np.float16 else None)
        column = pa.array(flat.reshape(-1), from_pandas=array.dtype == object)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(
            f"{name!r} is not an array of one type with a row for each record ({error}). Give "
            "columns of mixed types as a data frame."
        ) from error
    for size in array.shape[:0:-1]:
        column = pa.FixedSizeListArray.from_arrays(column, size)
    if is_tensor(value):
        dtype = str(value.dtype).removeprefix("torch.")
        return column, {"dtype": dtype, "device": str(value.device)}
    return column, {"dtype": "U" if array.dtype.kind == "U" else array.dtype.str}


def from_column(column: pa.ChunkedArray, origin: Origin) -> Any:
    """A copy, so that a model may change its input in place."""
    array = cells_of(column)
    if "device" not in origin:
        # Earlier records may not fit a narrower type that the latest came in.
        with suppress(ValueError, TypeError), np.errstate(all="ignore"):
            if np.array_equal(
                cast := array.astype(origin["dtype"]), array, equal_nan=array.dtype.kind == "f"
            ):
                return cast
        return array.copy()
    import torch

    tensor = torch.tensor(array, dtype=getattr(torch, origin["dtype"]))
    # The run may have moved to a machine without that device.
    with suppress(RuntimeError, AssertionError):
        tensor = tensor.to(origin["device"])
    return tensor


def cell_shape(kind: pa.DataType) -> tuple[int, ...]:
    if pa.types.is_fixed_size_list(kind):
        return (kind.list_size, *cell_shape(kind.value_type))
    return ()


def cells_of(column: pa.ChunkedArray) -> np.ndarray:
    values, shape = column.combine_chunks(), (len(column), *cell_shape(column.type))
    for _ in shape[1:]:
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(shape)
