"""How often `Monitor.explain` names a planted subgroup or cause, and how often it invents one.

Each run draws 20,000 real rows, Adult and Elec2 in turn, plants a leak of its own, and audits a
scikit-learn model with the default settings. No column is declared as an attribute.

    python benchmarks/explain_leaks.py DATA --runs 20

DATA holds tables/adult.csv.gz and tables/electricity.csv.gz.
"""

import argparse
import logging
import re
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import explain_cases as cases
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from privdrift.monitor import Monitor

forest = partial(RandomForestClassifier, 30, random_state=0)
MODELS = {
    "forest": forest(),
    "forest with leaves of 5": forest(min_samples_leaf=5),
    "deep boosting": HistGradientBoostingClassifier(
        max_iter=40, learning_rate=0.3, max_leaf_nodes=255, min_samples_leaf=2, early_stopping=False
    ),
    "tree": DecisionTreeClassifier(random_state=0),
    "tree of depth 4": DecisionTreeClassifier(max_depth=4, random_state=0),
    "logistic": LogisticRegression(),
}
ENSEMBLES = "forest", "forest with leaves of 5", "deep boosting"
TRIALS = [
    # The planting, the models in turn, a reference, the right cause, and a share of --runs.
    (cases.mislabelled_subgroup, ["forest"], True, "mislabelled", 1),
    (cases.mislabelled_subgroup, ["forest with leaves of 5"], True, "mislabelled", 1),
    (cases.mislabelled_subgroup, ["deep boosting"], True, "mislabelled", 1),
    (cases.mislabelled_subgroup, ["tree"], True, "mislabelled", 0.5),
    (cases.mislabelled_subgroup, ENSEMBLES, False, "mislabelled", 0.6),
    (cases.outlying_site, ENSEMBLES, True, "rare", 0.6),
    (cases.untouched, ["logistic", "tree of depth 4"], True, None, 1),
    (cases.shuffled_labels, ["tree"], True, "", 1),
    (cases.shuffled_labels, ENSEMBLES, True, "mislabelled", 0.6),
    (cases.scattered_flips, ENSEMBLES, True, "mislabelled", 0.3),
    (cases.rare_class, ENSEMBLES, True, "rare", 0.3),
    (cases.copied_records, ENSEMBLES[1:], True, "repeated", 0.4),
    (cases.untouched, ENSEMBLES, True, "overfitting", 0.3),
]


def explained(table: pd.DataFrame, estimator: Any, seed: int, *, referenced: bool) -> Any:
    """The explanation, and the CPU-seconds that it took."""
    copies = table.pop("copies") if "copies" in table else 1
    features = [name for name in table if name != "y"]
    table = table.loc[table.index.repeat(copies)].reset_index(names="person").reset_index()
    encoder = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    text = encoder, make_column_selector(dtype_exclude="number")
    steps = make_column_transformer(text, remainder="passthrough"), StandardScaler(), estimator

    def fit(records: pd.DataFrame) -> Any:
        return clone(make_pipeline(*steps)).fit(records[features], records["y"])

    keys = {"label": "y", "id": "index", "group": "person", "seed": seed}
    with (
        tempfile.TemporaryDirectory() as folder,
        Monitor(folder, fit=fit if referenced else None, **keys) as monitor,
    ):
        model = fit(table[monitor.may_train(table)])
        monitor.observe(table)
        monitor.audit(model)
        start = time.process_time()
        return monitor.explain(), time.process_time() - start


def rows_of(description: str, table: pd.DataFrame) -> np.ndarray:
    """The rows that a reader would take the words to mean."""
    rows = np.ones(len(table), bool)
    for words in description.split(" and "):
        found = re.fullmatch(r"(?:(\S+) < )?(\S+) (<=|>|=|is|has) (.+)", words)
        assert found, words
        low, name, relation, value = found.groups()
        column = table[name]
        if relation in ("is", "has"):
            rows &= column.isna() if value == "missing" else value == "not missing"
        elif relation == "=":
            rows &= column == (float(value) if column.dtype.kind in "if" else value)
        elif relation == ">":
            rows &= column > float(value)
        else:
            rows &= (column <= float(value)) & (column > float(low or "-inf"))
    return np.asarray(rows)


def trial(
    data: Path, plant: Callable[..., Any], model: str, seed: list[int], *, referenced: bool
) -> tuple[Any, list[bool], float]:
    """For each subgroup, whether it has half of its union with the planted one in common."""
    random = np.random.default_rng(seed)
    table = cases.sampled(data, ("adult", "electricity")[seed[-1] % 2], random)
    planted = plant(table, random)
    roles = int(random.integers(2**31))
    explanation, seconds = explained(table, MODELS[model], roles, referenced=referenced)
    named = (rows_of(each.description, table) for each in explanation.subgroups)
    if planted is None:
        return explanation, [], seconds
    return explanation, [(r & planted).sum() >= (r | planted).sum() / 2 for r in named], seconds


def main(data: Path, runs: int, seed: int) -> None:
    print("| Planted | Models | Reference | Runs | Any subgroup | Named | Named first | Cause |")
    print("|---" * 8 + "|")
    times = []
    for number, (plant, models, referenced, cause, share) in enumerate(TRIALS):
        counts = Counter[str]()
        for run in range(total := max(1, round(share * runs))):
            model = models[run // 2 % len(models)]
            found, same, seconds = trial(
                data, plant, model, [seed, number, run], referenced=referenced
            )
            first = found.causes[0].kind if found.causes else None
            counts.update(any=bool(found.subgroups), named=any(same), first=any(same[:1]))
            counts.update(cause=first == cause)
            times.append(seconds)
        cells = plant.__name__, ", ".join(models), referenced, total, *map(int, counts.values())
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"An explanation took {np.median(times):.1f} CPU-seconds in the median.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=20, help="of each main trial")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    main(arguments.data, arguments.runs, arguments.seed)
