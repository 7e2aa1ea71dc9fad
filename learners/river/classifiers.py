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
    return Numbers(categorical_names(schema)) | model


def softmax(schema: Schema, seed: int) -> Any:
    return Numbers(categorical_names(schema), constant=True) | linear_model.SoftmaxRegression()


def naive_bayes(schema: Schema, seed: int) -> Any:
    return MixedNaiveBayes(categorical_names(schema))


def hoeffding_tree(schema: Schema, seed: int) -> Any:
    return with_trees(tree.HoeffdingTreeClassifier, schema)


def adaptive_forest(schema: Schema, seed: int) -> Any:
    return with_trees(forest.ARFClassifier, schema, max_features=tried_features(schema), seed=seed)


def knn(schema: Schema, seed: int) -> Any:
    search = neighbors.LazySearch(window_size=REMEMBERED)
    return Numbers(categorical_names(schema)) | neighbors.KNNClassifier(engine=search)


def tried_features(schema: Schema) -> int:
    """By a forest's tree. River would count those of the first row, which may lack some."""
    return round(math.sqrt(len(schema.features)))


def with_trees(kind: Any, schema: Schema, **options: object) -> Any:
    names = categorical_names(schema)
    model = kind(max_depth=MAX_DEPTH, nominal_attributes=list(names) or None, **options)
    return IntegerCodes(names) | model if names else model


def categorical_names(schema: Schema) -> tuple[str, ...]:
    return tuple(schema.features[column] for column in schema.categorical)
