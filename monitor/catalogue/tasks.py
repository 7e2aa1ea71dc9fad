"""What only some tasks have."""

from .metric import Metric

_COHORT = ("cohort",)

TASK_METRICS = (
    Metric(
        "mean_absolute_error",
        ("cohort", "split"),
        "For regression, in the target's units, on a split: member, holdout, uniform or additive.",
    ),
    Metric("root_mean_squared_error", _COHORT, "For regression, on holdouts."),
    Metric("r2", _COHORT, "For regression, the share of the holdouts' variance that is explained."),
    Metric("f1", _COHORT, "For several labels, F1 over all labels of the holdouts together."),
    Metric("perplexity", _COHORT, "For a language model, on the holdouts' tokens."),
    Metric(
        "prequential_error",
        (),
        "Other than for classification, the mean error from 0 to 1 on the latest records, before "
        "training on them.",
    ),
    Metric(
        "canary_exposure_bits",
        ("role",),
        "Mean exposure in bits of the canary secrets, by role: planted, or twin for those that "
        "never train. Chance gives about 1.4.",
    ),
)
