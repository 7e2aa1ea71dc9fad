"""Calls a user's model, giving it records in the form that it knows. All tasks share this."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.columns.cells import holds_numbers
from ...streams.columns.layout import Layout
from ...streams.errors import InputError
from ...streams.tasks import Task, task_of
from . import outputs
from .arrays import as_numpy, is_sparse_matrix, is_tensor
from .forms import Form
from .libraries import ScoreFunction, is_instance, takes_keywords
from .tokenised_texts import tokenised_batch

_VALUES_A_PASS = 1 << 19
"""Of a network's input. Training may have left little memory free."""
_MOST_RECORDS, _MOST_TEXTS = 4096, 32

Answer = tuple[Array, Sequence[str]]
"""The outputs, and the classes that they are for."""
KnownOutputs = dict[bytes, dict[bytes, Array]]
"""What references have said before: by their weights, and then by the hash of a record."""


def check_model(model: object, who: str) -> None:
    if isinstance(model, str | bytes | bytearray | memoryview | os.PathLike) or hasattr(
        model, "readinto"
    ):
        raise InputError(
            f"{who} is a path, a file or a pickle. privdrift never loads one, since a pickle can "
            "run any code. Load it yourself, and hand over the model."
        )
    methods = ("predict_proba_one", "predict_proba", "decision_function", "__call__")
    methods += ("predict_one", "predict")
    if isinstance(model, type) or not any(hasattr(model, name) for name in methods):
        raise InputError(
            f"{who} is a {type(model).__name__}, which gives no class scores. Hand over a torch "
            "module, a fitted estimator or booster, or a function."
        )


def is_unfitted(model: Any) -> bool:
    if not is_instance(model, "sklearn.base", "BaseEstimator") or hasattr(model, "classes_"):
        return False
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


@dataclass(frozen=True)
class Asking:
    """What the user has said of how to ask their models."""

    declared: Sequence[str] | None
    scale: outputs.Scale | None
    batch_size: int | None
    tokenizer: Any = None


def asking_of(
    classes: Iterable[Any] | None,
    scale: outputs.Scale | None,
    batch_size: int | None,
    tokenizer: Any = None,
) -> Asking:
    if scale not in (None, "logits", "probabilities"):
        raise InputError(f'outputs is {scale!r}. Give "logits" or "probabilities".')
    if batch_size is not None and not (isinstance(batch_size, int | np.integer) and batch_size > 0):
        raise InputError(f"batch_size is {batch_size!r}. Give a whole number of records, from 1.")
    if tokenizer is not None and not callable(tokenizer):
        raise InputError(
            f"tokenizer is a {type(tokenizer).__name__}. Load it yourself, such as with "
            "transformers.AutoTokenizer.from_pretrained, and hand it over."
        )
    declared = None if classes is None else outputs.class_names(classes)
    return Asking(declared, scale, batch_size, tokenizer)


@dataclass(frozen=True)
class ModelAdapter(ABC):
    form: Form
    features: Sequence[str]
    layout: Layout
    asking: Asking

    @property
    def classes(self) -> Sequence[str]:
        """The run's, as a record's label numbers them."""
        return self.layout.classes

    @property
    def task(self) -> Task:
        return task_of(self.layout.schema())

    def targets(self, rows: pa.Table) -> Array:
        """What an estimator is fitted to."""
        return rows[self.form.label].to_numpy().copy()

    def ask_references(
        self, models: Sequence[Any], rows: pa.Table, known: KnownOutputs
    ) -> list[Array]:
        return [self.ask(model, rows, "the reference")[0] for model in models]

    @abstractmethod
    def ask(self, model: Any, rows: pa.Table, who: str, *, older: bool = False) -> Answer:
        """`who` names the model in refusals. An `older` one may lack the latest classes."""

    def inputs(self, estimator: Any, rows: pa.Table, who: str) -> Any:
        """The columns that it was fitted on, in the form that it was."""
        own = getattr(estimator, "feature_names_in_", None) if self.form.library else None
        names = self._columns(() if own is None else list(own), rows, who)
        numeric = self.form.library and all(holds_numbers(rows[name].type) for name in names)
        if numeric and own is None and hasattr(estimator, "n_features_in_"):
            return _matrix(rows, names, who)
        return self.form.estimator_inputs(estimator, rows, names)

    def _dictionaries(self, rows: pa.Table) -> list[dict[Any, Any]]:
        x = self.form.inputs(rows, self.features)
        if self.form.library == "pandas":
            return x.to_dict("records")
        if self.form.library or isinstance(x, dict):
            return rows.select(self.features).to_pylist()
        return [dict(enumerate(row)) for row in as_numpy(x).reshape(len(rows), -1).tolist()]

    def _columns(self, own: Sequence[str], rows: pa.Table, who: str) -> Sequence[str]:
        """Those of a table that a model was fitted on, if it knows its `own`."""
        for name in own:
            if name not in rows.column_names or name in (
                self.form.label,
                *(each.name for each in self.layout.targets),
            ):
                raise InputError(
                    f"{who} was fitted on the column {name!r}, which is the label or is not among "
                    "the run's columns. Fit it on the features of the records that you hand over."
                )
        return own or self.features

    def _from_library(self, function: ScoreFunction, rows: pa.Table, who: str) -> Array:
        names = self._columns(function.columns if self.form.library else (), rows, who)

        def ask(part: pa.Table) -> Any:
            if function.text:
                return function.call(self.form.texts(part, names, who))
            return function.call(self.form.inputs(part, names))

        return self._batched(ask, rows, who, _MOST_TEXTS if function.text else _MOST_RECORDS)

    def _check_scale_is_known(self, model: Any, who: str) -> None:
        if self.asking.scale is None and not is_instance(model, "torch.nn", "Module"):
            raise InputError(
                f"{who} is a function, so say what it returns: Monitor(..., outputs="
                '"logits") or outputs="probabilities".'
            )

    def _from_call(self, model: Any, rows: pa.Table, classes: int, who: str) -> Array:
        module, tokenizer = is_instance(model, "torch.nn", "Module"), self.asking.tokenizer

        def ask(part: pa.Table) -> Any:
            if module and tokenizer:
                texts = self.form.texts(part, self.features, who)
                x = tokenised_batch(model, tokenizer, texts)
            elif module and self.form.library:
                x = _matrix(part, self.features, who)
            else:
                x = self.form.inputs(part, self.features)
            x: Any = _placed(x, model) if module else x
            named = module and isinstance(x, dict) and takes_keywords(model, list(x))
            return outputs.scores_among(model(**x) if named else model(x), len(part), classes, who)

        size = max(1, rows.select(self.features).nbytes // 4 // len(rows))
        most = _MOST_TEXTS if tokenizer or "input_ids" in self.features else _MOST_RECORDS
        return self._batched(ask, rows, who, max(1, min(most, _VALUES_A_PASS // size)))

    def _scores(self, answer: Any, rows: int, who: str) -> Array:
        return outputs.as_scores(answer, rows, who)

    def _batched(
        self, ask: Callable[[pa.Table], Any], rows: pa.Table, who: str, usual: int = _MOST_RECORDS
    ) -> Array:
        step, parts = self.asking.batch_size or usual, []
        for start in range(0, len(rows), step):
            part = rows.slice(start, step)
            parts.append(self._scores(ask(part), len(part), who))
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
    x = x.toarray() if is_sparse_matrix(x) else x
    tensor = x if is_tensor(x) else sys.modules["torch"].from_numpy(x)
    if weights is None:
        return tensor
    retyped = tensor.is_floating_point() and (not is_tensor(x) or weights.itemsize >= 4)
    return tensor.to(weights.device, weights.dtype if retyped else None)
