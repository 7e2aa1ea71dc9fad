"""What river's estimators lack for rows that mix amounts and categories.

Snapshots name these classes, so moving or renaming one breaks stored runs. None keeps a set of
strings, as river's `OneHotEncoder` and `Select` do: its order differs from process to process, and
so would the last digits of every sum over it.
"""

import math
from collections import Counter, defaultdict
from typing import Any

from river import base, naive_bayes, preprocessing

Row = dict[Any, Any]


class Numbers(base.Transformer):
    """Standardised amounts, a 1 for each category present, and a constant for an intercept.

    A missing amount stays out, which a dot product or a distance reads as the mean.

    >>> numbers = Numbers(("city",))
    >>> for age in (20.0, 40.0):
    ...     numbers.learn_one({"age": age, "city": "7"})
    >>> numbers.transform_one({"age": 50.0, "city": "7"})
    {'age': 2.0, ('city', '7'): 1.0}
    """

    def __init__(self, categorical: tuple[str, ...], constant: bool = False) -> None:
        self.categorical, self.constant = categorical, constant
        self._scaler = preprocessing.StandardScaler()

    def learn_one(self, x: Row) -> None:
        self._scaler.learn_one(_amounts(x, self.categorical))

    def transform_one(self, x: Row) -> Row:
        numbers = self._scaler.transform_one(_amounts(x, self.categorical))
        for name in self.categorical:
            if name in x:
                numbers[name, x[name]] = 1.0
        if self.constant:
            numbers[()] = 1.0
        return numbers


class IntegerCodes(base.Transformer):
    """Categories numbered as they appear, for trees, which break ties in the order of a set."""

    def __init__(self, categorical: tuple[str, ...]) -> None:
        self.categorical = categorical
        self._numbers: dict[str, dict[str, int]] = {name: {} for name in categorical}

    def learn_one(self, x: Row) -> None:
        for name, numbers in self._numbers.items():
            if name in x:
                numbers.setdefault(x[name], len(numbers))

    def transform_one(self, x: Row) -> Row:
        return x | {name: n.get(x[name], -1) for name, n in self._numbers.items() if name in x}


class MixedNaiveBayes(base.Classifier):
    """River's Gaussian naive Bayes for amounts, times add-one frequencies for categories."""

    def __init__(self, categorical: tuple[str, ...]) -> None:
        self.categorical = categorical
        self._gaussian = naive_bayes.GaussianNB()
        self._totals: dict[str, Counter[Any]] = {name: Counter() for name in categorical}
        self._counts: dict[str, dict[str, Counter[Any]]] = {
            name: defaultdict(Counter) for name in categorical
        }

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Row, y: Any) -> None:
        self._gaussian.learn_one(_amounts(x, self.categorical), y)
        for name in self.categorical:
            if name in x:
                self._totals[name][y] += 1
                self._counts[name][x[name]][y] += 1

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        joint: Any = self._gaussian.joint_log_likelihood(_amounts(x, self.categorical))
        for name in self.categorical:
            seen, totals = self._counts[name], self._totals[name]
            if name in x and x[name] in seen:
                for label in joint:
                    share = (seen[x[name]][label] + 1) / (totals[label] + len(seen))
                    joint[label] += math.log(share)
        best = max(joint.values(), default=0.0)
        odds = {label: math.exp(value - best) for label, value in joint.items()}
        total = sum(odds.values())
        return {label: value / total for label, value in odds.items()}


def _amounts(x: Row, categorical: tuple[str, ...]) -> Row:
    if not categorical:
        return x
    return {name: value for name, value in x.items() if type(value) is not str}
