"""Rules for names that promtool's linter does not enforce."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

from privdrift.monitor import catalogue
from privdrift.monitor.catalogue import METRICS, Metric
from support.metric_table import renewed

SNAKE_CASE = r"[a-z][a-z0-9]*(_[a-z0-9]+)*"
# Each would name a person or a record, or grow with the stream.
IDENTIFYING = {"id", "ids", "uuid", "user", "record", "unit", "group", "patient", "email", "key"}
UNBOUNDED = {"snapshot", "window", "offset", "time", "timestamp", "checksum", "hash", "path"}
RESERVED = {"run", "job", "instance", "le", "quantile", "alertname", "alertstate", "severity"}
DERIVED_UNITS = {"percent", "pct", "ms", "milliseconds", "minutes", "hours", "days", "kb", "mb"}
BASE_UNITS = {
    "seconds": {"duration", "time", "timestamp", "latency", "age"},
    "bytes": {"memory", "disk"},
}


def faults(metric):
    words = metric.name.split("_")
    label_words = {word for label in metric.labels for word in label.split("_")}
    checks = {
        "spelling": all(re.fullmatch(SNAKE_CASE, n) for n in (metric.name, *metric.labels)),
        "prefix": words[0] != "privdrift",
        "suffix": words[-1] not in {"low", "high", "total", "count", "sum", "bucket", "info"},
        "derived unit": not DERIVED_UNITS & set(words),
        "missing unit": all(words[-1] == u for u, of in BASE_UNITS.items() if of & set(words)),
        "id-like label": not label_words & (IDENTIFYING | UNBOUNDED),
        "reserved label": not set(metric.labels) & RESERVED,
        "repeated label": len(set(metric.labels)) == len(metric.labels),
        "bounds": set(metric.bounds) <= {"low", "high"},
        "help": metric.help.endswith(".") and metric.help.isprintable(),
    }
    return [name for name, passed in checks.items() if not passed]


def test_every_metric_is_well_named():
    assert {name: found for name, metric in METRICS.items() if (found := faults(metric))} == {}


@pytest.mark.parametrize(
    ("name", "labels", "fault"),
    [
        ("found_percent", (), "derived unit"),
        ("audit_duration", (), "missing unit"),
        ("auc_low", (), "suffix"),
        ("loss", ("user_id",), "id-like label"),
        ("loss", ("snapshot",), "id-like label"),
        ("loss", ("instance",), "reserved label"),
        ("mia.auc", (), "spelling"),
    ],
)
def test_a_bad_name_is_caught(name, labels, fault):
    assert faults(Metric(name, labels, "A value.")) == [fault]


def test_every_definition_is_listed_and_none_hides_another():
    modules = [
        import_module(f"{catalogue.__name__}.{module.name}")
        for module in pkgutil.iter_modules(catalogue.__path__)
    ]
    tuples = [each for module in modules for each in vars(module).values() if type(each) is tuple]
    defined = {metric for each in tuples for metric in each if isinstance(metric, Metric)}
    assert defined == set(METRICS.values())


def test_the_docs_list_the_catalogue():
    page = (Path(__file__).parents[3] / "docs" / "metrics.md").read_text(encoding="utf-8")
    assert page == renewed(page), "in tests/: python -m support.metric_table ../docs/metrics.md"
    assert re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE) == list(METRICS)
