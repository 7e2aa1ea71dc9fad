"""What else changed when leakage did: the model's fit, or the stream?"""

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.readings import ALL, RECENT
from ..kinds import WARNING_KINDS
from ..promql import none_of
from .panels import SHARE, Panel, chart, timeline
from .privacy import FIRING
from .queries import episodes, first_ten, gauge
from .stability import PROBED_SPLITS

DRIFT = none_of((*PRIVACY_KINDS, *WARNING_KINDS))
"""Any other kind, so that none goes unseen."""


def panels() -> list[Panel]:
    return [
        timeline(
            "Drift alerts",
            "A gap means not enough data, not no drift.",
            episodes("alert", "{kind}", kind=DRIFT),
            FIRING,
        ),
        timeline(
            "Concept drift detectors",
            "Which detectors signalled the rise in error that is alerting.",
            episodes("concept_drift", "{detector}"),
            {0: ("quiet", "green"), 1: ("signalled", "orange")},
        ),
        chart(
            "Accuracy before training",
            "On the latest records, by a model that had not trained on them.",
            [
                gauge("prequential_accuracy", "accuracy"),
                gauge("prequential_balanced_accuracy", "balanced accuracy"),
            ],
            unit=SHARE,
        ),
        chart(
            "Accuracy on the last window",
            "Simple attacks feed on the gap between members and holdouts.",
            [gauge("accuracy", "{split}", cohort=RECENT)],
            unit=SHARE,
        ),
        chart(
            "Utility on holdouts",
            "Of all cohorts. Accuracy alone flatters a model that misses a rare class.",
            [
                gauge("balanced_accuracy", "balanced accuracy", cohort=ALL),
                gauge("roc_auc", "ROC AUC", cohort=ALL),
                gauge("pr_auc", "PR AUC", cohort=ALL),
            ],
            unit=SHARE,
        ),
        chart(
            "Log loss on holdouts",
            "It rises when the model grows surer than it is right.",
            [gauge("log_loss", "{cohort}")],
        ),
        chart(
            "Label drift",
            "Total variation distance from the reference's class mix.",
            [gauge("label_drift", "distance")],
            spans=(0, 0.2),
        ),
        chart(
            "Data drift",
            "The ten features furthest from the reference at each time, or the images' embedding. "
            "0 is the same, 1 is no overlap.",
            [first_ten("topk", gauge("data_drift", "{feature}"))],
            spans=(0, 0.2),
        ),
        chart(
            "Accuracy on all cohorts",
            "Members, holdouts and, where the data has one, the test set.",
            [gauge("accuracy", "{split}", cohort=ALL, split=none_of(PROBED_SPLITS))],
            unit=SHARE,
            width=8,
        ),
        chart(
            "Forgetting",
            "A cohort's best earlier holdout accuracy minus the current one.",
            [gauge("forgetting", "{cohort}")],
            unit=SHARE,
            width=8,
        ),
        chart(
            "Correlation of accuracy and AUC",
            "Pearson's, of member accuracy and attack AUC over all audits so far.",
            [gauge("accuracy_auc_correlation", "{attack}")],
            spans=(-1, 1),
            width=8,
        ),
    ]
