"""What to try, for each cause of a leak and each kind of model."""

import re
from collections.abc import Iterable

from ...learners.model_names import MODELS
from .causes import CauseKind

_BY_CAUSE: dict[CauseKind, str] = {
    "mislabelled": (
        "Check the labels of these records at their source, and repair them or leave the records "
        "out. A model can fit a wrong label only by memorising it."
    ),
    "rare": (
        "Gather more records like the rare ones, merge rare classes and categories, or clip "
        "extreme values. Leaving them out tends to expose the next rarest, so audit again."
    ),
    "repeated": "Train on one copy of each record, and do not oversample by copying.",
}
_BY_MODEL = {
    r"boost|xgb|lgbm|gbm": (
        "Boost with fewer and smaller trees: lower max_iter or n_estimators, limit max_depth to "
        "3 or 4, raise min_samples_leaf or min_child_weight, and stop early."
    ),
    r"hoeffding|adaptive_forest|\barf": (
        "Let the trees split later: raise grace_period, and limit max_depth."
    ),
    r"tree|forest|bagging": (
        "Give the trees larger leaves: try min_samples_leaf of 5, 20 and 50, or limit max_depth. "
        "In a forest, also lower max_samples. More trees do not help."
    ),
    r"neighbo|knn": (
        'Raise n_neighbors to 25 or more, with weights="uniform". The model holds its training '
        "records, so never hand out the model itself."
    ),
    r"(?<!linear)svc|kernel|nystroem|rbf|gaussianprocess": (
        "Widen the kernel with a lower gamma, and lower C. Support vectors are training records, "
        "so never hand out a model that holds them."
    ),
    r"logistic|linear|ridge|sgd|softmax|perceptron|bayes|nb\b": (
        "Strengthen the penalty (a lower C, or a higher alpha), and use fewer features: drop "
        "id-like columns, and merge rare categories."
    ),
    r"mlp|net|cnn|torch|module|sequential": (
        "Train the network for fewer epochs or stop early, raise weight decay (alpha in "
        "scikit-learn), add dropout, or make it smaller. DP-SGD gives a guarantee."
    ),
}
"""The first pattern that the model's name matches counts."""
_ANY_MODEL = (
    "Limit how closely the model can fit one record: larger leaves for trees, fewer rounds for "
    "boosting, more neighbours, a stronger penalty, or fewer epochs."
)
_OUR_NETWORKS = (
    "Lower learner.epochs, or raise learner.weight_decay, learner.dropout or window.size. For "
    "images, set learner.augment. For a guarantee, set dp.epsilon."
)
_MEASURE = "Measure what each change gains in privacy and costs in utility: "


def remedies(causes: Iterable[CauseKind], model: str) -> tuple[str, ...]:
    """A model that fits less closely helps whatever the cause, so that advice is always given."""
    if not (kinds := dict.fromkeys(causes)):
        return ()
    river = model.startswith(("river.", "river:"))
    if model in MODELS or (":" in model and not river):
        advice, how = _OUR_NETWORKS, "privdrift compare CONFIG --vary learner.epochs=1,2,4"
    else:
        matching = (text for name, text in _BY_MODEL.items() if re.search(name, model, re.I))
        advice = next(matching, _ANY_MODEL)
        how = "privdrift.monitor.compare_recipes(records, {name: fit, ...}, label=...)"
        if river:
            advice += " To set these, name a model of your own as river:module:name."
            how = "privdrift compare CONFIG --vary learner.model=A,B"
    return *(_BY_CAUSE[kind] for kind in kinds if kind in _BY_CAUSE), advice, _MEASURE + how
