"""The built-in river models for regression. They learn targets of mean 0 and spread 1."""

from typing import Any

from river import forest, linear_model, neighbors, tree

from ...streams.dataset import Schema
from ..river_steps import Numbers
from .classifiers import REMEMBERED, categorical_names, tried_features, with_trees


def linear(schema: Schema, seed: int) -> Any:
    return Numbers(categorical_names(schema)) | linear_model.LinearRegression()


def hoeffding_tree(schema: Schema, seed: int) -> Any:
    # A linear model in each leaf would diverge on features that are not scaled.
    return with_trees(tree.HoeffdingTreeRegressor, schema, leaf_prediction="mean")


def adaptive_forest(schema: Schema, seed: int) -> Any:
    options = {"max_features": tried_features(schema), "leaf_prediction": "mean", "seed": seed}
    return with_trees(forest.ARFRegressor, schema, **options)


def knn(schema: Schema, seed: int) -> Any:
    search = neighbors.LazySearch(window_size=REMEMBERED)
    return Numbers(categorical_names(schema)) | neighbors.KNNRegressor(engine=search)
