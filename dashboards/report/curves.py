"""Charts of one audit: ROC curves and the distributions of loss."""

import math
from itertools import cycle, product

from .audit import Audit
from .plot import (
    BLUE,
    GREEN,
    GREY,
    GRID,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Chart,
    Plot,
    linear,
    logarithmic,
    percentage,
)

_STYLES = ("dashed", "mixed", "solid")
_COLOURS = (ORANGE, GREEN, PURPLE, INK, SKY, RED)


def roc_curves(audit: Audit) -> Chart | None:
    roc = audit.findings.details.get("roc", {})
    if not (curves := roc.get("curves")):
        return None
    holdouts = audit.one("audit_records", cohort=roc["cohort"], role="holdout")
    least = 1 / holdouts.value if holdouts and holdouts.value else 0.01
    rates = [rate for curve in curves.values() for axis in curve.values() for rate in axis if rate]
    floor = min(10.0 ** math.floor(math.log10(min(*rates, least))), 0.01)
    plot = Plot(
        logarithmic(floor, 1, "Non-members wrongly accused (FPR)", percentage),
        logarithmic(floor, 1, "Members found (TPR)", percentage),
    )
    plot.segments([(at, at, floor, 1) for at, _ in plot.x.ticks], GRID, width=1)
    plot.line([floor, 1], [floor, 1], GREY, "Guessing", style="dotted", width=1.5)
    looks = cycle(product(_STYLES, _COLOURS))
    for attack in sorted(curves, key=lambda name: name == audit.attack):
        style, colour = ("solid", BLUE) if attack == audit.attack else next(looks)
        x, y = _staircase(curves[attack], least, floor)
        plot.line(x, y, colour, attack, style=style, width=2.5 if attack == audit.attack else 1.5)
    plot.keys.reverse()
    return plot.chart()


def loss_distributions(audit: Audit) -> Chart | None:
    losses = audit.findings.details.get("losses")
    if not losses:
        return None
    edges = losses["edges"]
    shares = {
        role: [count / total for count in losses[role]]
        for role in ("member", "holdout")
        if (total := sum(losses[role]))
    }
    if not shares or edges[0] == edges[-1]:
        return None
    if losses["scale"] == "log":
        x = logarithmic(edges[0], edges[-1], "Loss (logarithmic)", "{:.3g}".format)
    else:
        x = linear(edges[0], edges[-1], "Loss")
    top = min(1.02 * max(map(max, shares.values())), 1)
    plot = Plot(x, linear(0, top, "Share of records", percentage))
    for role, colour, style in (("member", BLUE, "solid"), ("holdout", ORANGE, "dashed")):
        if role in shares:
            plot.steps(edges, shares[role], colour, f"{role.capitalize()}s", style)
    return plot.chart()


def _staircase(
    curve: dict[str, list[float]], least: float, floor: float
) -> tuple[list[float], list[float]]:
    """Only measured thresholds: a slope between two would claim rates that nobody saw.

    A logarithmic axis has no 0. The curve begins at the `least` FPR that the sample can resolve,
    and comes up from the floor where the first member is found.
    """
    x: list[float] = []
    y: list[float] = []
    for index, (fpr, tpr) in enumerate(zip(curve["fpr"], curve["tpr"], strict=True)):
        if tpr > 0:
            x += [max(fpr, least)] * 2
            y += [y[-1] if y else floor if index else tpr, tpr]
    return x, y
