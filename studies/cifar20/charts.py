"""The charts of the CIFAR-20 report."""

from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...attacks.estimate import Estimate
from ...dashboards.report.plot import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from ..charts import HOLLOW, chart, curve, guessing, reach
from ..results import ResultRow, Trial
from .grid import training_title
from .measures import SHIFT
from .series import HOLDOUT, PROTOCOLS, SCOPES, Series, accuracy, attack, grouped, nonmembers_of

_Look = dict[str, Any]
_COLOURS = {"member": INK, "uniform": ORANGE, "additive": BLUE, HOLDOUT: GREEN}
_AGAINST = {"uniform": "uniform test", "additive": "additive test", HOLDOUT: "own holdouts"}
_LOOKS = tuple(zip((INK, SKY, RED, PURPLE, GREEN, ORANGE, GREY), "os^DvPX", strict=True))
_MEANS = "Means over n orders and seeds. Bars: one standard deviation, or a 95% interval if n = 1."


def by_order(trials: Sequence[Trial], training: str) -> bytes:
    orders = grouped(trials, "order")
    with chart(len(orders), 4, 2.7) as drawn:
        for panel, (order, own) in zip(drawn.panels, orders.items(), strict=True):
            furthest = max(len(trial.steps) for trial in own)
            own = [trial for trial in own if len(trial.steps) == furthest]
            for split in ("member", *PROTOCOLS):
                name = f"Accuracy, {_AGAINST.get(split, 'training')}"
                look: _Look = {"color": _COLOURS[split], "marker": "s", **HOLLOW}
                curve(panel, accuracy(split).by_phase(own), name, **look)
            for others in nonmembers_of(own):
                name = f"AUC, {_AGAINST[others]}"
                curve(panel, attack(others).by_phase(own), name, color=_COLOURS[others])
            _phase_axis(panel, order, order)
        drawn.same_scale(drawn.panels)
        return drawn.png(
            f"{training_title(training)}: all partitions seen, after learning the one named. Bars: "
            "95% interval, or one standard deviation where seeds are averaged.",
            legend_columns=3,
        )


def by_clients(trials: Sequence[Trial]) -> bytes:
    panels = {
        f"Accuracy, {_AGAINST.get(s, 'training')}": accuracy(s) for s in ("member", *PROTOCOLS)
    }
    panels |= {f"AUC, {_AGAINST[others]}": attack(others) for others in nonmembers_of(trials)}
    trainings = grouped(trials, "training")
    with chart(len(panels), 3) as drawn:
        for panel, (title, series) in zip(drawn.panels, panels.items(), strict=True):
            for number, (training, own) in enumerate(trainings.items()):
                colour, marker = _LOOKS[number]
                name = f"{training_title(training)} (n = {len(own)})"
                shift = 0.05 * (number - (len(trainings) - 1) / 2)
                curve(panel, series.by_phase(own), name, shift, color=colour, marker=marker)
            _phase_axis(panel, title)
        for panel in drawn.panels[3:]:
            guessing(panel)
        drawn.same_scale(drawn.panels[:3])
        drawn.same_scale(drawn.panels[3:])
        return drawn.png(f"All partitions seen. {_MEANS}")


def spread_of_r(rows: Sequence[ResultRow]) -> bytes:
    trainings = list(dict.fromkeys(row["training"] for row in rows))
    kinds = list(dict.fromkeys(row["nonmembers"] for row in rows))
    with chart(len(SCOPES), 2, 3) as drawn:
        for panel, (cohort, title) in zip(drawn.panels, SCOPES.items(), strict=True):
            for (place, training), (number, others) in product(*map(enumerate, (trainings, kinds))):
                wanted = {"cohort": cohort, "training": training, "nonmembers": others}.items()
                values = [r["r"] for r in rows if wanted <= r.items() and r["r"] is not None]
                if not values:
                    continue
                at = place + 0.26 * (number - (len(kinds) - 1) / 2)
                apart = np.linspace(-0.07, 0.07, len(values) + 2)[1:-1]
                look: _Look = {"color": _COLOURS[others], "label": f"AUC, {_AGAINST[others]}"}
                panel.plot(at + apart, values, _LOOKS[number][1], alpha=0.8, **look)
                panel.hlines(fmean(values), at - 0.11, at + 0.11, INK, linewidth=1.2, zorder=3)
            panel.set_xticks(range(len(trainings)), [*map(training_title, trainings)])
            panel.set(title=title, ylabel="Pearson's r", xlim=(-0.5, len(trainings) - 0.5))
        return drawn.png(
            "Training accuracy against AUC over the four phases. A mark for each order and seed; "
            "the line is their mean. Each panel has its own scale."
        )


def shift(trials: Sequence[Trial], training: str) -> bytes:
    places = list(product(SCOPES, PROTOCOLS))
    with chart(len(places), 2) as drawn:
        for panel, (cohort, protocol) in zip(drawn.panels, places, strict=True):
            holdouts = Series(SHIFT, {"protocol": protocol, "cohort": cohort})
            lines = {
                "Members against the test set": (attack(protocol, cohort), INK, "o"),
                "Holdouts against the test set: shift": (holdouts, RED, "^"),
                "Members against holdouts: leakage": (attack(HOLDOUT, cohort), GREEN, "s"),
            }
            for name, (series, colour, marker) in lines.items():
                curve(panel, series.by_phase(trials), name, color=colour, marker=marker)
            _phase_axis(panel, f"{SCOPES[cohort]}, {_AGAINST[protocol]}")
            panel.set_ylabel("AUC")
            guessing(panel)
        drawn.same_scale(drawn.panels)
        return drawn.png(f"{training_title(training)}, n = {len(trials)}. {_MEANS}")


def trade_off(
    points: Mapping[str, tuple[Estimate, Estimate, Estimate]], x_title: str, y_title: str
) -> bytes:
    """Each defence's highest AUC, its loss attack's AUC and its accuracy, by its title."""
    with chart(1, 1, 4) as drawn:
        (panel,) = drawn.panels
        looks = iter(_LOOKS)
        for name, (auc, by_loss, right) in points.items():
            x, y, epsilon = [auc.value], [right.value], name.partition("ε = ")[2]
            colour, marker = (BLUE, "o") if epsilon else next(looks)
            panel.errorbar(x, y, reach([right]), reach([auc]), color=colour, elinewidth=0.7)
            if by_loss.value < auc.value:
                panel.plot([by_loss.value, *x], y * 2, ":", color=colour, linewidth=0.8)
                panel.plot([by_loss.value], y, marker, color=colour, markerfacecolor="white")
            if epsilon:
                ring: _Look = {"markersize": 14, "markerfacecolor": "white", "zorder": 3}
                panel.plot(x, y, marker, color=colour, label="ε, as marked", **ring)
                panel.text(x[0], y[0], epsilon, size=8, ha="center", va="center_baseline", zorder=3)
            else:
                panel.plot(x, y, marker, color=colour, label=name, markersize=8, zorder=3)
        panel.axvline(0.5, color=INK, linewidth=0.8, linestyle=":")
        panel.set(xlabel=x_title, ylabel=y_title)
        return drawn.png(
            "Means over the four phases and the seeds; bars are one standard deviation. A small "
            "hollow mark is the loss attack, where another is stronger. 0.5 is guessing.",
            legend_columns=4,
        )


def _phase_axis(panel: Axes, title: str, names: str = "1234") -> None:
    panel.set_xticks(range(1, len(names) + 1), list(names))
    panel.set(title=title, xlim=(0.7, len(names) + 0.3))
    if names.isdigit():
        panel.set_xlabel("Phase")
