"""A numpy array, a sparse matrix or a torch tensor as an Arrow column, and back."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.columns.lists import SPARSE, entries_of
from ...streams.errors import InputError

Origin = dict[str, str]
"""An array's `dtype` and, for a tensor, its `device`; if it is `sparse`, its `width`."""


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_sparse_matrix(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def as_numpy(value: Any) -> np.ndarray:
    if not is_tensor(value):
        return np.asarray(value)
    value = value.detach().cpu()
    # numpy has no bfloat16, and Arrow computes little on float16. Widening loses nothing.
    return (value.float() if value.is_floating_point() and value.itemsize < 4 else value).numpy()


def to_column(name: str, value: Any) -> tuple[pa.Array, Origin]:
    if is_sparse_matrix(value):
        return _from_sparse(value)
    if type(value) in (list, tuple) and _is_uneven(value):
        value = np.fromiter(value, object, len(value))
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
    if "sparse" in origin:
        return _to_sparse(column.combine_chunks(), origin)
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


def _is_uneven(values: Sequence[Any]) -> bool:
    """Whether numpy would refuse these lists of several lengths, or turn numbers into text."""
    texts = sum(isinstance(each, str) for each in values)
    lengths = {len(each) for each in values if isinstance(each, list | tuple | set)}
    return 0 < texts < len(values) or len(lengths) > 1


def _from_sparse(matrix: Any) -> tuple[pa.Array, Origin]:
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    entries = rows.indices.astype(np.int64), rows.data.astype(np.float64)
    column = pa.MapArray.from_arrays(rows.indptr.astype(np.int32), *entries, SPARSE)
    kind = "csr_matrix" if sys.modules["scipy.sparse"].isspmatrix(matrix) else "csr_array"
    return column, {"dtype": rows.dtype.str, "sparse": kind, "width": str(rows.shape[1])}


def _to_sparse(column: pa.Array, origin: Origin) -> Any:
    import scipy.sparse

    starts, places, values = entries_of(column)
    parts = values.astype(origin["dtype"]), places.astype(np.int32), starts.astype(np.int32)
    return getattr(scipy.sparse, origin["sparse"])(parts, (len(column), int(origin["width"])))


def cell_shape(kind: pa.DataType) -> tuple[int, ...]:
    if pa.types.is_fixed_size_list(kind):
        return (kind.list_size, *cell_shape(kind.value_type))
    return ()


def cells_of(column: pa.ChunkedArray) -> np.ndarray:
    values, shape = column.combine_chunks(), (len(column), *cell_shape(column.type))
    for _ in shape[1:]:
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(shape)
