"""How often the guard on holdouts' losses blames an honest model, and how often it catches one that
trained on the holdouts too.

    python benchmarks/gate_holdouts.py DATA --runs 3

DATA is as for gate.py. No recipe is seeded alike for a model and its reference unless its name says
so, since a noisy reference is what could mislead the guard.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from gate import fit, load
from gate_recipes import boosting, forest, kernel, network, tree
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from privdrift.monitor.alerts.misuse import knows_labels

SIZES = ((1000, 0.1), (3000, 0.3), (10_000, 0.1), (10_000, 0.3))
"""Rows, and `holdout.share`."""
RECIPES = {
    "Logistic": LogisticRegression(),
    "Logistic, strong penalty": LogisticRegression(C=0.003),
    "Linear SVM": LinearSVC(),
    "SGD, 2 epochs": SGDClassifier("log_loss", max_iter=2),
    "Naive Bayes": GaussianNB(),
    "RBF features, 30": kernel(30).set_params(nystroem__random_state=None),
    "Network, 2 epochs": network((32,), max_iter=2, random_state=None),
    "Network, 5 epochs, seeded alike": network((32,), max_iter=5),
    "Network, 10 fast epochs": network(
        (32,), max_iter=10, learning_rate_init=0.02, random_state=None
    ),
    "Tree, depth 7": tree(max_depth=7, random_state=None),
    "Neighbours, 10": KNeighborsClassifier(10, algorithm="brute"),
    "Forest, leaves of 5": forest(min_samples_leaf=5, random_state=None),
    "Forest, leaves of 15": forest(min_samples_leaf=15, random_state=None),
    "Boosting, 30 rounds": boosting(max_iter=30),
}


def logits(model: Any, x: np.ndarray) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return np.log(model.predict_proba(x))
    scores = model.decision_function(x)
    return np.c_[np.zeros(len(x)), scores] if scores.ndim == 1 else scores


def blamed(estimator: Any, x: np.ndarray, y: np.ndarray, share: float) -> list[bool]:
    """The honest model, and the one that trained on every row."""
    ends = [round(len(y) * part) for part in (1 - 2 * share, 1 - share, 1)]
    reference, *models = (logits(fit(estimator, x[:n], y[:n]), x[ends[1] :]) for n in ends)
    return [knows_labels(model, reference, y[ends[1] :]) for model in models]


def main(data: Path, runs: int) -> None:
    sizes = " | ".join(f"{rows:,} rows, share {share}" for rows, share in SIZES)
    print(f"Honest models blamed, and others caught\n\n| Recipe | {sizes} |")
    print("|---" * (1 + len(SIZES)) + "|")
    for name, estimator in RECIPES.items():
        # Boosting fits a tree for each of ten digits, which would take most of the time.
        tables = ["adult", "electricity"] + ["mnist"] * (not name.startswith("Boosting"))
        cells = []
        for rows, share in SIZES:
            found = []
            for table, run in product(tables, range(runs)):
                x, y = load(data, table)
                drawn = np.random.default_rng([4, run, rows]).permutation(len(y))[:rows]
                np.random.seed([4, run])  # Unseeded estimators draw from this.
                found.append(blamed(estimator, x[drawn], y[drawn], share))
            cells.append("{}, {} of {}".format(*np.sum(found, axis=0), len(found)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="of each recipe, table and size")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    main(arguments.data, arguments.runs)
