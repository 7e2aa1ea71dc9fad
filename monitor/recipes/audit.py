"""The public call that judges one way of training."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from ..api.fitting import as_fit
from ..api.isolation import random_state_kept
from ..api.models import asking_of
from ..readings import Findings
from .fits import Fitter, run_tasks
from .folds import deal
from .pages import check_writable, write_audit
from .trial import attacks_for, copies_for, try_recipe


def audit_recipe(
    records: Any,
    fit: Any,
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
) -> Findings:
    """Judge a way of training by 15 fits, so that the model which ships can have every record.

    Args:
        records: As for `Monitor`, like every keyword that the two share.
        fit: A scikit-learn-style estimator, which is cloned for each fit; or a function that
            trains a new model on the records that it is given, and returns it.
        n_jobs: Fits at a time, as in joblib, whose `parallel_config` can choose the backend.
        report: An HTML file to write.

    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> rng = np.random.default_rng(0)
    >>> x, y = rng.normal(size=(500, 4)), rng.integers(2, size=500)
    >>> audit_recipe((x, y), DecisionTreeClassifier()).verdict.status
    'over budget'
    """
    fit = as_fit(fit)
    check_writable(report)
    columns = {"label": label, "id": id, "group": group, "features": features}
    columns |= {"task": task, "text": text, "prompt": prompt}
    sections = {"holdout": holdout, "monitor": monitor, "alerts": alerts}
    asking = asking_of(classes, outputs, batch_size, tokenizer)
    folds = deal(records, asking, seed=seed, **columns, **sections)
    run = partial(run_tasks, Fitter(folds, fit, copies_for(folds)), n_jobs=n_jobs, title="")
    with random_state_kept():
        findings = try_recipe(folds, attacks_for(folds), run).findings
    if report is not None:
        write_audit(findings, fit.name, report)
    return findings
