"""What kind of model a user has handed over."""

import sys
from collections.abc import Mapping
from typing import Any


def kind_of(model: Any) -> str:
    """The names of its class and of the estimators within it, by which remedies are chosen.

    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> kind_of(make_pipeline(StandardScaler(), SVC()))
    'Pipeline StandardScaler SVC'
    """
    model, torch = getattr(model, "__self__", model), sys.modules.get("torch")
    if torch is not None and isinstance(model, torch.nn.Module):
        return "torch module"
    state = getattr(model, "__dict__", {})
    steps = state.get("steps")
    steps = steps.items() if isinstance(steps, Mapping) else steps if type(steps) is list else ()
    parts = [*(step[-1] for step in steps if type(step) is tuple), state.get("estimator")]
    inner = (kind_of(part) for part in parts if part is not None and part is not model)
    return " ".join([type(model).__name__, *inner])
