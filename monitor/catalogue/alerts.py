"""Alerts, their lines and the verdict."""

from .metric import INTERVAL, Metric

ALERTS = (
    Metric("alert", ("kind", "cohort"), "1 while the alert is firing, else 0."),
    Metric("privacy_drift", ("attack", "cohort"), "AUC minus the baseline's.", INTERVAL),
)
