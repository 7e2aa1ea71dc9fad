"""Every metric's name, labels and meaning. Exporter, dashboards, rules and docs follow it."""

from .alerts import ALERTS
from .drift import DRIFT
from .late_labels import LATE_LABELS
from .learners import LEARNERS
from .membership import MEMBERSHIP
from .metric import PREFIX as PREFIX
from .metric import Metric as Metric
from .pipeline import HEALTH, PIPELINE
from .stability import STABILITY
from .tasks import TASK_METRICS

AUDIT_METRICS = {
    metric.name: metric
    for metric in (
        *MEMBERSHIP,
        *ALERTS,
        *LEARNERS,
        *DRIFT,
        *STABILITY,
        *LATE_LABELS,
        *PIPELINE,
        *TASK_METRICS,
    )
}
"""Measured once an audit, and stored in the history."""

HEALTH_METRICS = {metric.name: metric for metric in HEALTH}
"""The live state of the monitor, which only `/metrics` shows."""

METRICS = AUDIT_METRICS | HEALTH_METRICS
