"""How well does a regression, a model of several labels or a language model do?"""

from ...monitor.readings import ALL
from .panels import SHARE, Panel, chart
from .queries import gauge

_NO_REGRESSION = "Not a regression"


def panels() -> list[Panel]:
    return [
        chart(
            "Error of a regression",
            "In the label's units, on all cohorts. Simple attacks feed on the gap between members "
            "and holdouts.",
            [
                gauge("mean_absolute_error", "mean absolute, {split}", cohort=ALL),
                gauge("root_mean_squared_error", "root mean squared, holdout", cohort=ALL),
            ],
            empty=_NO_REGRESSION,
        ),
        chart(
            "Variance explained",
            "R² on holdouts. At 0 the model is no better than their mean.",
            [gauge("r2", "{cohort}")],
            empty=_NO_REGRESSION,
        ),
        chart(
            "Error before training",
            "On the latest records, by a model that had not trained on them. Concept drift is a "
            "rise in it.",
            [gauge("prequential_error", "error")],
            unit=SHARE,
            empty="Not measured for classification, or without an earlier model",
        ),
        chart(
            "F1 of several labels",
            "Over all labels of the holdouts together.",
            [gauge("f1", "{cohort}")],
            unit=SHARE,
            empty="Not a model of several labels",
        ),
        chart(
            "Perplexity",
            "On the holdouts' tokens.",
            [gauge("perplexity", "{cohort}")],
            empty="Not a language model",
        ),
        chart(
            "Exposure of canary secrets",
            "In bits. The twins never train, so they show what chance gives: about 1.4.",
            [gauge("canary_exposure_bits", "{role}")],
            spans=(0, 9),
            empty="Not a language model with canary secrets",
        ),
    ]
