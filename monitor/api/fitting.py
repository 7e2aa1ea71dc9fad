"""A user's way of training: a function of records, or a scikit-learn-style estimator."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...streams.errors import InputError
from .models import ModelAdapter, check_model


@dataclass(frozen=True)
class Fit:
    recipe: Any

    @property
    def name(self) -> str:
        return getattr(self.recipe, "__name__", type(self.recipe).__name__)

    def __call__(self, adapter: ModelAdapter, rows: pa.Table) -> Any:
        """A new model, trained on these rows. An estimator is cloned, so it stays as it was."""
        if _is_estimator(self.recipe):
            from sklearn.base import clone

            model: Any = clone(self.recipe, safe=False)
            x = adapter.form.estimator_inputs(model, rows, adapter.features)
            model.fit(x, adapter.targets(rows))
        else:
            model = self.recipe(adapter.form.records(rows))
        check_model(model, "what fit returned")
        return model


def as_fit(recipe: Any) -> Fit:
    if isinstance(recipe, type) and hasattr(recipe, "get_params"):
        raise InputError(f"fit is a class. Give an estimator, such as {recipe.__name__}().")
    if not (_is_estimator(recipe) or callable(recipe)):
        raise InputError(
            "fit must be a function that takes records and returns a new model, or a "
            "scikit-learn-style estimator."
        )
    return Fit(recipe)


def _is_estimator(recipe: Any) -> bool:
    return hasattr(recipe, "fit") and not callable(recipe)
