"""Asks a user's model for an amount, or for the chance of each of several labels."""

import copy
from abc import abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.columns.convert import convert
from ...streams.errors import InputError
from . import outputs
from .arrays import as_numpy
from .isolation import evaluating
from .libraries import score_function
from .models import Answer, ModelAdapter, check_model


class _Plain(ModelAdapter):
    """The outputs have one column for each of the run's classes, in their order."""

    def ask(self, model: Any, rows: pa.Table, who: str, *, older: bool = False) -> Answer:
        check_model(model, who)
        width = len(self.classes)
        if not len(rows):
            return np.empty((0, width)), self.classes
        with evaluating(model):
            found = self._outputs(model, rows, who)
        if found.shape[1] != width:
            raise InputError(
                f"{who} gave {found.shape[1]} outputs for each record, but the task "
                f"{self.layout.task} needs {width}, for {', '.join(map(repr, self.classes[:5]))}"
                f"{', ...' * (width > 5)}."
            )
        return found, self.classes

    def targets(self, rows: pa.Table) -> Array:
        return convert(rows, self.layout).batch.y.copy()

    @abstractmethod
    def _outputs(self, model: Any, rows: pa.Table, who: str) -> Array: ...


class AmountAdapter(_Plain):
    def _outputs(self, model: Any, rows: pa.Table, who: str) -> Array:
        if hasattr(model, "classes_") or hasattr(model, "predict_proba_one"):
            raise InputError(f"{who} is a classifier, but the run's task is {self.layout.task}.")
        if hasattr(model, "predict_one"):
            answers = map(copy.deepcopy(model).predict_one, self._dictionaries(rows))
            found = outputs.as_scores([each or 0.0 for each in answers], len(rows), who)
        elif function := score_function(model, self.features, who, "amount"):
            found = self._from_library(function, rows, who)
        elif callable(model):
            found = self._from_call(model, rows, 1, who)
        else:
            found = self._batched(lambda p: model.predict(self.inputs(model, p, who)), rows, who)
        if np.isinf(found).any():
            raise InputError(f"{who} predicts infinity. Check whether its training diverged.")
        return found

    def _scores(self, answer: Any, rows: int, who: str) -> Array:
        # Whole numbers are predictions too, and one record's may have been squeezed to a scalar.
        if np.ndim(answer) < 2 and (flat := as_numpy(answer).reshape(-1)).dtype.kind in "iuf":
            answer = flat + 0.0
        return outputs.as_scores(answer, rows, who)


class LabelsAdapter(_Plain):
    def _outputs(self, model: Any, rows: pa.Table, who: str) -> Array:
        if function := score_function(model, self.features, who, "labels"):
            return self._from_library(function, rows, who)
        if callable(model):
            self._check_scale_is_known(model, who)
            found = self._from_call(model, rows, len(self.classes), who)
            return self._as_logits(found, who)
        if hasattr(model, "predict_proba"):
            return _log_odds(self._batched(lambda p: self._chances(model, p, who), rows, who))
        if not hasattr(model, "decision_function"):
            raise InputError(
                f"{who} has neither predict_proba nor decision_function. Hand over a function "
                "that gives a score for each label, with Monitor(..., outputs=...)."
            )
        return self._batched(
            lambda p: model.decision_function(self.inputs(model, p, who)), rows, who
        )

    def _chances(self, model: Any, rows: pa.Table, who: str) -> Any:
        answer = model.predict_proba(self.inputs(model, rows, who))
        if not isinstance(answer, list):
            return answer
        # A table for each label, with a column for each value that the label had in training.
        return np.column_stack(
            [
                each @ (np.asarray(own) == 1)
                for each, own in zip(answer, model.classes_, strict=True)
            ]
        )

    def _as_logits(self, found: Array, who: str) -> Array:
        within = ((found >= 0) & (found <= 1)).all()
        if self.asking.scale == "probabilities" and not within:
            raise InputError(f'the outputs of {who} do not lie from 0 to 1. Pass outputs="logits".')
        if self.asking.scale is None and within and len(found) >= outputs.ENOUGH_TO_TELL:
            raise InputError(
                f"the outputs of {who} look like probabilities. Say what they are with "
                'Monitor(..., outputs="probabilities") or "logits".'
            )
        return _log_odds(found) if self.asking.scale == "probabilities" else found


def _log_odds(chances: Array) -> Array:
    return outputs.log_of(chances) - outputs.log_of(1 - chances)
