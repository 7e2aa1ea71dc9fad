"""Users' own river models, most of them faulty, and a table with every kind of value."""

import itertools

import numpy as np
from river import base, compose, linear_model, neighbors, preprocessing, tree

from privdrift.streams import Batch, Dataset, Schema
from privdrift.streams.categories import category_codes


def table(rows, classes=3, seed=0):
    """The town gives the class in even rows and the amount in odd ones; the other is missing."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    towns = category_codes(f"town {n}" for n in y + classes * random.integers(4, size=rows))
    amounts = 1e4 * (y + random.normal(size=rows) / 10)
    x = np.stack([amounts, towns, random.normal(size=rows)], axis=1)
    x[np.arange(rows), np.arange(rows) % 2] = np.nan
    return Batch(x, y, id=np.arange(rows))


def table_schema(classes=3):
    return Schema(tuple(map(str, range(classes))), (3,), ("amount", "town", "noise"), (1,))


def mixed(settings, seed):
    return Dataset(table_schema(), lambda: [table(900)], size=900)


def noisy(settings, seed):
    """Classes that overlap, so that only memory gets a record's own label right for sure."""
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 4))
    batch = Batch(x, x[:, 0] + random.normal(size=2000) > 0, id=np.arange(2000))
    return Dataset(Schema(("no", "yes"), (4,)), lambda: [batch], size=2000)


def binary(schema, seed):
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def regressor(schema, seed):
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def approximate(schema, seed):
    return neighbors.KNNClassifier()


def with_lambda(schema, seed):
    return compose.FuncTransformer(lambda x: x) | tree.HoeffdingTreeClassifier()


class Scripted(base.Classifier):
    _multiclass = True

    def __init__(self, answers):
        self.answers, self.asked = answers, itertools.count().__next__

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return self.answers[min(self.asked(), len(self.answers) - 1)]

    def __reduce__(self):
        return Scripted, (self.answers,)


def restless(schema, seed):
    return Scripted([{0: 1.0}, {1: 1.0}])


def diverged(schema, seed):
    return Scripted([{0: float("nan")}])


def wordy(schema, seed):
    return Scripted([{"cat": 1.0}])


def bag_of_words(schema, seed):
    from river import feature_extraction, naive_bayes

    return feature_extraction.BagOfWords(on="text") | naive_bayes.MultinomialNB()
