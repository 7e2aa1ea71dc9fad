"""Asks a user's model for its class scores, giving it records in the form that it knows."""

import copy
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.columns.cells import holds_numbers
from ...streams.errors import InputError
from . import outputs
from .arrays import as_numpy, is_tensor
from .forms import Form
from .isolation import evaluating

_VALUES_A_PASS = 1 << 19
"""Of a network's input. Training may have left little memory free."""

Answer = tuple[Array, Sequence[str]]
"""Logits, and the class of each column."""


def check_model(model: object, who: str) -> None:
    if isinstance(model, str | bytes | bytearray | memoryview | os.PathLike) or hasattr(
        model, "readinto"
    ):
        raise InputError(
            f"{who} is a path, a file or a pickle. privdrift never loads one, since a pickle can "
            "run any code. Load it yourself, and hand over the model."
        )
    methods = ("predict_proba_one", "predict_proba", "decision_function", "__call__")
    if isinstance(model, type) or not any(hasattr(model, name) for name in methods):
        raise InputError(
            f"{who} is a {type(model).__name__}, which gives no class scores. Hand over a torch "
            "module, a fitted scikit-learn or river classifier, or a function."
        )


def is_unfitted(model: Any) -> bool:
    base = sys.modules.get("sklearn.base")
    return bool(base) and isinstance(model, base.BaseEstimator) and not hasattr(model, "classes_")


@dataclass(frozen=True)
class ModelAdapter:
    form: Form
    features: Sequence[str]
    classes: Sequence[str]
    """The run's, as a record's label numbers them."""
    declared: Sequence[str] | None
    scale: outputs.Scale | None

    def ask(self, model: Any, rows: pa.Table, who: str, *, older: bool = False) -> Answer:
        """The run's classes come first. An `older` model may lack the latest of them."""
        check_model(model, who)
        if not len(rows):
            return np.empty((0, len(self.classes))), self.classes
        with evaluating(model):
            if hasattr(model, "predict_proba_one"):
                logits, names = self._river(model, rows, who)
            elif hasattr(model, "classes_") or not callable(model):
                logits, names = self._estimator(model, rows, who)
            else:
                logits = outputs.as_logits(self._called(model, rows, who), self.scale, who)
                width = logits.shape[1]
                names = outputs.columns_of(width, self.classes, self.declared, who, older=older)
        strange = sorted(set(names) - {*self.classes, *(self.declared or ())})
        unknown = sorted(set(self.classes) - set(names))
        if strange and unknown and not (older and len(unknown) < len(self.classes)):
            raise InputError(
                f"{who} knows the class {strange[0]!r}, which no record has, but not the label "
                f"{unknown[0]!r}. Hand over the labels as the model was taught them. If they are, "
                "list every class with Monitor(..., classes=[...])."
            )
        return outputs.aligned(logits, names, self.classes)

    def _river(self, model: Any, rows: pa.Table, who: str) -> Answer:
        # Some draw from a generator of their own, or note new categories, as they predict.
        with suppress(RecursionError):
            model = copy.deepcopy(model)
        answers = [model.predict_proba_one(row) for row in self._dictionaries(rows)]
        name = cache(outputs.class_name)
        named = [{name(label): p for label, p in answer.items()} for answer in answers]
        names = list(dict.fromkeys(label for answer in named for label in answer))
        if not names:
            return np.zeros((len(rows), len(self.classes))), self.classes
        shares = [[answer.get(label, 0.0) for label in names] for answer in named]
        return outputs.log_of(outputs.as_scores(shares, len(rows), who)), names

    def _dictionaries(self, rows: pa.Table) -> list[dict[Any, Any]]:
        x = self.form.inputs(rows, self.features)
        if self.form.library == "pandas":
            return x.to_dict("records")
        if self.form.library or isinstance(x, dict):
            return rows.select(self.features).to_pylist()
        return [dict(enumerate(row)) for row in as_numpy(x).reshape(len(rows), -1).tolist()]

    def _estimator(self, model: Any, rows: pa.Table, who: str) -> Answer:
        if not hasattr(model, "classes_"):
            raise InputError(
                f"{who} has no classes_, so it is not a fitted classifier. Fit it, or hand over "
                "its method that gives class scores, with Monitor(..., outputs=...)."
            )
        own = getattr(model, "feature_names_in_", None) if self.form.library else None
        names = self.features if own is None else list(own)
        for name in names:
            if name not in rows.column_names or name == self.form.label:
                raise InputError(
                    f"{who} was fitted on the column {name!r}, which is the label or is not among "
                    "the run's columns. Fit it on the features of the records that you hand over."
                )
        numeric = self.form.library and all(holds_numbers(rows[name].type) for name in names)
        nameless = own is None and hasattr(model, "n_features_in_")
        x = _matrix(rows, names, who) if numeric and nameless else self.form.inputs(rows, names)
        classes = [outputs.class_name(label) for label in model.classes_]
        if hasattr(model, "predict_proba"):
            logits = outputs.log_of(outputs.as_scores(model.predict_proba(x), len(rows), who))
        elif getattr(model, "decision_function_shape", None) == "ovo" and len(classes) > 2:
            raise InputError(f'{who} scores pairs of classes. Set decision_function_shape="ovr".')
        else:
            margins = np.asarray(model.decision_function(x))
            margins = np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins
            logits = outputs.as_scores(margins, len(rows), who)
        if logits.shape[1] != len(classes):
            raise InputError(
                f"{who} gave outputs of shape {logits.shape}, but has {len(classes)} classes_. It "
                "must give one column a class."
            )
        return logits, classes

    def _called(self, model: Any, rows: pa.Table, who: str) -> Array:
        torch = sys.modules.get("torch")
        module = torch is not None and isinstance(model, torch.nn.Module)
        if not module and self.scale is None:
            raise InputError(
                f"{who} is a function, so say what it returns: Monitor(..., outputs="
                '"logits") or outputs="probabilities".'
            )
        size = max(1, rows.select(self.features).nbytes // 4 // len(rows))
        step, parts = max(1, min(4096, _VALUES_A_PASS // size)), []
        for start in range(0, len(rows), step):
            part = rows.slice(start, step)
            if module and self.form.library:
                x = _matrix(part, self.features, who)
            else:
                x = self.form.inputs(part, self.features)
            answer = model(_placed(x, model) if module else x)
            parts.append(outputs.as_scores(answer, len(part), who))
            if parts[-1].shape[1] != parts[0].shape[1]:
                raise InputError(
                    f"{who} gave outputs of shape {parts[0].shape}, then {parts[-1].shape}. It "
                    "must give one column a class."
                )
        return np.concatenate(parts)


def _matrix(rows: pa.Table, names: Sequence[str], who: str) -> Array:
    try:
        return np.column_stack([rows[n].cast(pa.float64(), safe=False).to_numpy() for n in names])
    except pa.ArrowException as error:
        raise InputError(
            f"{who} takes an array of numbers, but not every feature is one ({error}). Hand over "
            "a function that encodes the table and calls the model."
        ) from error


def _placed(x: Any, module: Any) -> Any:
    """As tensors on the module's device. An array's floats take the type of its weights."""
    if isinstance(x, dict):
        return {name: _placed(values, module) for name, values in x.items()}
    weights = next((p for p in module.parameters() if p.is_floating_point()), None)
    tensor = x if is_tensor(x) else sys.modules["torch"].from_numpy(x)
    if weights is None:
        return tensor
    retyped = tensor.is_floating_point() and (not is_tensor(x) or weights.itemsize >= 4)
    return tensor.to(weights.device, weights.dtype if retyped else None)
