"""The newest audit and the monitor's health as Prometheus gauges."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ..catalogue import METRICS, PREFIX
from ..readings import INTERIM, Findings, Verdict

_ENDS = {"low": "Lower", "high": "Upper"}
Sample = tuple[str, tuple[str, ...], float]
"""A metric, the values of its labels, and its own."""


class Gauges(Collector):
    """Serves one whole audit at a time, so no label outlives its cohort and nothing starts at 0."""

    def __init__(self, run: str) -> None:
        self._run, self._started = run, time.time()
        self._audit: list[GaugeMetricFamily] = []
        self._pipeline: list[GaugeMetricFamily] = []
        self.verdict: Verdict | None = None
        """That of the last whole audit shown."""
        self.troubles: list[str] = []
        """A sentence for each of the pipeline's alerts that is firing."""
        self.health: Callable[[], Mapping[str, float]] = dict
        """Asked a few times a second, from the server's thread."""
        self.shown: Callable[[], object] = tuple
        """Called after each `show`. The server sets it."""

    def show(self, findings: Findings) -> None:
        families: dict[str, GaugeMetricFamily] = {}
        for reading in findings.readings:
            metric = METRICS[reading.metric]
            labels = [self._run, *(reading.labels[name] for name in metric.labels)]
            for end in ("value", *metric.bounds):
                if (value := getattr(reading, end)) is not None:
                    family = self._family(metric.name, end)
                    families.setdefault(family.name, family).add_metric(labels, value)
        last = {
            "last_audit_timestamp_seconds": datetime.fromisoformat(findings.time).timestamp(),
            "last_audit_snapshot": int(findings.snapshot),
        }
        self._audit = [*families.values(), *self._plain(last)]
        if INTERIM not in findings.details:
            self.verdict = findings.verdict
        self.shown()

    def show_pipeline(self, samples: Iterable[Sample], alerts: Mapping[str, str]) -> None:
        """`alerts` has a sentence for each cause that is firing, and "" for each that is not."""
        firing = (("pipeline_alert", (cause,), bool(said)) for cause, said in alerts.items())
        families: dict[str, GaugeMetricFamily] = {}
        for name, labels, value in (*samples, *firing):
            family = families.setdefault(name, self._family(name, "value"))
            family.add_metric([self._run, *labels], float(value))
        self._pipeline, self.troubles = [*families.values()], [*filter(None, alerts.values())]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._audit
        yield from self._pipeline
        yield from self._plain({"monitor_start_timestamp_seconds": self._started, **self.health()})

    def _plain(self, values: Mapping[str, float]) -> Iterator[GaugeMetricFamily]:
        for name, value in values.items():
            family = self._family(name, "value")
            family.add_metric([self._run], value)
            yield family

    @staticmethod
    def _family(name: str, end: str) -> GaugeMetricFamily:
        metric, full = METRICS[name], PREFIX + name
        if end == "value":
            return GaugeMetricFamily(full, metric.help, labels=("run", *metric.labels))
        text = f"{_ENDS[end]} confidence bound of {full}."
        return GaugeMetricFamily(f"{full}_{end}", text, labels=("run", *metric.labels))
