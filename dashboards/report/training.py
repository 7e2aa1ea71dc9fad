"""What the page shows of a private or a federated learner."""

from dataclasses import dataclass

from ...monitor.alerts.worst import height
from ..kinds import DP_VIOLATION
from .audit import Audit
from .plot import Chart
from .tables import Rows, TableRow, first_rows
from .time_charts import measures_over_time
from .timeline import Timeline

_EPSILONS = {
    "epsilon_spent": "Spent",
    "epsilon_lower_bound": "Lower bound",
    "epsilon_ceiling": "Highest bound that could be shown",
}
_CLIENTS = {"mia_client_auc": "Global model", "mia_client_model_auc": "Own model"}


@dataclass(frozen=True)
class Clients:
    rows: Rows
    own_attack: str | None
    chart: Chart | None


def epsilon_chart(timeline: Timeline) -> Chart | None:
    return measures_over_time(timeline, _EPSILONS, DP_VIOLATION, level="ε budget", spans=(0, 1))


def clients(timeline: Timeline, audit: Audit) -> Clients | None:
    if not audit.federated:
        return None
    attack = audit.own_attack
    worst = audit.worst("mia_client_auc")
    shared = {auc.labels["client"]: auc for auc in worst.values()}
    alerted = {alert.cohort for alert in audit.findings.alerts}
    firing = {auc.labels["client"] for label, auc in worst.items() if label in alerted}
    own = audit.by("client", "mia_client_model_auc", attack=attack) if attack else {}
    rows = [
        TableRow(client, (shared.get(client), own.get(client)), client in firing)
        for client in shared | own
    ]
    chart = measures_over_time(timeline, _CLIENTS, level="budget", spans=(0.48, 0.62))
    return Clients(first_rows(rows, height, any_cell=True), attack, chart)
