"""The fits of one recipe. Each trains without some folds, and answers about their pair."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pickle import PicklingError
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from ...streams.batch import Array
from ...streams.columns.targets import label_columns
from ...streams.errors import InputError
from ..api.fitting import Fit
from ..api.perturbations import perturbed_rows
from ..margins import margins_in
from .folds import PAIRS, Folds

Scorer = Callable[[Any, Any, Any], float]

_log = logging.getLogger("privdrift.monitor")
_RETURNED: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""The models that fits in this process have returned, for as long as anybody holds on to them."""


@dataclass(frozen=True)
class FoldFit:
    without: tuple[int, ...]
    """One fold for a model that is attacked, or both of a pair for their reference."""
    mislabelled: int = 0
    """Unless 0, which change of every label is made, to see if the recipe notices."""

    @property
    def pair(self) -> int:
        return self.without[0] // 2

    def __str__(self) -> str:
        folds = " and ".join(str(fold + 1) for fold in self.without)
        return f"the fit without fold{'s' * (len(self.without) > 1)} {folds}"


REFERENCES = [FoldFit((2 * pair, 2 * pair + 1)) for pair in range(PAIRS)]
TASKS = [
    task for each in REFERENCES for task in (each, *(FoldFit((fold,)) for fold in each.without))
]


@dataclass(frozen=True, eq=False)
class Answers:
    """Of one model, on the rows of its pair."""

    logits: Array
    perturbed: Array | None = None
    """The margins of changed copies: (copies, rows)."""
    score: float = np.nan
    """By the user's scorer, on the fold that it lacks."""
    warning: str = ""


@dataclass(frozen=True, eq=False)
class Fitter:
    """All that a worker needs."""

    folds: Folds
    fit: Fit
    copies: int
    scorer: Scorer | None = None

    def __call__(self, task: FoldFit) -> Answers:
        folds, adapter = self.folds, self.folds.adapter
        table = _mislabelled(folds, task.mislabelled) if task.mislabelled else folds.table
        training = table.filter(~np.isin(folds.fold, task.without))
        with _naming(task, "fit"):
            model = self.fit(adapter, training)
            _check_new(model)
        rows = folds.of_pair(task.pair)
        with _naming(task, "the model"):
            answers = Answers(self._ask(model, folds.table.take(rows)))
        if task in REFERENCES or task.mislabelled:
            return answers
        if self.scorer is not None:
            with _naming(task, "the scorer"):
                own = folds.table.filter(folds.fold == task.without[0])
                x, y = adapter.inputs(model, own, "the model"), adapter.targets(own)
                answers = replace(answers, score=float(self.scorer(model, x, y)))
        try:
            return replace(answers, perturbed=self._perturbed(model, rows, task.pair))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            return replace(answers, warning=f"The model refused changed copies of records: {cause}")

    def _ask(self, model: Any, rows: pa.Table) -> Array:
        # Like an older model, it may lack a class that only its own holdouts have.
        return self.folds.adapter.ask(model, rows, "the model", older=True)[0]

    def _perturbed(self, model: Any, rows: Array, pair: int) -> Array:
        folds, margins = self.folds, np.full((self.copies, len(rows)), np.nan)
        chosen = np.argsort(folds.rank[rows], kind="stable")[: folds.options.monitor.pool]
        random, labels = np.random.default_rng([folds.seed, pair]), folds.labels[rows[chosen]]
        copies = perturbed_rows(folds.table.take(rows[chosen]), folds.adapter.features, random)
        if self.copies:
            logits = self._ask(model, pa.concat_tables(islice(copies, self.copies)))
            found = margins_in(folds.adapter.task, logits, np.concatenate([labels] * self.copies))
            margins[:, chosen] = found.reshape(self.copies, -1)
        return margins


def run_tasks(
    fitter: Fitter, tasks: Sequence[FoldFit], n_jobs: int | None, title: str
) -> Iterator[tuple[FoldFit, Answers]]:
    """Each as soon as it is done, where the backend can tell."""
    streams = getattr(get_active_backend()[0], "supports_return_generator", False)
    parallel = Parallel(n_jobs, return_as="generator" if streams else "list")
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    try:
        results: Any = parallel(delayed(fitter)(task) for task in tasks)
        for done, result in enumerate(zip(tasks, results, strict=True), 1):
            line = f"Fitted {done} of {len(tasks)} models{title}."
            if watched:
                print(line, end="\r", file=sys.stderr, flush=True)
            else:
                _log.info("%s", line)
            yield result
    except (BrokenExecutor, PicklingError) as error:
        raise InputError(f"the fits could not be run in other processes: {error}") from error
    finally:
        if watched and tasks:
            print(file=sys.stderr)


@contextmanager
def _naming(task: FoldFit, who: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in {task}, {error}".replace("Monitor(", "audit_recipe(")) from error
    except Exception as error:
        raise InputError(f"in {task}, {who} failed with {type(error).__name__}: {error}") from error


def _check_new(model: Any) -> None:
    model = getattr(model, "__self__", model)
    if _RETURNED.get(id(model)) is model:
        raise InputError(
            "fit returned the same model as in an earlier call. One that is already fitted, or "
            "keeps its state, knows the holdouts and reads falsely safe. Make a new one in each "
            "call, or give the estimator itself, which is then cloned."
        )
    with suppress(TypeError):
        _RETURNED[id(model)] = model


def _mislabelled(folds: Folds, shuffle: int) -> pa.Table:
    """A class becomes the next one, and any other target that of a random record."""
    table, adapter = folds.table, folds.adapter
    if adapter.task.class_logits:
        _, first, number = np.unique(folds.labels, return_index=True, return_inverse=True)
        others = np.roll(first, 1)[number]
    else:
        others = np.random.default_rng([folds.seed, shuffle]).permutation(len(folds))
    for name in label_columns(adapter.form.label, adapter.layout.task, table.column_names):
        table = table.set_column(table.column_names.index(name), name, table[name].take(others))
    return table
