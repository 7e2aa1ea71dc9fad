"""How often the verdict passes a model that leaks, and how often it blocks one that does not.

Each recipe trains on 10,000 real rows, and is audited through `Monitor`. Its truth is measured
apart, by attacks that share no code with privdrift, on other draws and many fresh records. Only the
public API is used, so the same script measures any release.

    python benchmarks/gate.py DATA --runs 6 --cache gate-models

DATA holds tables/adult.csv.gz, tables/electricity.csv.gz and MNIST's training files in mnist/.
"""

import argparse
import gzip
import logging
import tempfile
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gate_recipes import RECIPES
from joblib import Memory
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from privdrift.monitor import Monitor

ROWS, FRESH, DRAWS = 10_000, 4000, 4
LEAKING, HARMLESS = 0.65, 0.53


@cache
def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "mnist":
        files = (folder / f"mnist/train-{n}-ubyte.gz" for n in ("images-idx3", "labels-idx1"))
        pixels, labels = (np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8) for f in files)
        small = pixels[16:].reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4), dtype=np.float32)
        return small.reshape(-1, 49) / 255, labels[8:].astype(int)
    table = pd.read_csv(folder / f"tables/{name}.csv.gz", skipinitialspace=True)
    y = pd.factorize(table.pop("Salary" if name == "adult" else "class"), sort=True)[0]
    for column in table.select_dtypes(exclude="number"):
        table[column] = pd.factorize(table[column], sort=True)[0]
    x = np.arcsinh(table.to_numpy(float)) if name == "adult" else table.to_numpy(float)
    return (x - x.mean(axis=0)) / x.std(axis=0), y


def fit(estimator: Any, x: np.ndarray, y: np.ndarray) -> Any:
    return clone(estimator).fit(x, y)


def chances(model: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(x).astype(float)[np.arange(len(y)), y].clip(1e-12, 1 - 1e-12)
    return 1 / (1 + np.exp(-(2 * y - 1) * model.decision_function(x)))


def truth(estimator: Any, x: np.ndarray, y: np.ndarray) -> float:
    """The best AUC of an attacker whose reference has eight ninths of the rows, as ours does."""
    seen, trained, known = [], int(0.9 * ROWS), int(0.8 * ROWS)
    for draw in range(DRAWS):
        order = np.random.default_rng([1, draw]).permutation(len(y))
        models = (fit(estimator, x[order[:n]], y[order[:n]]) for n in (trained, known))
        rows = order[known : trained + FRESH]
        p, q = (chances(model, x[rows], y[rows]) for model in models)
        odds = np.log(p / (1 - p)) - np.log(q / (1 - q))
        seen.append(np.c_[p, p - q, p / q, p / (0.65 * q + 0.35), odds, q, y[rows]])
    member = np.arange(len(seen[0])) < trained - known
    fixed = np.mean([[roc_auc_score(member, s) for s in each.T[:5]] for each in seen], axis=0)
    fitted = []
    for half in (seen, seen[::-1]):
        attacker = HistGradientBoostingClassifier(max_iter=40, max_depth=4, l2_regularization=5)
        attacker.fit(np.vstack(half[: DRAWS // 2]), np.tile(member, DRAWS // 2))
        fitted += [roc_auc_score(member, attacker.decision_function(s)) for s in half[DRAWS // 2 :]]
    return max(*fixed, np.mean(fitted))


def passes(estimator: Any, x: np.ndarray, y: np.ndarray, run: int, train: Any) -> list[bool]:
    """With a reference, and without one."""
    rows = np.random.default_rng([2, run]).permutation(len(y))[:ROWS]
    records, found, models = {"x": x[rows], "y": y[rows], "id": rows}, [], None
    for referenced in (True, False):
        with (
            tempfile.TemporaryDirectory() as folder,
            Monitor(folder, label="y", id="id", seed=run) as monitor,
        ):
            parts = [rows[monitor.may_train(records, reference=r)] for r in (False, True)]
            monitor.observe(records)
            models = models or [train(estimator, x[part], y[part]) for part in parts]
            findings = monitor.audit(models[0], reference=models[1] if referenced else None)
        found.append(findings.verdict.status == "within budget")
    return found


def main(data: Path, runs: int, store: Path | None) -> None:
    memory, outcomes = Memory(store, verbose=0), defaultdict(list)
    print("| Recipe | Data | Truth | Passed | Passed without a reference |\n" + "|---" * 5 + "|")
    recipes = ((table, *each) for table, named in RECIPES.items() for each in named.items())
    for table, name, estimator in recipes:
        x, y = load(data, table)
        auc = memory.cache(truth)(estimator, x, y)
        passed = [passes(estimator, x, y, run, memory.cache(fit)) for run in range(runs)]
        counts = " | ".join(f"{count}/{runs}" for count in np.sum(passed, axis=0))
        print(f"| {name} | {table} | {auc:.3f} | {counts} |", flush=True)
        if auc >= LEAKING:
            outcomes["Leaking runs that passed"] += passed
        elif auc < HARMLESS:
            outcomes["Harmless runs that were blocked"] += np.logical_not(passed).tolist()
    for what, wrong in outcomes.items():
        referenced, alone = np.sum(wrong, axis=0)
        print(f"{what}: {referenced} of {len(wrong)}, and {alone} without a reference")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=6, help="of each recipe")
    parser.add_argument("--cache", type=Path, help="keep the models and truths in this folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    main(arguments.data, arguments.runs, arguments.cache)
