"""The join of records with labels that come later."""

from .metric import Metric

_SIDE = ("side",)

LATE_LABELS = (
    Metric("join_waiting", _SIDE, "Records that wait for a label, or labels for a record."),
    Metric("join_oldest_seconds", _SIDE, "How long the oldest of them has waited; 0 if none does."),
    Metric("join_expired", _SIDE, "Records, or labels, that have waited in vain or were erased."),
    Metric("joined_labels", (), "Labels that came apart from their records and were joined."),
    Metric("second_labels", (), "Labels for an id that had one already. They are not used."),
)
