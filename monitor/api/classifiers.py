"""Asks a user's classifier for its class scores."""

import copy
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.errors import InputError
from . import outputs
from .isolation import evaluating
from .libraries import own_classes, score_function
from .models import Answer, ModelAdapter, check_model


class ClassAdapter(ModelAdapter):
    def ask(self, model: Any, rows: pa.Table, who: str, *, older: bool = False) -> Answer:
        """The run's classes come first."""
        check_model(model, who)
        if not len(rows):
            return np.empty((0, len(self.classes))), self.classes
        function = score_function(model, self.features, who, "class")
        declared = self.asking.declared and outputs.matched(self.asking.declared, self.classes)
        # Labels that can number the outputs do, even if the outputs have numerals for names.
        numbers = set(map(str, range(len(own := own_classes(model)))))
        if declared is None and set(self.classes) <= set(own) and not set(self.classes) <= numbers:
            declared = own
        with evaluating(model):
            if hasattr(model, "predict_proba_one"):
                logits, names = self._river(model, rows, who)
            elif hasattr(model, "classes_") or not (function or callable(model)):
                logits, names = self._estimator(model, rows, who)
            else:
                logits = (
                    outputs.on_scale(self._from_library(function, rows, who), function.scale)
                    if function
                    else self._called(model, rows, len(declared or self.classes), who)
                )
                names = outputs.columns_of(
                    logits.shape[1], self.classes, declared, who, older=older
                )
        names = outputs.matched(names, self.classes)
        strange = sorted(set(names) - {*self.classes, *(declared or ())})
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

    def _estimator(self, model: Any, rows: pa.Table, who: str) -> Answer:
        if not hasattr(model, "classes_"):
            raise InputError(
                f"{who} is a {type(model).__name__}, which gives no class scores: it has no "
                "classes_, so it is not a fitted classifier. A regressor needs a run with "
                'task="regression". Otherwise fit it, or hand over its method that gives class '
                "scores, with Monitor(..., outputs=...)."
            )
        if not hasattr(model, "predict_proba") and not hasattr(model, "decision_function"):
            raise InputError(f"{who} is a {type(model).__name__}, which gives no class scores.")
        inputs = partial(self.inputs, model, who=who)

        def margins(part: pa.Table) -> Array:
            found = np.asarray(model.decision_function(inputs(part)))
            return np.c_[np.zeros(len(found)), found] if found.ndim == 1 else found

        classes = [outputs.class_name(label) for label in model.classes_]
        if hasattr(model, "predict_proba"):
            shares = self._batched(lambda part: model.predict_proba(inputs(part)), rows, who)
            logits = outputs.log_of(shares)
        elif getattr(model, "decision_function_shape", None) == "ovo" and len(classes) > 2:
            raise InputError(f'{who} scores pairs of classes. Set decision_function_shape="ovr".')
        else:
            logits = self._batched(margins, rows, who)
        if logits.shape[1] != len(classes):
            raise InputError(
                f"{who} gave outputs of shape {logits.shape}, but has {len(classes)} classes_. It "
                "must give one column a class."
            )
        return logits, classes

    def _called(self, model: Any, rows: pa.Table, classes: int, who: str) -> Array:
        self._check_scale_is_known(model, who)
        return outputs.as_logits(self._from_call(model, rows, classes, who), self.asking.scale, who)
