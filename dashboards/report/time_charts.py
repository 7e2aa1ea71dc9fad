"""Charts that run along the audits. Audit number i lies between i and i + 1."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ...monitor.alerts.kinds import PRIVACY_KINDS
from ...monitor.readings import ALL
from .plot import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    Axis,
    Chart,
    Key,
    Plot,
    joined,
    linear,
    percentage,
)
from .timeline import STATUSES, Point, Timeline
from .wording import shortened

_MOST_TICKS = 7
_MOST_DOTS = 60
_SIGNALS = {
    "concept_drift": {
        "prequential_accuracy": "Accuracy",
        "prequential_balanced_accuracy": "Balanced",
        "prequential_error": "Error",
    },
    "label_drift": {"label_drift": "Distance"},
    "data_drift": {"data_drift": "Largest distance"},
}


def time_axis(timeline: Timeline, most: int = _MOST_TICKS) -> Axis:
    step = math.ceil(len(timeline.spans) / most)
    spans = timeline.spans[(step - 1) // 2 :: step]
    ticks = [(span.start + 0.5, shortened(span.snapshot, 24)) for span in spans]
    return Axis(0, timeline.audits, ticks, "Snapshot")


def auc_over_time(timeline: Timeline) -> Chart | None:
    highest, overall = timeline.series("highest"), timeline.series(ALL)
    if not any(highest):
        return None
    points = [*highest, *overall, *timeline.series("budget"), *timeline.series("baseline")]
    values = [v for p in points if p for v in (p.value, p.low, p.high) if v is not None]
    y = linear(min(*values, 0.48), min(max(*values, 0.6) + 0.01, 1), "AUC")
    plot = Plot(time_axis(timeline), y)
    _shade(plot, timeline, PRIVACY_KINDS, "Privacy alert firing")
    edges = [(place, place, y.low, y.high) for place, _ in (timeline.boundaries or [])[1:]]
    plot.segments(edges, "#aab1ba", width=1)
    _band(plot, highest)
    _level(plot, timeline, "budget", RED, "dashed")
    _level(plot, timeline, "baseline", GREEN, "mixed")
    if overall != highest:
        _trace(plot, overall, GREY, "All cohorts", style="dotted", dots=False)
    _trace(plot, highest, BLUE, "Highest cohort")
    raised = [place + 0.5 for span in timeline.spans for place in span.raised]
    if raised:
        top = y.high - (y.high - y.low) / 14
        plot.segments([(x, x, top, y.high) for x in raised], INK, width=4)
        plot.keys.append(Key("Alert raised", INK, "flag"))
    plot.keys.reverse()
    return plot.chart()


def verdicts(timeline: Timeline) -> Chart:
    """Worse is taller, so that the strip can be read without colour."""
    plot = Plot(time_axis(timeline), Axis(0, len(STATUSES)))
    for top, (status, colour) in enumerate(zip(STATUSES, (BLUE, ORANGE, RED), strict=True), 1):
        boxes = [(s.start, s.stop, 0, top) for s in timeline.spans if s.status == status]
        plot.boxes(boxes, colour, status.capitalize())
    return plot.chart()


def drift_signal(timeline: Timeline, kind: str) -> Chart | None:
    series = {name: timeline.series(metric) for metric, name in _SIGNALS[kind].items()}
    series = {name: points for name, points in series.items() if any(points)}
    values = [point.value for points in series.values() for point in points if point]
    if not values:
        return None
    label: Callable[[float], str] = percentage if kind == "concept_drift" else "{:g}".format
    top = 1 if kind == "concept_drift" else max(min(1.05 * max(values), 1), *values, 0.2)
    plot = Plot(time_axis(timeline, 4), linear(0, top, "", label))
    _shade(plot, timeline, (kind,), "Alert firing")
    for (name, points), colour, style in zip(
        series.items(), (BLUE, INK), ("solid", "dotted"), strict=False
    ):
        _trace(plot, points, colour, name, style=style, dots=False)
    return plot.chart()


def measures_over_time(
    timeline: Timeline,
    names: Mapping[str, str],
    *kinds: str,
    level: str = "",
    spans: tuple[float, float] = (0, 0.1),
    label: Callable[[float], str] = "{:g}".format,
) -> Chart | None:
    """Up to three series and a budget, shaded where `kinds` fired. The axis covers `spans`."""
    series = {name: timeline.series(key) for key, name in names.items()}
    if sum(map(any, zip(*series.values(), strict=True))) < 2:
        return None
    values = [p.value for points in (*series.values(), timeline.series(level)) for p in points if p]
    plot = Plot(time_axis(timeline), linear(min(*values, *spans), max(*values, *spans), "", label))
    _shade(plot, timeline, kinds, "Alert firing")
    _level(plot, timeline, level, RED, "dashed", "Budget")
    looks = (BLUE, "solid"), (INK, "dotted"), (GREEN, "mixed")
    for (name, points), (colour, style) in zip(series.items(), looks, strict=False):
        _trace(plot, points, colour, name, style=style, dots=False)
    return plot.chart()


def accuracy_against_auc(timeline: Timeline) -> Chart | None:
    places = [
        (p.accuracy, p.value) for p in timeline.series("accuracy") if p and p.accuracy is not None
    ]
    if len(places) < 2:
        return None
    accuracies, aucs = zip(*places, strict=True)
    x = linear(max(min(accuracies) - 0.01, 0), min(max(accuracies) + 0.01, 1), "", percentage)
    y = linear(max(min(*aucs, 0.5) - 0.01, 0), min(max(*aucs, 0.55) + 0.01, 1), "AUC")
    plot = Plot(replace(x, title="Accuracy on members"), y)
    plot.dots(places, BLUE, 7)
    plot.keys.append(Key("An audit", BLUE, "dot"))
    return plot.chart()


def _trace(
    plot: Plot,
    points: Sequence[Point | None],
    colour: str,
    name: str,
    *,
    style: str = "solid",
    dots: bool = True,
) -> None:
    """A line that breaks where there is no reading. A reading with no neighbour is a dot."""
    if not any(points):
        return
    x = [point.audit + 0.5 if point else math.nan for point in points]
    plot.line(
        x, [point.value if point else math.nan for point in points], colour, name, style=style
    )
    runs = [[p for p in run if p] for _, run in groupby(points, bool)]
    every = dots and len(points) <= _MOST_DOTS
    plot.dots(
        [(p.audit + 0.5, p.value) for run in runs if every or len(run) == 1 for p in run], colour
    )


def _band(plot: Plot, points: Sequence[Point | None]) -> None:
    bounds = [
        (p.audit + 0.5, p.low, p.high) if p and p.low is not None and p.high is not None else None
        for p in points
    ]
    for _, group in groupby(bounds, bool):
        run = [each for each in group if each]
        if len(run) == 1:
            x, low, high = run[0]
            plot.segments([(x, x, low, high)], BLUE)
        elif run:
            outline = [(x, low) for x, low, _ in run] + [(x, high) for x, _, high in run[::-1]]
            plot.area(outline, BLUE, 0.2)
    if any(bounds):
        plot.keys.append(Key("95% interval", BLUE, "box", opacity=0.2))


def _level(
    plot: Plot, timeline: Timeline, name: str, colour: str, style: str, title: str = ""
) -> None:
    spans = [(span, span.points[name].value) for span in timeline.spans if name in span.points]
    levels = joined((span.start, span.stop, value, value) for span, value in spans)
    plot.segments(levels, colour, title or name.capitalize(), style=style)


def _shade(plot: Plot, timeline: Timeline, kinds: Collection[str], name: str) -> None:
    firing = [span for span in timeline.spans if span.alerts.intersection(kinds)]
    plot.boxes([(s.start, s.stop, plot.y.low, plot.y.high) for s in firing], RED, name, 0.12)
