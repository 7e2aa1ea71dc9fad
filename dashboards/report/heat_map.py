"""Each cohort's AUC at each snapshot."""

from bisect import bisect_right
from collections import defaultdict

from .digest import Digest
from .plot import Axis, Box, Chart, Key, Plot
from .time_charts import time_axis
from .wording import cohort_title

_EDGES = (0.45, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9)
# From 0.45 up they only darken, so their order survives colour blindness and a grey printer.
_COLOURS = ("#a6cee8", "#fdf0d0", "#fdd58c", "#fba94c", "#ec7424", "#c4460c", "#8c2608", "#47130a")
_NAMES = (f"Under {_EDGES[0]}", *(f"{edge:g}+" for edge in _EDGES))
_TOO_FEW = "#c5cad1"
_MARGIN, _THIN_MARGIN = 0.06, 0.32


def heat_map(digest: Digest) -> Chart | None:
    cohorts, audits = digest.cohorts, digest.timeline.audits
    rows = [(cohort_title(cohort.label), cohort) for cohort in cohorts.rows()]
    if not rows:
        return None
    if cohorts.incomplete:
        rows.append(("Highest of any", cohorts.top))
    cells: dict[int | None, list[Box]] = defaultdict(list)
    for row, (_, cohort) in enumerate(reversed(rows)):
        for column, (bounded, auc) in sorted(cohort.cells.items()):
            left, right = column * cohorts.stride, min((column + 1) * cohorts.stride, audits)
            shade = bisect_right(_EDGES, auc) if bounded else None
            # In grey, the two shades that are off the scale would pass for a leak.
            margin = _MARGIN if shade else _THIN_MARGIN
            cells[shade].append((left, right, row + margin, row + 1 - margin))
    ticks = [(row + 0.5, name) for row, (name, _) in enumerate(reversed(rows))]
    plot = Plot(time_axis(digest.timeline), Axis(0, len(rows), ticks), grid=False)
    for shade, (colour, name) in enumerate(zip(_COLOURS, _NAMES, strict=True)):
        plot.boxes(cells[shade], colour)
        plot.keys.append(Key(name, colour, "box"))
    plot.boxes(cells[None], _TOO_FEW, "Not enough data")
    return plot.chart()
