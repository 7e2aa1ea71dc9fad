"""The ways of training that gate.py audits. A quarter of Adult's labels are positive."""

from functools import partial

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

tree = partial(DecisionTreeClassifier, random_state=0)
forest = partial(RandomForestClassifier, 20, random_state=0)
boosting = partial(HistGradientBoostingClassifier, early_stopping=False)
network = partial(MLPClassifier, random_state=0)


def kernel(components: int) -> Pipeline:
    return make_pipeline(Nystroem(n_components=components, random_state=0), LogisticRegression())


RECIPES = {
    "adult": {
        "Logistic": LogisticRegression(),
        "Logistic, balanced": LogisticRegression(class_weight="balanced"),
        "Naive Bayes": GaussianNB(),
        "Tree, depth 4": tree(max_depth=4),
        "Tree, unpruned": tree(),
        "Forest, leaves of 1": forest(),
        "Forest, leaves of 2, balanced": forest(min_samples_leaf=2, class_weight="balanced"),
        "Forest, leaves of 5": forest(min_samples_leaf=5),
        "Forest, leaves of 100": forest(min_samples_leaf=100),
        "Boosting, depth 2": boosting(max_depth=2, max_iter=40),
        "Boosting, balanced": boosting(class_weight="balanced"),
        "Neighbours, 1": KNeighborsClassifier(1),
        "RBF features, 50": kernel(50),
        "Network, 16 units": network((16,), max_iter=10),
    },
    "electricity": {
        "Logistic": LogisticRegression(),
        "Linear SVM": LinearSVC(),
        "Linear discriminant": LinearDiscriminantAnalysis(),
        "Tree, depth 5": tree(max_depth=5),
        "Tree, depth 14": tree(max_depth=14),
        "Forest, leaves of 1": forest(),
        "Forest, leaves of 5": forest(min_samples_leaf=5),
        "Extra trees": ExtraTreesClassifier(10, random_state=0),
        "Boosting, depth 3": boosting(max_depth=3, max_iter=50),
        "Boosting, default": boosting(),
        "Boosting, 255 leaves": boosting(max_leaf_nodes=255, min_samples_leaf=2, max_iter=30),
        "Neighbours, 5": KNeighborsClassifier(5),
        "Neighbours, 20, by distance": KNeighborsClassifier(20, weights="distance"),
        "RBF features, 50": kernel(50),
        "RBF SVM, narrow": SVC(gamma=10),
        "Network, 16 units": network((16,), max_iter=10),
    },
    "mnist": {
        "Logistic": LogisticRegression(),
        "Tree, unpruned": tree(),
        "Forest, leaves of 3": forest(min_samples_leaf=3),
        "Network, 128 units": network((128,), max_iter=40, learning_rate_init=0.01),
    },
}
"""By data set, then by name."""
