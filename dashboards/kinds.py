"""The kinds of alert, as rules, panels and the report sort them."""

from ..monitor.alerts.kinds import PRIVACY_KINDS

ATTRIBUTE_LEAK, DP_VIOLATION = "attribute_leak", "dp_violation"
STABILITY_DROP, DP_BUDGET = "stability_drop", "dp_budget"

MEMBERSHIP_KINDS = tuple(k for k in PRIVACY_KINDS if k not in (ATTRIBUTE_LEAK, DP_VIOLATION))
"""The privacy alerts whose `cohort` label is a cohort or a slice."""
WARNING_KINDS = (STABILITY_DROP, DP_BUDGET)
"""They stop no release, and are not drift."""
DRIFT_KINDS = ("concept_drift", "label_drift", "data_drift")
