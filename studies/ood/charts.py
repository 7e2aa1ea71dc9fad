"""The charts of the out-of-distribution report."""

from collections.abc import Sequence

from ...attacks.estimate import Estimate
from ...dashboards.report.plot import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from ..charts import HOLLOW, chart, curve, reach
from .comparisons import PaperComparison, column_title
from .grid import EPSILONS
from .measures import ATTACK, OOD, Measure
from .published import published
from .tasks import OBJECTIVES

_LOOKS = {
    name: {"color": colour, "marker": marker}
    for name, colour, marker in zip(
        OBJECTIVES, (INK, ORANGE, SKY, PURPLE, GREEN, BLUE, RED, GREY), "os^vDP*X", strict=True
    )
}
_COLUMNS = 5
_BARS = "Means over seeds; bars are one standard deviation, and absent for one seed."


def beside_published(groups: Sequence[PaperComparison], measure: Measure) -> bytes:
    with chart(len(groups), _COLUMNS, 2.0) as drawn:
        for panel, group in zip(drawn.panels, groups, strict=True):
            # A stand-in's figures are not those of the real data, so they share no axis.
            rows = [] if group.stand_in else published(group.counterpart, measure.name)
            for place, name in enumerate(group.runs):
                if (found := group.mean(measure, name)) is not None:
                    look = _mark(name)
                    panel.errorbar([place], [found.value], reach([found]), **look)
                known = [r.values[name] for r in rows if name in set(r.values) - set(r.unverified)]
                if known:
                    look = {"color": GREY, "markersize": 11, "label": "Published"}
                    panel.plot([place] * len(known), known, "_", **look)
            panel.set(xticks=[], xlim=(-0.7, len(group.runs) - 0.3))
            panel.set_title(group.title, fontsize=9)
        note = f"{measure.title}, %. {_BARS} Unverified figures are left out."
        return drawn.png(note, legend_columns=5)


def against_attack(groups: Sequence[PaperComparison], measure: Measure) -> bytes:
    with chart(len(groups), _COLUMNS, 2.1 if len(groups) > _COLUMNS else 2.8) as drawn:
        for panel, group in zip(drawn.panels, groups, strict=True):
            for name in group.runs:
                x, y = group.mean(measure, name), group.mean(ATTACK, name)
                if x is not None and y is not None:
                    panel.errorbar([x.value], [y.value], reach([y]), reach([x]), **_mark(name))
            panel.set_title(group.title, fontsize=9)
            panel.set_xlabel(f"{measure.title}{', %' * (measure.scale == 100)}")
        for panel in drawn.panels[::_COLUMNS]:
            panel.set_ylabel(f"{ATTACK.title}, %")
        return drawn.png(_BARS, legend_columns=4)


def by_epsilon(groups: Sequence[PaperComparison]) -> bytes:
    data = list(dict.fromkeys(group.cell.labels["data"] for group in groups))
    with chart(2 * len(data), 2, 2.5) as drawn:
        for group in groups:
            labels, first = group.cell.labels, 2 * data.index(group.cell.labels["data"])
            name, look = OBJECTIVES[labels["objective"]], _LOOKS[labels["objective"]]
            for panel, measure in zip(drawn.panels[first:], (OOD, ATTACK), strict=False):
                curve(panel, [group.mean(measure, each) for each in EPSILONS], name, 0, **look)
                for row in published(group.name, measure.name):
                    points = [Estimate(row.values[each]) for each in EPSILONS]
                    hollow = look | HOLLOW | {"alpha": 0.6}
                    curve(panel, points, f"{name}, published", 0, **hollow)
                panel.set_xticks(range(1, len(EPSILONS) + 1), [*map(column_title, EPSILONS)])
                panel.set_title(f"{group.title.partition(',')[0]}: {measure.title}, %")
        return drawn.png(f"{_BARS} The published ε is per image, and understated.")


def _mark(objective: str) -> dict:
    size = 8 if objective == "hybrid" else 6  # a star looks small
    look = {"linestyle": "", "elinewidth": 0.7, "markersize": size}
    return _LOOKS[objective] | look | {"label": OBJECTIVES[objective]}
