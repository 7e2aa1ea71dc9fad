"""What membership attacks find."""

from .metric import INTERVAL, Metric

_ATTACK = ("attack", "cohort")

MEMBERSHIP = (
    Metric("mia_auc", _ATTACK, "AUC of a membership attack; 0.5 is guessing.", INTERVAL),
    Metric(
        "mia_tpr",
        (*_ATTACK, "fpr"),
        "Share of members found while accusing at most the share fpr of non-members.",
        INTERVAL,
    ),
    Metric("mia_advantage", _ATTACK, "Largest TPR minus FPR over all thresholds.", INTERVAL),
    Metric("mia_auc_peak", _ATTACK, "Highest AUC of the cohort so far.", ("low",)),
    Metric(
        "mia_class_auc",
        ("attack", "class"),
        "Attack AUC within one class, or another slice of the target.",
        INTERVAL,
    ),
    Metric("mia_domain_auc", ("attack", "domain"), "Attack AUC within one domain.", INTERVAL),
    Metric(
        "mia_attribute_auc",
        ("attack", "attribute", "value"),
        "Attack AUC among records with one value of a named attribute.",
        INTERVAL,
    ),
    Metric(
        "mia_unit_auc",
        ("attack",),
        "Attack AUC with each unit's records of all cohorts together, if any has several.",
        INTERVAL,
    ),
    Metric(
        "mia_release_auc",
        ("attack",),
        "Attack AUC on the newest records, by comparing the model before and after them.",
        INTERVAL,
    ),
    Metric("mia_release_tpr", ("attack",), "Share of those members found at 1% FPR.", INTERVAL),
    Metric("epsilon_lower_bound", (), "Highest one-run lower bound on epsilon so far, at 95%."),
    Metric("epsilon_ceiling", (), "The lower bound on epsilon that a perfect attack would show."),
    Metric("audit_records", ("cohort", "role"), "Units audited, by role: member or holdout."),
)
