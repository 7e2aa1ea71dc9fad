"""How often the audit of a recipe errs on a small table, and how well its interval covers.

Each run draws new rows of Adult. A recipe's truth is the mean, over other draws, of what an attack
reads on one model with fresh records as its non-members. It shares no folds with the audit.

    python benchmarks/recipe_audit.py DATA --rows 500 --runs 100

DATA holds tables/adult.csv.gz.
"""

import argparse
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from gate import chances, fit, load
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import audit_recipe

RECIPES = {
    "Logistic": LogisticRegression(),
    "Tree, unpruned": DecisionTreeClassifier(),
    "Logistic on splines": make_pipeline(SplineTransformer(), LogisticRegression(C=10)),
    "Forest, leaves of 5": RandomForestClassifier(20, min_samples_leaf=5),
    "Boosting, 30 trees": GradientBoostingClassifier(n_estimators=30),
    "Neighbours, 5": KNeighborsClassifier(5),
}
ATTACKS = ("loss", "rmia_offline", "loss_difference")
DRAWS, FRESH = 400, 1000


def truths(estimator: Any, x: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    known, trained, found = int(0.8 * size), int(0.9 * size), []
    member = np.arange(known, trained + FRESH) < trained
    for draw in range(DRAWS):
        order = np.random.default_rng([1, draw]).permutation(len(y))
        models = (fit(estimator, x[order[:n]], y[order[:n]]) for n in (trained, known))
        rows = order[known : trained + FRESH]
        p, q = (chances(model, x[rows], y[rows]) for model in models)
        scores = p, (p / (0.65 * q + 0.35)).round(10), p / q
        found.append([roc_auc_score(member, each) for each in scores])
    return np.mean(found, axis=0)


def main(data: Path, size: int, runs: int) -> None:
    x, y = load(data, "adult")
    print(f"| Recipe | Truth of {', '.join(ATTACKS)} | Covered | Verdicts |\n" + "|---" * 4 + "|")
    for name, estimator in RECIPES.items():
        truth, covered, verdicts = truths(estimator, x, y, size), np.zeros(3, int), Counter()
        for run in range(runs):
            rows = np.random.default_rng([2, run]).permutation(len(y))[:size]
            findings = audit_recipe((x[rows], y[rows]), estimator, seed=run)
            aucs = [findings.one("mia_auc", attack=attack) for attack in ATTACKS]
            covered += [a.low <= true <= a.high for a, true in zip(aucs, truth, strict=True)]
            verdicts[findings.verdict.status] += 1
        print(f"| {name} | {truth.round(3)} | {covered} of {runs} | {dict(verdicts)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    main(arguments.data, arguments.rows, arguments.runs)
