"""What panels ask Prometheus, always about the chosen run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, Literal

from ..promql import Match, check_labels, series

Style = Mapping[str, Any]
"""Grafana's field properties, by id."""


def chosen(variable: str) -> Match:
    """Equal to a dashboard variable, whatever quotes, backslashes or brackets its value holds.

    No format of Grafana's makes a safe quoted string in every version, but `regex` in a raw string
    is exact. Only a backtick would end that string, so variables do not offer such values.
    """
    return Match(f"=~`${{{variable}:regex}}`")


NAME_SHARED = f"stddev({series('monitor_start_timestamp_seconds', run=chosen('run'))}) > 0"
"""Has a value while two monitors serve the chosen name, but not if one is scraped twice."""
SHARED_WORDS = "two runs share this name"


@dataclass(frozen=True)
class Query:
    expr: str
    legend: str
    style: Style = field(default_factory=dict)
    """How a chart draws it."""


def gauge(name: str, legend: str, end: str | None = None, /, **labels: str | Match) -> Query:
    """One line for each value of the labels in `legend`, even if the monitor changed address.

    Nothing while two runs share the name, since the line would be a blend of both.

    >>> gauge("forgetting", "cohort {cohort}").expr.replace(NAME_SHARED, "SHARED")
    'max by (cohort) (privdrift_forgetting{run=~`${run:regex}`} unless on () SHARED)'
    """
    return _lines(name, legend, series(name, end, run=chosen("run"), **labels))


def episodes(
    name: str, legend: str, worst: Literal["max", "min"] = "max", /, **labels: str | Match
) -> Query:
    """As `gauge`, with the `worst` of each step, or over weeks a short alert would vanish."""
    selector = series(name, run=chosen("run"), **labels)
    # A step that is shorter than the scrape interval may hold no sample.
    return _lines(name, legend, f"({worst}_over_time({selector}[$__interval]) or {selector})")


def _lines(name: str, legend: str, selector: str) -> Query:
    shown = [label for _, label, _, _ in Formatter().parse(legend) if label]
    check_labels(name, shown)
    grouping = f" by ({', '.join(shown)}) " if shown else ""
    return Query(
        f"max{grouping}({selector} unless on () {NAME_SHARED})",
        legend.replace("{", "{{").replace("}", "}}"),
    )


def first_ten(order: Literal["topk", "bottomk"], query: Query) -> Query:
    """For a label that may have hundreds of values."""
    return Query(f"{order}(10, {query.expr})", query.legend)


def worst_attack(query: Query) -> Query:
    """Of the lines that differ only in their attack, the highest at each time."""
    return Query(f"topk without (attack) (1, {query.expr})", query.legend)


def any_of(queries: Mapping[str, Query]) -> Query:
    """Series that not every run has, as one query. `{{part}}` in its legend is their key."""
    parts = [
        f'label_replace({query.expr}, "part", "{name}", "", "")' for name, query in queries.items()
    ]
    return Query("\nor ".join(parts), "{{part}}")
