"""Every metric's name, labels and meaning. Exporter, dashboards, rules and docs follow it."""

from dataclasses import dataclass

PREFIX = "privdrift_"


@dataclass(frozen=True)
class Metric:
    name: str
    labels: tuple[str, ...]
    help: str
    bounds: tuple[str, ...] = ()
    """Which ends of an interval it can have; Prometheus gets each as `<name>_<end>`."""


_BOTH = ("low", "high")
_ATTACK = ("attack", "cohort")

_AUDIT = (
    Metric("mia_auc", _ATTACK, "AUC of a membership attack; 0.5 is guessing.", _BOTH),
    Metric(
        "mia_tpr",
        (*_ATTACK, "fpr"),
        "Share of members found while accusing at most the share fpr of non-members.",
        _BOTH,
    ),
    Metric("mia_advantage", _ATTACK, "Largest TPR minus FPR over all thresholds.", _BOTH),
    Metric("mia_auc_peak", _ATTACK, "Highest AUC of the cohort so far.", ("low",)),
    Metric("mia_class_auc", ("attack", "class"), "Attack AUC within one class.", _BOTH),
    Metric("mia_domain_auc", ("attack", "domain"), "Attack AUC within one domain.", _BOTH),
    Metric(
        "mia_attribute_auc",
        ("attack", "attribute", "value"),
        "Attack AUC among records with one value of a named attribute.",
        _BOTH,
    ),
    Metric("epsilon_lower_bound", (), "One-run lower bound on epsilon from this audit, at 95%."),
    Metric("audit_records", ("cohort", "role"), "Units audited, by role: member or holdout."),
    Metric(
        "copied_records",
        ("cohort",),
        "Audited records that have an exact copy under another unit. Copies hide leakage.",
    ),
    Metric(
        "accuracy",
        ("cohort", "split"),
        "Share of right predictions on the member, holdout, uniform or additive split.",
    ),
    Metric(
        "protocol_auc",
        ("protocol", "cohort"),
        "Loss-attack AUC of members against the uniform or additive test set. Includes shift.",
        _BOTH,
    ),
    Metric(
        "protocol_accuracy",
        ("protocol", "cohort"),
        "Balanced accuracy of per-class loss thresholds against that test set. Includes shift.",
    ),
    Metric("references", (), "Reference models that were paired with the audited snapshot."),
    Metric("probe_success", ("probe",), "1 if the probe ran without a fault, else 0."),
    Metric("probe_duration_seconds", ("probe",), "Time that the probe took."),
)

_HEALTH = (
    Metric("monitor_start_timestamp_seconds", (), "When the monitor started."),
    Metric("last_audit_timestamp_seconds", (), "When the last audit was stored."),
    Metric("last_audit_snapshot", (), "Number of the snapshot audited last."),
    Metric("monitor_lag_snapshots", (), "Announced snapshots that are due and not yet audited."),
    Metric("reference_lag_snapshots", (), "Snapshots by which the references trail the learner."),
    Metric("stream_ended", (), "1 once the last snapshot of a finite stream is audited, else 0."),
)

AUDIT_METRICS = {metric.name: metric for metric in _AUDIT}
"""Measured once an audit, and stored in the history."""

HEALTH_METRICS = {metric.name: metric for metric in _HEALTH}
"""The live state of the monitor, which only `/metrics` shows."""

METRICS = AUDIT_METRICS | HEALTH_METRICS
