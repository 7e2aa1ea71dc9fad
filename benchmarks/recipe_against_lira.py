"""The audit of a recipe beside SACRO-ML's default LiRA, in strength and in CPU time.

Both get the same 16,000 rows of Adult, and attack forests that trained on nine tenths of them.
SACRO-ML is no dependency of privdrift, so install it yourself.

    pip install sacroml
    python benchmarks/recipe_against_lira.py DATA

DATA holds tables/adult.csv.gz.
"""

import argparse
import logging
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from gate import fit, load
from sklearn.ensemble import RandomForestClassifier

from privdrift.monitor import audit_recipe

ROWS = 16_000


def lira(
    forest: RandomForestClassifier, x: np.ndarray, y: np.ndarray, trained: int
) -> tuple[float, float]:
    """Its AUC, and its CPU time without the imports."""
    from sacroml.attacks.likelihood_attack import LIRAAttack
    from sacroml.attacks.target import Target

    start = time.process_time()
    sides = {"X_train": x[:trained], "y_train": y[:trained]}
    sides |= {"X_test": x[trained:], "y_test": y[trained:]}
    target = Target(model=fit(forest, x[:trained], y[:trained]), **sides)
    with tempfile.TemporaryDirectory() as folder:
        output = LIRAAttack(output_dir=folder, write_report=False).attack(target)
    auc = output["attack_experiment_logger"]["attack_instance_logger"]["instance_0"]["AUC"]
    return auc, time.process_time() - start


def main(data: Path, trees: int, share: float) -> None:
    x, y = load(data, "adult")
    rows = np.random.default_rng(0).permutation(len(y))[:ROWS]
    x, y = x[rows], y[rows]
    print(
        "| Leaves of | Best attack | AUC | LiRA's AUC | CPU time over LiRA's |\n" + "|---" * 5 + "|"
    )
    for leaf in (1, 5):
        forest, start = RandomForestClassifier(trees, min_samples_leaf=leaf), time.process_time()
        aucs = audit_recipe((x, y), forest, seed=0).select("mia_auc")
        best, ours = max(aucs, key=lambda auc: auc.value), time.process_time() - start
        theirs, seconds = lira(forest, x, y, int(share * ROWS))
        ratio = ours / seconds
        cells = leaf, best.labels["attack"], f"{best.value:.3f}", f"{theirs:.3f}"
        print("", *cells, f"{ratio:.3f} ({ours:.0f} s)", "", sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--share", type=float, default=0.9, help="of the rows that LiRA's train on")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    main(arguments.data, arguments.trees, arguments.share)
