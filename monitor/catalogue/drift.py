"""How the stream and the model's fit to it change."""

from .metric import Metric

DRIFT = (
    Metric(
        "concept_drift",
        ("detector",),
        "1 if the detector signalled the confirmed rise in error that is now alerting, else 0.",
    ),
    Metric("label_drift", (), "Total variation distance from the reference's class mix."),
    Metric(
        "data_drift",
        ("feature",),
        "Distance of a feature, or of images or texts, from the reference: 0 is the same, "
        "1 is no overlap.",
    ),
    Metric("prequential_accuracy", (), "Accuracy on the latest records, before training on them."),
    Metric("prequential_balanced_accuracy", (), "Mean recall of the classes among those records."),
    Metric(
        "accuracy_auc_correlation",
        ("attack",),
        "Pearson correlation of member accuracy and attack AUC over all audits so far.",
    ),
    Metric("forgetting", ("cohort",), "Best earlier holdout accuracy minus the current one."),
)
