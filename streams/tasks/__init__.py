"""What a model predicts. A new task is one file and one line here."""

from typing import Any

from ..errors import InputError, suggestion
from .causal_lm import CausalLm
from .classification import Classification
from .multilabel import Multilabel
from .regression import Regression
from .task import Task as Task

DEFAULT = "classification"
TASKS: dict[str, type[Task]] = {
    DEFAULT: Classification,
    "regression": Regression,
    "multilabel": Multilabel,
    "causal_lm": CausalLm,
}


def check_task(name: str) -> str:
    if name not in TASKS:
        raise InputError(f"there is no task {name!r}. {suggestion(str(name), TASKS)}")
    return name


def task_of(schema: Any) -> Task:
    """Of a `Schema`, whose file imports this one."""
    return TASKS[check_task(schema.task)](schema.classes, schema.scale, schema.bands)
