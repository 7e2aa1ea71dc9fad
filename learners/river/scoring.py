"""A snapshot's river model, asked for its class scores or its predictions."""

import numpy as np

from ...streams.batch import Array
from ...streams.dataset import Schema
from ...streams.errors import InputError, RunError
from ...streams.tasks import task_of
from .pipeline import build_pipeline, load_pipeline
from .rows import rows_of

# Trees give exact zeros. A higher floor would tie records that naive Bayes tells apart.
_FLOOR = np.finfo(np.float64).tiny
_ASKED_TWICE = 8


class RiverModel:
    def __init__(self, model: str, schema: Schema, signing_key: bytes) -> None:
        self._name, self._schema, self._signing_key = model, schema, signing_key
        self._pipeline = build_pipeline(model, schema, 0)

    def load(self, weights: bytes) -> None:
        self._pipeline = load_pipeline(self._name, weights, self._signing_key)

    def scores(self, x: Array) -> Array:
        task = task_of(self._schema)
        ask = self._probabilities if task.class_logits else self._predictions
        answers, again = ask(x), ask(x[:_ASKED_TWICE])
        if not np.allclose(again, answers[:_ASKED_TWICE], rtol=1e-9, atol=0, equal_nan=True):
            raise InputError(
                f"the model {self._name!r} scored the same record differently when asked again, so "
                "it cannot be audited. It must not learn or draw random numbers as it predicts."
            )
        return logits_of(answers) if task.class_logits else task.from_network(answers)

    def _predictions(self, x: Array) -> Array:
        """A model that has learned nothing may predict None, which stands for the mean."""
        answers = map(self._pipeline.predict_one, rows_of(x, self._schema))
        return np.array([answer or 0.0 for answer in answers], np.float64)[:, None]

    def _probabilities(self, x: Array) -> Array:
        classes = range(len(self._schema.classes))
        known = frozenset(classes)
        table = np.zeros((len(x), len(classes)))
        for number, row in enumerate(rows_of(x, self._schema)):
            answer = self._pipeline.predict_proba_one(row)
            if not known.issuperset(answer):
                stranger = next(label for label in answer if label not in known)
                raise InputError(
                    f"the model {self._name!r} predicts {stranger!r}, but the classes are the "
                    f"numbers 0 to {len(classes) - 1}. It must predict the labels it was taught."
                )
            table[number, list(map(int, answer))] = list(answer.values())
        if not (np.isfinite(table) & (table >= 0)).all():
            raise RunError(
                f"the model {self._name!r} gives probabilities that are negative or not finite, so "
                "its training may have diverged. Scale its features, and start a new run."
            )
        return table


def logits_of(probabilities: Array) -> Array:
    """Finite logits. A model that knows no class yet finds all equally likely.

    >>> logits_of(np.array([[0.5, 0.5], [1.0, 0.0], [0.0, 0.0]])).astype(float).round(2).tolist()
    [[-0.69, -0.69], [0.0, -708.4], [-0.69, -0.69]]
    """
    shares = np.where(probabilities.any(axis=1, keepdims=True), probabilities, 1.0)
    shares /= shares.sum(axis=1, keepdims=True)
    return np.log(np.maximum(shares, _FLOOR)).astype(np.float32)
