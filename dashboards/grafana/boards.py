"""The dashboards, with the variables, annotations and links that they share."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.readings import RECENT
from ..kinds import WARNING_KINDS
from ..promql import Match, among, series, unlike
from . import drift, health, privacy, stability, tasks, training
from .panels import SOURCE, Panel
from .queries import NAME_SHARED, SHARED_WORDS, chosen, episodes

FOLDER = "privdrift"
"""The title and uid of their folder in Grafana, and their tag."""


def dashboards(source: str = "default") -> list[dict[str, Any]]:
    """As Grafana's JSON. The uids are fixed, so that a later upload replaces an earlier one.

    `source` is the uid of the data source that they open with.
    """
    choices = [
        # Where the run lacks the preset value, Grafana takes the first in the list.
        _variable("attack", "mia_auc", "rmia_offline", run=chosen("run")),
        _variable("cohort", "mia_auc", RECENT, run=chosen("run")),
    ]
    board = partial(_board, source)
    return [
        board("privacy", "Privacy drift", privacy.panels(), choices),
        board("drift", "Model and data drift", drift.panels()),
        board("health", "Pipeline health", health.panels()),
        board("stability", "Stable features and attributes", stability.panels()),
        board("training", "Private and federated training", training.panels()),
        board("tasks", "Regression, several labels and language", tasks.panels()),
    ]


def _board(
    source: str,
    name: str,
    title: str,
    panels: Sequence[Panel],
    choices: Sequence[dashboard.QueryVariable] = (),
) -> dict[str, Any]:
    siblings = dashboard.DashboardLink(FOLDER).type(models.DashboardLinkType.DASHBOARDS)
    board = (
        dashboard.Dashboard(title)
        .uid(f"{FOLDER}-{name}")
        .tags([FOLDER])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(siblings.tags([FOLDER]).include_vars(True).keep_time(True))
        .with_variable(
            dashboard.DatasourceVariable("datasource")
            .label("Data source")
            .type("prometheus")
            .current(models.VariableOption(text=source, value=source))
        )
        .with_variable(_variable("run", "monitor_start_timestamp_seconds"))
        .annotation(_alerts("Privacy alerts", "red", among(PRIVACY_KINDS)))
        .annotation(_alerts("Drift alerts", "orange", drift.DRIFT))
        .annotation(_alerts("Warnings", "yellow", among(WARNING_KINDS)))
        .annotation(
            _annotation("Shared name", "purple", f"count({NAME_SHARED})", SHARED_WORDS).hide(True)
        )
    )
    for choice in choices:
        board.with_variable(choice)
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    built = json.loads(JSONEncoder().encode(board.build()))
    # The builders always set this, and its only value tucks the control away in a menu.
    for control in (*built["links"], *built["annotations"]["list"]):
        del control["placement"]
    return built


def _variable(
    label: str, metric: str, preset: str | None = None, **labels: Match
) -> dashboard.QueryVariable:
    """Not by `label_values`, for which Grafana may rewrite the quotes that `chosen` relies on."""
    offered = series(metric, **labels, **{label: unlike("(?s).*`.*")})  # see `chosen`
    variable = (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"query_result(count by ({label}) (last_over_time({offered}[$__range])))")
        .regex(rf'/^\{{{label}="([\s\S]*)"\}} /')
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
        .allow_custom_value(False)
    )
    if preset is not None:
        variable.current(models.VariableOption(text=preset, value=preset))
    return variable


def _alerts(name: str, colour: str, kinds: Match) -> dashboard.AnnotationQuery:
    firing = f"{episodes('alert', '{kind} {cohort}', kind=kinds).expr} == 1"
    # The cohort is a tag because Grafana reads an annotation's title and text as HTML.
    return _annotation(name, colour, firing, "{{kind}}").tag_keys("cohort")


def _annotation(name: str, colour: str, expr: str, title: str) -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .enable(True)
        .icon_color(colour)
        .expr(expr)
        .title_format(title)
        .step("10s")
    )
