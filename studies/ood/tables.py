"""Measured figures beside the published ones: as text for the page, and as numbers for a file."""

from collections.abc import Iterator, Sequence

from ...attacks.estimate import Estimate
from ..results import ResultRow
from .comparisons import PaperComparison, column_title, measured
from .grid import EPSILONS
from .measures import MEASURES, Measure
from .published import Published, published
from .tasks import OBJECTIVES

BLANK = "–"


def table(groups: Sequence[PaperComparison], *measures: Measure) -> list[dict[str, str]]:
    """A row for each measure and group, and under it each published one."""
    shown = [(measure, group) for measure in measures for group in measured(groups, measure)]
    columns = [c for c in (*OBJECTIVES, *EPSILONS) if any(c in group.runs for _, group in shown)]
    rows = []
    for measure, group in shown:
        start = {"Measure": measure.title} if len(measures) > 1 else {}
        counts = {len(group.values(measure, column)) for column in columns} - {0}
        seeds = " to ".join(map(str, sorted({min(counts), max(counts)})))
        figures = {column_title(c): _figure(group.mean(measure, c), measure) for c in columns}
        rows.append(start | {"Data": group.title, "Seeds": seeds} | figures)
        for row in published(group.counterpart, measure.name):
            title = f"↳ {row.source}{', real ChestXray' if group.stand_in else ''}"
            figures = {column_title(column): _quoted(row, column) for column in columns}
            rows.append(dict.fromkeys(start, "") | {"Data": title, "Seeds": ""} | figures)
    return rows


def means(groups: Sequence[PaperComparison]) -> Iterator[ResultRow]:
    """One row for each mean, and one more for each further publication of it."""
    for measure in MEASURES:
        for group in measured(groups, measure):
            for column in group.runs:
                if (found := group.mean(measure, column)) is None:
                    continue
                own = {
                    "setting": group.name,
                    "objective": group.cell.labels["objective"] if group.private else column,
                    "epsilon": column if group.private else None,
                    "measure": measure.name,
                    "seeds": len(group.values(measure, column)),
                    "mean": found.value,
                    "deviation": None if found.high is None else found.high - found.value,
                }
                rows = published(group.counterpart, measure.name)
                for row in [row for row in rows if column in row.values] or [None]:
                    yield own | _beside(row, column, group.stand_in)


def _beside(row: Published | None, column: str, stand_in: bool) -> ResultRow:
    if row is None:
        return dict.fromkeys(("published", "source", "caveat"))
    caveat = "unverified" if column in row.unverified else "real ChestXray" if stand_in else None
    return {"published": row.values[column], "source": row.source, "caveat": caveat}


def _figure(found: Estimate | None, measure: Measure) -> str:
    if found is None:
        return BLANK
    spread = "" if found.high is None else f" ± {found.high - found.value:.{measure.digits}f}"
    return f"{found.value:z.{measure.digits}f}{spread}"


def _quoted(row: Published, column: str) -> str:
    if column not in row.values:
        return BLANK
    return f"{row.values[column]:.1f}{' (unverified)' if column in row.unverified else ''}"
