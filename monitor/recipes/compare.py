"""The public call that chooses among ways of training."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ...streams.errors import InputError, suggestion
from ...streams.tasks import TASKS, check_task
from ..api.fitting import as_fit
from ..api.isolation import random_state_kept
from ..api.models import asking_of
from .comparison import Comparison, choose
from .fits import Fitter, run_tasks
from .folds import deal
from .pages import check_writable, write_comparison
from .store import resuming, seed_of
from .trial import RecipeTrial, attacks_for, copies_for, try_recipe


def compare_recipes(
    records: Any,
    recipes: Mapping[str, Any],
    *,
    task: str = "classification",
    label: str | None = None,
    text: str | None = None,
    prompt: str | None = None,
    tokenizer: Any = None,
    id: str | None = None,
    group: str | None = None,
    features: Sequence[str] | None = None,
    classes: Iterable[Any] | None = None,
    outputs: Literal["logits", "probabilities"] | None = None,
    batch_size: int | None = None,
    holdout: Mapping[str, Any] | None = None,
    monitor: Mapping[str, Any] | None = None,
    alerts: Mapping[str, Any] | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    report: str | os.PathLike[str] | None = None,
    scoring: str | Callable[[Any, Any, Any], float] = "accuracy",
    folder: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Audit each recipe as `audit_recipe` does, all on the same folds, and choose among them.

    Args:
        recipes: Each candidate's `fit` by its name. Differences are from the first.
        scoring: The utility that ranks them: "accuracy", "balanced_accuracy", "roc_auc", "pr_auc"
            or "log_loss"; or a scorer of `(model, x, y)`, for which higher is better. Other
            tasks have their own, and for regression "accuracy" is "mean_absolute_error".
        folder: Keeps the fits' answers, so that the same call resumes, also with more candidates.
    """
    if not isinstance(recipes, Mapping) or not recipes:
        raise InputError("recipes must be a dictionary that gives each candidate's fit by name.")
    if not all(isinstance(name, str) for name in recipes):
        raise InputError("the candidates' names must be text.")
    scorer, ranked = (
        (scoring, "score") if callable(scoring) else (None, check_scoring(scoring, task))
    )
    store = None if folder is None else Path(folder).expanduser()
    if store is not None:
        secret = seed_of(store)
        seed = secret if seed is None else seed
    check_writable(report)
    columns = {"label": label, "id": id, "group": group, "features": features}
    columns |= {"task": task, "text": text, "prompt": prompt}
    sections = {"holdout": holdout, "monitor": monitor, "alerts": alerts}
    asking = asking_of(classes, outputs, batch_size, tokenizer)
    folds = deal(records, asking, seed=seed, **columns, **sections)
    choice, trials = attacks_for(folds), dict[str, RecipeTrial | str]()
    for name, recipe in recipes.items():
        try:
            fitter = Fitter(folds, as_fit(recipe), copies_for(folds), scorer)
            run = partial(run_tasks, fitter, n_jobs=n_jobs, title=f" of {name!r}")
            run = run if store is None else resuming(run, fitter, store)
            with random_state_kept():
                trials[name] = try_recipe(folds, choice, run)
        except InputError as error:
            trials[name] = str(error)
    comparison = choose(trials, ranked)
    if report is not None:
        write_comparison(comparison, report)
    return comparison


def check_scoring(name: str, task: str) -> str:
    known = TASKS[check_task(task)].utility
    if name not in (*known, "accuracy"):
        raise InputError(f"there is no scoring {name!r}. {suggestion(str(name), known)}")
    return name if name in known else known[0]
