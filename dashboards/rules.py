"""Prometheus rules: they forward the monitor's alerts, and say when it cannot raise any."""

import sys
from dataclasses import dataclass
from typing import Any

import yaml

from ..monitor.alerts.baseline import BASELINE_UNITS
from ..monitor.alerts.kinds import PRIVACY_KINDS
from ..monitor.readings import ALL
from .kinds import (
    ATTRIBUTE_LEAK,
    DP_BUDGET,
    DP_VIOLATION,
    MEMBERSHIP_KINDS,
    STABILITY_DROP,
    WARNING_KINDS,
)
from .promql import Match, among, none_of, series

_BRIDGE = "5m"
"""How long a sample stands in for missed scrapes. Past it, the monitor counts as down."""
_MEMORY = "1d"
_MOST_LAG = 10
_NAME_SHARED = "name shared"
_HEADER = "# Written by `privdrift dashboards export`.\n"


@dataclass(frozen=True)
class Rule:
    name: str
    """In words. Both the alert's name and its section of the runbook follow from it."""
    severity: str
    summary: str
    expr: str
    hold: str | None = None


def rules_file(runbook: str, stale_hours: int) -> str:
    groups = {
        "privdrift-alerts": _forwarded(),
        "privdrift-health": _health(stale_hours),
        "privdrift-pipeline": _pipeline(),
    }
    content = [
        {"name": name, "rules": [_entry(rule, runbook) for rule in rules]}
        for name, rules in groups.items()
    ]
    return _HEADER + yaml.dump(
        {"groups": content}, None, _Blocks, sort_keys=False, width=sys.maxsize
    )


def _forwarded() -> list[Rule]:
    """The monitor has already weighed the evidence, so a `for:` would only add delay."""
    summary = "{{ $labels.kind }} on {{ $labels.cohort }} in run {{ $labels.run }}."
    run = "run {{ $labels.run }}"
    own = (
        ("privacy alert", MEMBERSHIP_KINDS, f"The model leaks membership: {summary}{_count()}"),
        ("attribute leak", (ATTRIBUTE_LEAK,), f"The model gives an attribute away: {summary}"),
        ("dp violation", (DP_VIOLATION,), f"The audit refutes the epsilon that {run} promises."),
        ("dp budget spent", (DP_BUDGET,), f"Training of {run} has spent its epsilon and stopped."),
        ("stability drop", (STABILITY_DROP,), f"The model's features are less stable: {summary}"),
    )

    def firing(kinds: Match) -> str:
        return f"{_latest(series('alert', kind=kinds))} == 1"

    rules = [
        Rule(name, "page" if kinds[0] in PRIVACY_KINDS else "warning", text, firing(among(kinds)))
        for name, kinds, text in own
    ]
    others = firing(none_of((*PRIVACY_KINDS, *WARNING_KINDS)))
    return [*rules, Rule("drift alert", "info", f"The stream has changed: {summary}", others)]


def _count() -> str:
    """A template that counts the run's membership alerts, most of which Alertmanager inhibits."""
    alerts = series("alert", run=Match("=%q"), kind=among(MEMBERSHIP_KINDS))
    several = f"count({_latest(alerts)} == 1) > 1"
    return (
        f"{{{{ with printf `{several}` $labels.run | query }}}} It is one of "
        "{{ . | first | value }} membership alerts there; `privdrift check` names them.{{ end }}"
    )


def _health(stale_hours: int) -> list[Rule]:
    run = "run {{ $labels.run }}"
    started = series("monitor_start_timestamp_seconds")
    unless_ended = _unless_ended()
    reference_lag = _latest(series("reference_lag_snapshots"))
    seen, heard = (f"last_over_time({started}[{span}])" for span in (_MEMORY, _BRIDGE))
    shared = f'ALERTS{{alertname="{_alert_name(_NAME_SHARED)}", alertstate="firing"}}'
    return [
        # Not `up`: it has no run label, and is 0 before a monitor starts and after it finishes.
        # `topk` finds the run's newest process, so that an older one's end excuses nothing.
        # Under a shared name, another process may be another run, so then each answers for itself.
        Rule(
            "monitor down",
            "warning",
            f"The monitor of {run} went silent before it reported the end of its stream.",
            f"(\n  topk by (run) (1, {seen})\n  unless on (run) {heard}\n"
            f"  or {seen}\n  unless {heard}\n"
            f"  and on (run) last_over_time({shared}[{_MEMORY}])\n)\n"
            f"unless last_over_time({series('stream_ended')}[{_MEMORY}]) == 1",
        ),
        # Starts differ unless one monitor is scraped twice. After a move, Prometheus may go on
        # showing the old address for five minutes.
        Rule(
            _NAME_SHARED,
            "warning",
            "Several monitors serve a run named {{ $labels.run }}, so one can hide another's "
            "alerts. Give each run its own name.",
            f"stddev by (run) ({started}) > 0",
            "6m",
        ),
        Rule(
            "no monitor",
            "info",
            "Prometheus has seen no monitor for a day.",
            f"absent({started})",
            _MEMORY,
        ),
        # Until the first audit, the wait is counted from the monitor's start.
        Rule(
            "audits stale",
            "warning",
            f"No audit of {run} for over {stale_hours} h.",
            f"time() - (\n  {_latest(series('last_audit_timestamp_seconds'))}\n"
            f"  or {_latest(started)}\n) > {stale_hours} * 3600\n{unless_ended}",
        ),
        Rule(
            "monitor lagging",
            "warning",
            f"The monitor of {run} is {{{{ $value }}}} audits behind the learner.",
            f"{_latest(series('monitor_lag_snapshots'))} > {_MOST_LAG}\n{unless_ended}",
            "15m",
        ),
        # Only a run that expects references exports their lag.
        Rule(
            "references late",
            "warning",
            f"The reference models of {run} are far behind, or were missing at the last audit.",
            f"(\n  {reference_lag} > {_MOST_LAG}\n"
            f"  or {reference_lag}\n  and {_latest(series('references'))} == 0\n)\n{unless_ended}",
            "15m",
        ),
        Rule(
            "probe failed",
            "warning",
            f"The probe {{{{ $labels.probe }}}} failed in the last audit of {run}.",
            f"{_latest(series('probe_success'))} == 0",
        ),
        Rule(
            "pool too small",
            "warning",
            f"The smaller side of the audit of {run} has {{{{ $value }}}} units. "
            f"Alerts need {BASELINE_UNITS}.",
            f"min without (cohort, role) (\n  {_latest(series('audit_records', cohort=ALL))}\n)"
            f" < {BASELINE_UNITS}",
            "30m",
        ),
    ]


def _pipeline() -> list[Rule]:
    """The monitor has already waited, so that `/healthz` and its log agree with these."""
    run, end = "run {{ $labels.run }}", _unless_ended()
    causes = {
        "broker": ("broker down", f"The log of {run} does not answer its monitor."),
        "ingest": ("ingest stalled", f"Messages wait for the ingest of {run}, which reads none."),
        "transaction": ("open transaction", f"An open transaction holds back a topic of {run}."),
        "learner": ("learner stalled", f"Records wait for the learner of {run}, which is silent."),
        "unlabelled": (
            "labels missing",
            f"Too many messages of {run} have no label, or are labels that match no record.",
        ),
        "bad": ("bad records", f"Too many messages of {run} cannot be used, and are dead letters."),
        "inconclusive": (
            "verdict inconclusive",
            f"The verdict of {run} stays inconclusive. `privdrift check` and /healthz say why.",
        ),
        "disk": ("disk filling", f"The disk of {run} is nearly full, or will be within two days."),
    }
    return [
        Rule(name, "warning", text, f"{_latest(series('pipeline_alert', cause=cause))} == 1\n{end}")
        for cause, (name, text) in causes.items()
    ]


def _unless_ended() -> str:
    return f"unless on (run) {_latest(series('stream_ended'))} == 1"


def _latest(selector: str) -> str:
    """One series however scrapes fail or the monitor moves, so that one episode is one alert."""
    return f"max without (instance, job) (last_over_time({selector}[{_BRIDGE}]))"


def _alert_name(words: str) -> str:
    return "Privdrift" + words.title().replace(" ", "")


def _entry(rule: Rule, runbook: str) -> dict[str, Any]:
    return {
        "alert": _alert_name(rule.name),
        "expr": rule.expr,
        **({"for": rule.hold} if rule.hold else {}),
        "labels": {"severity": rule.severity},
        "annotations": {
            "summary": rule.summary,
            "runbook_url": f"{runbook}#{rule.name.replace(' ', '-')}",
        },
    }


class _Blocks(yaml.SafeDumper):
    """Keeps the lines of an expression as lines."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
