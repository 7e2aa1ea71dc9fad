"""The JSON of MLflow's scoring protocol, and of the Open Inference Protocol (KServe's V2)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .arrays import cells_of

Inputs = pa.Table | dict[str, np.ndarray] | np.ndarray


class Mismatch(Exception):
    """What the endpoint does that does not fit. The text follows its name."""


def mlflow_request(x: Inputs) -> dict[str, Any]:
    if isinstance(x, np.ndarray):
        return {"inputs": x.tolist()}
    if isinstance(x, dict):
        return {"inputs": {name: values.tolist() for name, values in x.items()}}
    rows = list(zip(*(column.to_pylist() for column in x.columns), strict=True))
    return {"dataframe_split": {"columns": x.column_names, "data": rows}}


def mlflow_scores(answer: Any, output: str | None) -> np.ndarray:
    """Predictions come as an array, as named arrays, or as a table's rows."""
    found = answer["predictions"] if isinstance(answer, dict) else answer
    if isinstance(found, dict):
        return np.asarray(found[_chosen(list(found), output)])
    if not (found and isinstance(found[0], dict)):
        return np.asarray(found)
    names = list(found[0])
    if output is None and len(names) > 1 and all(type(found[0][n]) is float for n in names):
        names = sorted(names, key=int) if all(map(str.isdecimal, names)) else names
        return np.asarray([[row[name] for name in names] for row in found])
    name = _chosen(names, output)
    scores = np.asarray([row[name] for row in found])
    labels = ({row[n] for row in found} for n in names if isinstance(found[0][n], str | int))
    if scores.ndim == 1 and any(len(each) > 1 for each in labels) and scores.min() >= 0.5:
        raise Mismatch(
            f"gives as {name!r} how sure it is of the class that it predicts. It must give the "
            "score of every class."
        )
    return scores


def oip_request(x: Inputs, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Inputs have the names and the types that the server lists, if it lists any."""
    types = {each["name"]: each["datatype"] for each in metadata.get("inputs") or ()}
    if not isinstance(x, dict | np.ndarray):
        arrays = {name: cells_of(x[name]) for name in x.column_names}
        if len(types) == 1 and not types.keys() <= arrays.keys():
            x = np.column_stack(list(arrays.values()))
    else:
        arrays = x
    if isinstance(x, np.ndarray):
        arrays = {next(iter(types), "input-0"): x}
    assert isinstance(arrays, dict)
    if lacking := [name for name in types if name not in arrays]:
        raise Mismatch(f"takes the input {lacking[0]!r}, which is not among the features.")
    inputs = [
        {
            "name": name,
            "shape": arrays[name].shape,
            "datatype": types.get(name) or _datatype(arrays[name]),
            "data": arrays[name].ravel().tolist(),
        }
        for name in types or arrays
    ]
    # MLServer makes a data frame of the inputs only when it is told to. Others ignore this.
    table = isinstance(x, pa.Table) and not types
    return {"inputs": inputs} | ({"parameters": {"content_type": "pd"}} if table else {})


def oip_scores(answer: Any, output: str | None) -> np.ndarray:
    outputs = {each["name"]: each for each in answer["outputs"]}
    found = outputs[_chosen(list(outputs), output)]
    scores = np.reshape(found["data"], found["shape"])
    if not found["datatype"].startswith(("FP", "BF")):
        raise Mismatch(
            f"gives {found['name']!r} as {found['datatype']}, which are predicted classes and not "
            "scores. Name the output that has the scores with Endpoint(..., output=...)."
        )
    return scores.astype(np.float64)


def _chosen(names: Sequence[str], output: str | None) -> str:
    if output in names or (output is None and len(names) == 1):
        return output or names[0]
    raise Mismatch(
        f"has the outputs {', '.join(map(repr, names[:10]))}. Name the one with the class scores: "
        "Endpoint(..., output=...)."
    )


def _datatype(values: np.ndarray) -> str:
    prefix = {"f": "FP", "i": "INT", "u": "UINT"}.get(values.dtype.kind)
    if prefix is None:
        return "BOOL" if values.dtype == bool else "BYTES"
    return f"{prefix}{8 * values.dtype.itemsize}"
