"""A chart whose marks matplotlib draws, and whose words the page sets as HTML.

The marks stretch to any width while the words keep their size, so one drawing serves a phone and a
desk. No name reaches matplotlib, which would read `$` as mathematics and lacks most scripts.
"""

import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, INK, GREY = "#56b4e9", "#cc79a7", "#1c2430", "#6b7480"
GRID = "#e3e6ea"
_DASHES = {"solid": (), "dashed": (5, 3), "dotted": (1, 2), "mixed": (6, 2, 1, 2)}
_MOST_DECADES = 5

Box = tuple[float, float, float, float]
"""Left, right, bottom and top."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    title: str = ""
    log: bool = False

    def percent(self, value: float) -> float:
        scale = math.log if self.log else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * share, 2)


@dataclass(frozen=True)
class Key:
    """An entry of the legend. `shape` is line, dot, box or flag."""

    name: str
    colour: str
    shape: str = "line"
    dashes: tuple[int, ...] = ()
    opacity: float = 1.0


@dataclass(frozen=True)
class Chart:
    svg: Markup
    x: Axis
    y: Axis
    keys: list[Key] = field(default_factory=list)


def linear(
    low: float, high: float, title: str, label: Callable[[float], str] = "{:g}".format
) -> Axis:
    """An axis that covers `low` to `high` and ends on round numbers."""
    ticks = [
        round(float(t), 12) + 0.0
        for t in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    ]
    return Axis(ticks[0], ticks[-1], [(tick, label(tick)) for tick in ticks], title)


def logarithmic(low: float, high: float, title: str, label: Callable[[float], str]) -> Axis:
    powers = range(math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9) + 1)
    ticks = [10.0**power for power in powers[:: math.ceil(len(powers) / _MOST_DECADES) or 1]]
    ticks = ticks if len(ticks) > 1 else [low, high]
    return Axis(low, high, [(tick, label(tick)) for tick in ticks], title, log=True)


def percentage(share: float) -> str:
    return f"{100 * share:.4g}%"


class Plot:
    """Marks are stacked in the order of the calls. One with a `name` is in the legend."""

    def __init__(self, x: Axis, y: Axis, *, grid: bool = True) -> None:
        self.x, self.y = x, y
        self.keys: list[Key] = []
        self._figure = Figure((10, 4), frameon=False)
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        for axis, name in ((x, "x"), (y, "y")):
            self._axes.set(**{f"{name}scale": "log" if axis.log else "linear"})
            self._axes.set(**{f"{name}lim": (axis.low, axis.high)})
        if grid:
            self.segments([(x.low, x.high, at, at) for at, _ in y.ticks], GRID, width=1)

    def line(
        self,
        x: Sequence[float],
        y: Sequence[float],
        colour: str,
        name: str = "",
        *,
        style: str = "solid",
        width: float = 2,
    ) -> None:
        """NaN breaks the line."""
        dashes = _DASHES[style]
        pattern = (0, tuple(length * 1.5 / width for length in dashes)) if dashes else "-"
        self._axes.plot(x, y, color=colour, lw=width, ls=pattern, marker="", solid_capstyle="butt")
        if name:
            self.keys.append(Key(name, colour, dashes=dashes))

    def segments(
        self,
        ends: Iterable[Box],
        colour: str,
        name: str = "",
        *,
        style: str = "solid",
        width: float = 1.5,
    ) -> None:
        rows = list(ends)
        x = [value for left, right, _, _ in rows for value in (left, right, math.nan)]
        y = [value for _, _, bottom, top in rows for value in (bottom, top, math.nan)]
        if rows:
            self.line(x, y, colour, name, style=style, width=width)

    def dots(self, places: Sequence[tuple[float, float]], colour: str, size: float = 6) -> None:
        """Strokes of no length with round ends, which stay round when the chart is stretched."""
        if places:
            path = Path(np.repeat(places, 2, axis=0), [Path.MOVETO, Path.LINETO] * len(places))
            path.should_simplify = False
            self._axes.add_artist(PathPatch(path, fill=False, ec=colour, lw=size, capstyle="round"))

    def area(self, outline: Sequence[tuple[float, float]], colour: str, opacity: float) -> None:
        self._axes.add_artist(Polygon(outline, fc=colour, alpha=opacity, lw=0))

    def boxes(self, boxes: Iterable[Box], colour: str, name: str = "", opacity: float = 1) -> None:
        """One path for them all, so that neighbours show no seam and the page stays small."""
        corners = [[(a, c), (b, c), (b, d), (a, d)] for a, b, c, d in joined(boxes)]
        if not corners:
            return
        path = Path.make_compound_path_from_polys(np.array(corners, float))
        self._axes.add_artist(PathPatch(path, fc=colour, alpha=opacity, lw=0))
        if name:
            self.keys.append(Key(name, colour, "box", opacity=opacity))

    def steps(
        self, edges: Sequence[float], heights: Sequence[float], colour: str, name: str, style: str
    ) -> None:
        bars = [(a, b, 0.0, top) for (a, b), top in zip(pairwise(edges), heights, strict=True)]
        self.boxes(bars, colour, opacity=0.2)
        x, y = np.repeat(edges, 2), [0, *np.repeat(heights, 2), 0]
        self.line(x.tolist(), y, colour, name, style=style)

    def chart(self) -> Chart:
        for artist in self._axes.get_children():
            artist.set(clip_on=False, zorder=1, snap=False)
        drawing = io.StringIO()
        # Not `savefig`, which obeys the user's matplotlibrc and draws twice.
        FigureCanvasSVG(self._figure).print_svg(drawing)
        return Chart(_inline(drawing.getvalue()), self.x, self.y, self.keys)


def joined(boxes: Iterable[Box]) -> list[Box]:
    """Neighbours of the same height as one."""
    whole: list[Box] = []
    for left, right, bottom, top in boxes:
        if whole and whole[-1][1:] == (left, bottom, top):
            left = whole.pop()[0]
        whole.append((left, right, bottom, top))
    return whole


def _inline(document: str) -> Markup:
    """Without the prologue and the ids, which would repeat from one chart to the next."""
    body = document[document.index('<g id="figure') :]
    body = re.sub(r' id="\w+"', "", body)
    body = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", body))
    return Markup(
        f'<svg viewBox="0 0 720 288" preserveAspectRatio="none" aria-hidden="true">{body}'
    )
