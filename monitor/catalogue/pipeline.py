"""The model's accuracy, and the health of the audit and of the monitor."""

from .metric import INTERVAL, Metric

_COHORT = ("cohort",)

PIPELINE = (
    Metric(
        "copied_records",
        ("cohort",),
        "Audited records that have an exact copy under another unit. Copies hide leakage.",
    ),
    Metric(
        "accuracy",
        ("cohort", "split"),
        "Share of right predictions on a split: member, holdout, uniform, additive, ood (the "
        "target domains) or permuted. The last two have bounds.",
        INTERVAL,
    ),
    Metric("balanced_accuracy", _COHORT, "Mean recall of the classes, on holdouts."),
    Metric(
        "roc_auc",
        _COHORT,
        "The model's own ROC AUC on holdouts; with over two classes, the mean of each against the "
        "rest.",
    ),
    Metric(
        "pr_auc",
        _COHORT,
        "Average precision on holdouts: of the second of two classes, else the mean of each's.",
    ),
    Metric("log_loss", _COHORT, "Mean cross-entropy on holdouts."),
    Metric(
        "protocol_auc",
        ("protocol", "cohort"),
        "Loss-attack AUC of members against a test set: uniform, additive, ood or source. Includes "
        "shift.",
        INTERVAL,
    ),
    Metric(
        "protocol_accuracy",
        ("protocol", "cohort"),
        "Balanced accuracy of per-class loss thresholds against that test set. Includes shift.",
    ),
    Metric("bad_records", (), "Records that could not be used, and went to the dead-letter topic."),
    Metric("skipped_snapshots", (), "Due snapshots that were skipped, to catch up or as damaged."),
    Metric("references", (), "Reference models that were paired with the audited snapshot."),
    Metric("probe_value", ("name",), "A measurement by a probe of your own."),
    Metric("probe_success", ("probe",), "1 if the probe ran without a fault, else 0."),
    Metric("probe_duration_seconds", ("probe",), "Time that the probe took."),
)

HEALTH = (
    Metric("monitor_start_timestamp_seconds", (), "When the monitor started."),
    Metric("last_audit_timestamp_seconds", (), "When the last audit was stored."),
    Metric("last_audit_snapshot", (), "Number of the snapshot audited last."),
    Metric("monitor_lag_snapshots", (), "Announced snapshots that are due and not yet audited."),
    Metric("reference_lag_snapshots", (), "Snapshots by which the references trail the learner."),
    Metric("stream_ended", (), "1 once the last snapshot of a finite stream is audited, else 0."),
    Metric(
        "backlog_records",
        ("stage",),
        "What waits for a stage: offsets of your topic for the ingest, and records for the "
        "learner, those of the open window included.",
    ),
    Metric("held_back_messages", (), "Offsets of your topic that lie behind an open transaction."),
    Metric(
        "message_share",
        ("outcome",),
        "Of the latest 100 or more: records unlabelled, messages bad, and late labels unjoined, "
        "second or bad (bad_labels).",
    ),
    Metric("disk_free_bytes", (), "Free room on the disk of the monitor's run folder."),
    Metric(
        "pipeline_alert",
        ("cause",),
        "1 while a cause has lasted, else 0: broker, ingest, transaction, learner, unlabelled, "
        "bad, inconclusive or disk.",
    ),
)
