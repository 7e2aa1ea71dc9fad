"""The river model that `learner.model` names: built, checked, stored and loaded."""

import pickle
from dataclasses import replace
from typing import Any

from river import base, compose, neighbors

from ...streams.dataset import Schema
from ...streams.errors import InputError, RunError
from ...streams.registry import resolve
from ...streams.tasks import task_of
from ..settings import OWN_RIVER, RIVER_CLASSIFIERS, RIVER_REGRESSORS
from ..snapshots.signing import BadSignature, dump_signed, load_signed
from .classifiers import MAX_DEPTH
from .rows import feature_names

_CONTRACT = (
    "A river factory takes (schema, seed) and returns a new river classifier or pipeline; for "
    "regression, a regressor."
)


def build_pipeline(model: str, schema: Schema, seed: int) -> Any:
    of_classes = task_of(schema).class_logits
    built_in, kind = (
        (RIVER_CLASSIFIERS, base.Classifier) if of_classes else (RIVER_REGRESSORS, base.Regressor)
    )
    factory = resolve(
        model.removeprefix(OWN_RIVER), built_in, f"river model for {schema.task} named"
    )
    if not callable(factory):
        raise InputError(f"the model {model!r} is a {type(factory).__name__}. {_CONTRACT}")
    pipeline = factory(replace(schema, features=feature_names(schema)), seed)
    last: Any = pipeline
    while isinstance(last, compose.Pipeline):
        last = list(last.steps.values())[-1]
    if not isinstance(last, kind):
        raise InputError(f"the model {model!r} ends in a {type(last).__name__}. {_CONTRACT}")
    if len(schema.classes) > 2 and not getattr(last, "_multiclass", False):
        raise InputError(
            f"the model {model!r} tells only two classes apart, but the data has "
            f"{len(schema.classes)}. Wrap it in river.multiclass.OneVsRestClassifier."
        )
    if isinstance(getattr(last, "engine", None), neighbors.SWINN):
        raise InputError(
            f"the model {model!r} searches with SWINN, which draws random numbers, so a record's "
            "score would depend on those scored before it. Pass engine=neighbors.LazySearch()."
        )
    return pipeline


def dump_pipeline(model: str, pipeline: Any, signing_key: bytes) -> bytes:
    try:
        return dump_signed(pipeline, signing_key)
    except RecursionError:
        raise RunError(
            f"the model {model!r} is nested too deeply to be stored. Earlier snapshots are intact. "
            f"Give its trees a max_depth of at most {MAX_DEPTH}, and start a new run."
        ) from None
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"the model {model!r} cannot be stored: {error}. Define its functions and classes at "
            "the top of a module; a lambda cannot be pickled."
        ) from error


def load_pipeline(model: str, content: bytes, signing_key: bytes) -> Any:
    try:
        return load_signed(content, signing_key)
    except (BadSignature, InputError):
        raise
    except Exception as error:
        raise InputError(
            f"the snapshot of the model {model!r} cannot be loaded ({type(error).__name__}: "
            f"{error}), so its code or river's version must have changed since. Restore that, or "
            "start a new run."
        ) from error
