"""Charts that stand alone as small PNG files, with their words in them."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..attacks.estimate import Estimate
from ..dashboards.report.plot import GREY, GRID, INK

_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": GRID,
    "legend.frameon": False,
    "lines.markersize": 4,
    "errorbar.capsize": 2,
}
HOLLOW = {"linestyle": "--", "markerfacecolor": "white"}


class PngChart:
    """Panels under one legend. Only the study's own words may go in, never a user's."""

    def __init__(self, count: int, columns: int, height: float) -> None:
        columns = min(count, columns)
        rows = math.ceil(count / columns)
        self._figure = Figure((9, height * rows + 0.8), dpi=120, layout="constrained")
        self.panels = [self._figure.add_subplot(rows, columns, n + 1) for n in range(count)]

    def same_scale(self, panels: Sequence[Axes]) -> None:
        low, high = zip(*(panel.get_ylim() for panel in panels), strict=True)
        for panel in panels:
            panel.set_ylim(min(low), max(high))

    def png(self, note: str, legend_columns: int = 6) -> bytes:
        """`note` says what the marks and bars are, so that the file needs no caption."""
        keys = {
            name: handle
            for panel in self.panels
            for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        if keys:
            self._figure.legend(
                keys.values(), keys, loc="outside upper center", ncols=legend_columns
            )
        self._figure.supxlabel(note, fontsize=8, color=GREY)
        canvas, content = FigureCanvasAgg(self._figure), io.BytesIO()
        canvas.draw()
        image = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
        # A palette makes the file a third of the size.
        few = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        few.save(content, "PNG")
        return content.getvalue()


@contextmanager
def chart(count: int, columns: int, height: float = 2.4) -> Iterator[PngChart]:
    """Drawn alike whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]):
        yield PngChart(count, columns, height)


def curve(
    panel: Axes, points: Sequence[Estimate | None], name: str, shift: float = 0, **look: object
) -> None:
    """Points at 1, 2 and so on. The line breaks at a missing one."""
    if any(points):
        x = [number + 1 + shift for number in range(len(points))]
        y = [math.nan if point is None else point.value for point in points]
        style: dict = {"marker": "o", "elinewidth": 0.8, **look}
        panel.errorbar(x, y, reach(points), label=name, **style)


def reach(points: Sequence[Estimate | None]) -> list[list[float]]:
    """How far each bar goes down and up."""
    ends = [
        (math.nan, math.nan)
        if point is None or point.low is None or point.high is None
        else (max(point.value - point.low, 0), max(point.high - point.value, 0))
        for point in points
    ]
    return [list(side) for side in zip(*ends, strict=True)]


def guessing(panel: Axes) -> None:
    panel.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
