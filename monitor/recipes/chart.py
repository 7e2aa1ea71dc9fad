"""Each candidate's utility against its leakage."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ...attacks.estimate import Estimate

_COLOURS = {"within budget": "#1a7f37", "inconclusive": "#9a6700"}
_LEAKS = "#cf222e"
_LONGEST_NAME = 40


def chart(rows: Sequence[Mapping[str, Any]], scoring: str, budget: float, best: str | None) -> str:
    """An HTML image that holds all that it needs."""
    from matplotlib import style
    from matplotlib.figure import Figure

    # A font may lack the letters of a name, which the table has anyway.
    with style.context("default"), warnings.catch_warnings(action="ignore"):
        figure, content = Figure((7, 4.2), dpi=110, layout="constrained"), io.BytesIO()
        axes = figure.add_subplot(xlabel="AUC of the worst attack", ylabel=scoring)
        axes.axvline(budget, color=_LEAKS, linestyle="--", linewidth=1, label="budget")
        for row in (row for row in rows if scoring in row):
            x, y, colour = row["auc"], row[scoring], _COLOURS.get(row["status"], _LEAKS)
            marker, size = ("*", 14) if row["name"] == best else ("o", 6)
            look = {"marker": marker, "markersize": size, "color": colour, "elinewidth": 0.8}
            axes.errorbar(x.value, y.value, _reach(y), _reach(x), **look)
            place = {"xytext": (6, 6), "textcoords": "offset points", "parse_math": False}
            axes.annotate(row["name"][:_LONGEST_NAME], (x.value, y.value), **place)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        figure.savefig(content, format="png")
    source = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<img style="max-width:100%" alt="Utility against leakage" src="{source}">'


def _reach(point: Estimate) -> list[list[float]] | None:
    if point.low is None or point.high is None:
        return None
    return [[max(point.value - point.low, 0)], [max(point.high - point.value, 0)]]
