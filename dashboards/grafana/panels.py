"""The kinds of panel that the dashboards are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models

from ..promql import Match
from .queries import NAME_SHARED, SHARED_WORDS, Query, Style, gauge

SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
SHARE = "percentunit"

Panel = timeseries.Panel | stat.Panel | statetimeline.Panel
States = Mapping[int, tuple[str, str]]
"""The word and the colour for each value."""
_SHARED = -1_000_000
"""No figure comes to this, not even an age by a clock that is ahead."""


def colour(name: str) -> Style:
    return {"color": {"mode": "fixed", "fixedColor": name}}


def dashed(query: Query, shade: str) -> Query:
    dashes = {"custom.lineStyle": {"fill": "dash", "dash": [8, 6]}}
    return replace(query, style={**colour(shade), **dashes})


def band(name: str, legend: str, **labels: Match) -> list[Query]:
    """One series with its interval shaded. The legend must hold no labels."""
    low = gauge(name, "lower bound", "low", **labels)
    high = gauge(name, "upper bound", "high", **labels)
    hidden = {"legend": True, "tooltip": False, "viz": False}
    edge = {**colour("blue"), "custom.lineWidth": 0, "custom.hideFrom": hidden}
    return [
        replace(gauge(name, legend, **labels), style=colour("blue")),
        replace(low, style=edge),
        replace(high, style={**edge, "custom.fillBelowTo": low.legend, "custom.fillOpacity": 20}),
    ]


def chart(
    title: str,
    description: str,
    lines: Sequence[Query],
    *,
    unit: str = "none",
    spans: tuple[float, float] | None = None,
    width: int = 12,
    dots: bool = False,
    empty: str | None = None,
) -> Panel:
    """Steps over time, since a reading stands until the next audit. The axis covers `spans`.

    A panel that not every run fills says why in `empty`, which Grafana shows for want of data.
    """
    panel = (
        timeseries.Panel()
        .unit(unit)
        .color_scheme(FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
        .line_interpolation(options.LineInterpolation.STEP_AFTER)
        .line_width(2)
        .show_points(options.VisibilityMode.AUTO if dots else options.VisibilityMode.NEVER)
        .legend(_legend(shown=True))
        .tooltip(_tooltip(options.TooltipDisplayMode.MULTI))
    )
    if spans:
        panel.axis_soft_min(spans[0]).axis_soft_max(spans[1])
    for letter, line in zip(ascii_uppercase, lines, strict=False):
        panel.with_target(_target(line, letter).range())
        if line.style:
            panel.override_by_query(letter, _properties(line.style))
    return _placed(panel, title, description, width, 9, empty)


def figure(
    title: str,
    description: str,
    query: Query,
    *,
    unit: str = "none",
    decimals: int = 0,
    states: States | None = None,
    width: int = 6,
    empty: str = "not measured",
) -> Panel:
    """The value at the end of the time range: an older one could pass for the current."""
    explained = Query(f"{_SHARED} * count({NAME_SHARED})\nor {query.expr}", query.legend)
    panel = (
        stat.Panel()
        .with_target(_target(explained, "A").instant())
        .mappings([_mapping({**(states or {}), _SHARED: (SHARED_WORDS, "red")})])
        .unit(unit)
        .decimals(decimals)
        .color_scheme(FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("text"))
        .graph_mode(options.BigValueGraphMode.NONE)
        .text_mode(options.BigValueTextMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )
    return _placed(panel, title, description, width, 4, empty)


def timeline(
    title: str,
    description: str,
    query: Query,
    states: States,
    *,
    width: int = 12,
    empty: str | None = None,
) -> Panel:
    panel = (
        statetimeline.Panel()
        .with_target(_target(query, "A").range())
        .color_scheme(FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("gray"))
        .mappings([_mapping(states)])
        .merge_values(True)
        .legend(_legend(shown=False))
        .tooltip(_tooltip(options.TooltipDisplayMode.SINGLE))
    )
    return _placed(panel, title, description, width, 9, empty)


def _placed(
    panel: Panel, title: str, description: str, width: int, height: int, empty: str | None
) -> Panel:
    if empty is not None:
        panel.no_value(empty)
    return panel.title(title).description(description).datasource(SOURCE).span(width).height(height)


def _target(query: Query, letter: str) -> prometheus.Dataquery:
    target = prometheus.Dataquery().datasource(SOURCE).ref_id(letter)
    return target.expr(query.expr).legend_format(query.legend)


def _properties(style: Style) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(key, value) for key, value in style.items()]


def _mapping(states: States) -> models.ValueMap:
    return models.ValueMap(
        {str(value): models.ValueMappingResult(*state) for value, state in states.items()}
    )


def _legend(*, shown: bool) -> common.VizLegendOptions:
    return common.VizLegendOptions().display_mode(options.LegendDisplayMode.LIST).show_legend(shown)


def _tooltip(mode: options.TooltipDisplayMode) -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(mode).sort(options.SortOrder.DESCENDING)
