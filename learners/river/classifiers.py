"""The built-in river models. A factory takes the schema, with every feature named, and a seed."""

import math
from typing import Any

from river import forest, linear_model, multiclass, neighbors, tree

from ...streams.dataset import Schema
from ..river_steps import IntegerCodes, MixedNaiveBayes, Numbers

MAX_DEPTH = 100
"""River lets a tree grow to 980 levels, which Python cannot pickle."""
REMEMBERED = 2000


def logistic(schema: Schema, seed: int) -> Any:
    model = linear_model.LogisticRegression()
    if len(schema.classes) > 2:
        model = multiclass.OneVsRestClassifier(model)
    return Numbers(_categorical(schema)) | model


def softmax(schema: Schema, seed: int) -> Any:
    return Numbers(_categorical(schema), constant=True) | linear_model.SoftmaxRegression()


def naive_bayes(schema: Schema, seed: int) -> Any:
    return MixedNaiveBayes(_categorical(schema))


def hoeffding_tree(schema: Schema, seed: int) -> Any:
    return _trees(tree.HoeffdingTreeClassifier, schema)


def adaptive_forest(schema: Schema, seed: int) -> Any:
    # River would count the features of the first row, which may lack some.
    tried = round(math.sqrt(len(schema.features)))
    return _trees(forest.ARFClassifier, schema, max_features=tried, seed=seed)


def knn(schema: Schema, seed: int) -> Any:
    search = neighbors.LazySearch(window_size=REMEMBERED)
    return Numbers(_categorical(schema)) | neighbors.KNNClassifier(engine=search)


def _trees(kind: Any, schema: Schema, **options: int) -> Any:
    names = _categorical(schema)
    model = kind(max_depth=MAX_DEPTH, nominal_attributes=list(names) or None, **options)
    return IntegerCodes(names) | model if names else model


def _categorical(schema: Schema) -> tuple[str, ...]:
    return tuple(schema.features[column] for column in schema.categorical)
