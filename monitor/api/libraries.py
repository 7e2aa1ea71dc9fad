"""Models of other libraries as functions from features to class scores. None is imported here."""

import inspect
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...streams.errors import InputError
from ...streams.tasks.task import Target
from .outputs import Scale, class_name

_AS_FUNCTION = "Hand over a function that gives its class scores, with Monitor(..., outputs=...)."


@dataclass(frozen=True)
class ScoreFunction:
    call: Callable[[Any], Any]
    scale: Scale
    columns: Sequence[str] = ()
    """Those that it was trained on, in its order, if it knows them."""
    text: bool = False
    """Whether it takes a list of texts."""


def is_instance(model: Any, library: str, name: str) -> bool:
    return (module := sys.modules.get(library)) is not None and isinstance(
        model, getattr(module, name)
    )


def score_function(
    model: Any, features: Sequence[str], who: str, target: Target
) -> ScoreFunction | None:
    """For an amount, its `scale` means nothing."""
    if is_instance(model, "xgboost", "Booster"):
        return _xgboost(model, who, target)
    if is_instance(model, "lightgbm", "Booster"):
        return _lightgbm(model, features, who, target)
    if is_instance(model, "transformers.pipelines.base", "Pipeline"):
        return _pipeline(model, who)
    return None


def own_classes(model: Any) -> list[str]:
    """What a Hugging Face model or pipeline calls its outputs."""
    config = getattr(model, "config", None) or getattr(
        getattr(model, "model", None), "config", None
    )
    names = getattr(config, "id2label", None)
    return [class_name(names[at]) for at in sorted(names)] if isinstance(names, dict) else []


def takes_keywords(module: Any, names: Sequence[str]) -> bool:
    """Whether a torch module takes these tensors by name, as it would a tokenised batch."""
    while type(module).__name__ in ("DataParallel", "DistributedDataParallel", "OptimizedModule"):
        module = next(module.children())
    try:
        (signature := inspect.signature(module.forward)).bind(**dict.fromkeys(names))
    except (TypeError, ValueError):  # A traced module has no signature.
        return False
    return not signature.parameters.keys().isdisjoint(names)


def takes_one_column(estimator: Any) -> bool:
    """Whether it starts with a step that takes texts and no table, as a vectoriser does."""
    state = getattr(estimator, "__dict__", {})
    if steps := state.get("steps") or state.get("transformer_list"):
        return type(steps) is list and takes_one_column(steps[0][1])
    if state.get("estimator") is not None:
        return takes_one_column(state["estimator"])
    if not is_instance(estimator, "sklearn.base", "BaseEstimator"):
        return False
    from sklearn.utils import get_tags

    try:
        tags = get_tags(estimator).input_tags
    except AttributeError:  # written for an older scikit-learn
        return False
    return tags.string and not tags.two_d_array


def _xgboost(booster: Any, who: str, target: Target) -> ScoreFunction:
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    classifies, amount = objective.startswith(("binary:", "multi:")), target == "amount"
    if objective != "reg:logistic":
        _check_objective(who, objective, classifies=classifies, amount=amount)

    def call(x: Any) -> Any:
        matrix = sys.modules["xgboost"].DMatrix(x, enable_categorical=True)
        return booster.predict(
            matrix, output_margin=not amount, strict_shape=True, validate_features=False
        )

    return ScoreFunction(call, "logits", booster.feature_names or ())


def _lightgbm(booster: Any, features: Sequence[str], who: str, target: Target) -> ScoreFunction:
    objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    classifies = objective in ("binary", "multiclass", "multiclassova", "cross_entropy")
    _check_objective(who, objective, classifies=classifies, amount=target == "amount")
    if target == "labels":
        raise InputError(f"{who} predicts one label, and the run has several. {_AS_FUNCTION}")

    def call(x: Any) -> Any:
        shares = booster.predict(x)
        return shares[:, None] if np.ndim(shares) == 1 else shares / shares.sum(1, keepdims=True)

    # It writes an underscore for a space, and numbers the columns of an array.
    spelled, names = {name.replace(" ", "_"): name for name in features}, booster.feature_name()
    unnamed = names[0] == "Column_0" and names[0] not in spelled
    return ScoreFunction(
        call, "probabilities", () if unnamed else [spelled.get(n, str(n)) for n in names]
    )


def _check_objective(who: str, objective: str, *, classifies: bool, amount: bool) -> None:
    if amount and classifies:
        raise InputError(f"{who} has the objective {objective!r}, but the run predicts an amount.")
    if not (amount or classifies):
        raise InputError(
            f"{who} has the objective {objective!r}, not a classifier's. {_AS_FUNCTION} A "
            'regressor needs a run with task="regression".'
        )


def _pipeline(pipeline: Any, who: str) -> ScoreFunction:
    if not is_instance(pipeline, "transformers", "TextClassificationPipeline"):
        raise InputError(f"{who} is a pipeline for {pipeline.task}, not for text-classification.")
    names = pipeline.model.config.id2label

    def call(texts: Any) -> Any:
        together = len(texts) if pipeline.tokenizer.pad_token else 1
        options = {"top_k": None, "function_to_apply": "none", "truncation": True}
        answers = pipeline(list(texts), batch_size=together, **options)
        scores = ({each["label"]: each["score"] for each in answer} for answer in answers)
        return [[score[names[at]] for at in sorted(names)] for score in scores]

    return ScoreFunction(call, "logits", text=True)
