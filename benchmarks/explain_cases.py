"""Real tables with a planted leak, for explain_leaks.py. Each planting changes a table in place."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 20_000
"""With the default `holdout.share`, so many rows fill the default pool of 4,000 units."""


@cache
def _load(folder: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(folder / f"tables/{name}.csv.gz", skipinitialspace=True, na_values="?")
    label = table.pop("Salary" if name == "adult" else "class")
    return table.assign(y=pd.factorize(label, sort=True)[0])


def sampled(folder: Path, name: str, random: np.random.Generator) -> pd.DataFrame:
    return _load(folder, name).sample(ROWS, random_state=random, ignore_index=True)


def subgroup(table: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    """One or two random conditions, each a category or a range, that 3 to 10% of the rows meet."""
    count = random.integers(1, 3)
    while True:
        names = random.choice(table.columns, count, replace=False)
        masks = [_condition(table[name], random) for name in names]
        rows = np.all(masks, axis=0)
        # Each of two conditions must matter.
        if 0.03 <= rows.mean() <= 0.1 and (
            count == 1 or min(map(np.mean, masks)) > 1.5 * rows.mean()
        ):
            return rows


def _condition(column: pd.Series, random: np.random.Generator) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        value = random.choice(column.dropna().unique())
        return (column == value).to_numpy()
    low, high = column.quantile(np.sort(random.random(2)))
    low, high = [(low, np.inf), (-np.inf, high), (low, high)][random.integers(3)]
    return ((column > low) & (column <= high)).to_numpy()


def untouched(table: pd.DataFrame, random: np.random.Generator) -> None:
    pass


def shuffled_labels(table: pd.DataFrame, random: np.random.Generator) -> None:
    """No label has anything to do with the features, so a model that fits all leaks evenly."""
    table["y"] = random.permutation(table["y"])


def mislabelled_subgroup(table: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    rows = subgroup(table.drop(columns="y"), random)
    table.loc[rows, "y"] = random.integers(2, size=rows.sum())
    return rows


def scattered_flips(table: pd.DataFrame, random: np.random.Generator) -> None:
    table["y"] ^= random.random(ROWS) < 0.15


def outlying_site(table: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    """A small site whose numbers are far off, as if its instruments were."""
    rows = random.random(ROWS) < random.uniform(0.03, 0.1)
    for name, column in table.drop(columns="y").select_dtypes("number").items():
        table[name] = column + rows * random.normal(0, 3 * column.std(), ROWS)
    table["site"] = np.where(rows, "small", random.choice(list("ABCD"), ROWS))
    return rows


def rare_class(table: pd.DataFrame, random: np.random.Generator) -> None:
    table.loc[random.random(ROWS) < 0.03, "y"] = 2


def copied_records(table: pd.DataFrame, random: np.random.Generator) -> None:
    table["copies"] = np.where(random.random(ROWS) < random.uniform(0.03, 0.1), 10, 1)
