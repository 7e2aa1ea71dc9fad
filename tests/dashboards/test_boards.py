import re
from itertools import combinations

import pytest
import yaml

from privdrift.dashboards.grafana.boards import dashboards
from privdrift.dashboards.grafana.queries import gauge
from privdrift.dashboards.promql import series
from privdrift.dashboards.rules import rules_file
from privdrift.monitor.catalogue import METRICS

BOARDS = dashboards()
each_board = pytest.mark.parametrize("board", BOARDS, ids=[board["uid"] for board in BOARDS])


def targets(board):
    return [target for panel in board["panels"] for target in panel["targets"]]


def expressions(board):
    return [each["expr"] for each in (*targets(board), *board["annotations"]["list"])]


def unknown_names(expression):
    """Metrics and labels that the catalogue lacks, found without the code that built the query."""
    served = {
        f"privdrift_{metric.name}{end}": {"run", *metric.labels}
        for metric in METRICS.values()
        for end in ("", *(f"_{bound}" for bound in metric.bounds))
    }
    bare = re.sub(r'"[^"]*"|`[^`]*`', "", expression)
    unknown, known = set(), set()
    for name, matchers in re.findall(r"(privdrift_\w+)(\{.*?\})?", bare):
        unknown |= {name} - served.keys()
        unknown |= set(re.findall(r"\w+", matchers)) - served.get(name, set())
        known |= served.get(name, set())
    grouped = re.findall(r"\b(?:by|on|without) \((.*?)\)", bare)
    return unknown | set(re.findall(r"\w+", " ".join(grouped))) - known - {"instance", "job"}


def test_queries_and_rules_name_only_what_the_catalogue_has():
    groups = yaml.safe_load(rules_file("runbook.md", 6))["groups"]
    queries = [rule["expr"] for group in groups for rule in group["rules"]]
    for board in BOARDS:
        queries += [*expressions(board), *(each["query"] for each in board["templating"]["list"])]
    assert {query: names for query in queries if (names := unknown_names(query))} == {}
    wrong = 'max by (class) (privdrift_mia_auc{fpr="0.1"}) or privdrift_alert_low'
    assert unknown_names(wrong) == {"class", "fpr", "privdrift_alert_low"}


@pytest.mark.parametrize(
    ("build", "fault"),
    [
        (lambda: series("mia_area"), "no metric 'mia_area'"),
        (lambda: series("mia_auc", fpr="0.1"), "no label 'fpr'"),
        (lambda: series("mia_auc_peak", "high"), "no 'high' bound"),
        (lambda: gauge("mia_auc", "{split}"), "no label 'split'"),
    ],
)
def test_a_query_outside_the_catalogue_cannot_be_built(build, fault):
    with pytest.raises(ValueError, match=fault):
        build()


@each_board
def test_every_selector_keeps_to_the_chosen_run_and_every_variable_exists(board):
    variables = {variable["name"] for variable in board["templating"]["list"]}
    for expression in expressions(board):
        assert expression.count("privdrift_") == expression.count("run=~`${run:regex}`") > 0
        used = re.findall(r"=~`\$\{(\w+):regex\}`", expression)
        assert len(used) == expression.count("$") - expression.count("[$__interval]")
        assert set(used) <= variables


@each_board
def test_everything_asks_the_chosen_data_source(board):
    source, *variables = board["templating"]["list"]
    assert (source["type"], source["name"]) == ("datasource", "datasource")
    assert source["current"]["value"] == "default"
    for each in (*variables, *board["panels"], *targets(board), *board["annotations"]["list"]):
        assert each["datasource"] == {"type": "prometheus", "uid": "${datasource}"}


@each_board
def test_panels_have_their_own_id_and_place(board):
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    places = [panel["gridPos"] for panel in board["panels"]]
    cells = [
        {(p["x"] + x, p["y"] + y) for x in range(p["w"]) for y in range(p["h"])} for p in places
    ]
    assert max(place["x"] + place["w"] for place in places) == 24
    assert not any(one & other for one, other in combinations(cells, 2))


def test_a_band_is_filled_down_to_a_series_of_its_panel():
    fills = [
        (setting["value"], [target["legendFormat"] for target in panel["targets"]])
        for panel in BOARDS[0]["panels"]
        for override in panel["fieldConfig"]["overrides"]
        for setting in override["properties"]
        if setting["id"] == "custom.fillBelowTo"
    ]
    assert fills
    assert all(legends.count(floor) == 1 for floor, legends in fills)
