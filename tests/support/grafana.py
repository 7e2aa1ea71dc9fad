"""Stands in for Grafana: fills in a dashboard's variables and sends its queries to Prometheus."""

import json
import math
import os
import re
from urllib.parse import urlencode

from .prometheus import opener


def interpolate(text, values):
    """Grafana's `regex` format puts a backslash before each of these characters."""
    return re.sub(
        r"\$\{(\w+):regex\}",
        lambda found: re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", values[found[1]]),
        text,
    )


def _ask(path, **parameters):
    url = f"{os.environ['PRIVDRIFT_TEST_PROMETHEUS']}/api/v1/{path}?{urlencode(parameters)}"
    with opener.open(url, timeout=30) as response:
        return json.load(response)["data"]


def options(variable, values, period):
    """Grafana writes each series with its labels unescaped, and applies the variable's regex."""
    expression = interpolate(re.fullmatch(r"query_result\((.+)\)", variable["query"])[1], values)
    expression = expression.replace("$__range", f"{math.ceil(period[1] - period[0])}s")
    texts = [
        "{" + ",".join(f'{k}="{v}"' for k, v in each["metric"].items()) + "} 1 1700000000000"
        for each in _ask("query", query=expression, time=period[1])["result"]
    ]
    return [re.match(variable["regex"].strip("/"), text)[1] for text in texts]


def lines(target, values, period, step=0.5):
    """The last value of each series of a panel's query or an annotation's, by its legend."""
    expression, (start, end) = interpolate(target["expr"], values), period
    expression = expression.replace("$__interval", f"{round(1000 * step)}ms")
    if target.get("instant"):
        found = _ask("query", query=expression, time=end)["result"]
    else:
        found = _ask("query_range", query=expression, start=start, end=end, step=step)["result"]
    tag = f" {{{{{target['tagKeys']}}}}}" if target.get("tagKeys") else ""
    legend = target.get("legendFormat") or target["titleFormat"] + tag
    named = {_fill(legend, each["metric"]): _last(each) for each in found}
    assert len(named) == len(found), f"two series share a legend: {expression}"
    return named


def _fill(legend, labels):
    return re.sub(r"\{\{(\w+)\}\}", lambda found: labels[found[1]], legend).strip()


def _last(series):
    return float((series.get("value") or series["values"][-1])[1])


def panel_lines(board, title, values, period):
    (panel,) = (panel for panel in board["panels"] if panel["title"] == title)
    return {
        legend: value
        for target in panel["targets"]
        for legend, value in lines(target, values, period).items()
    }
