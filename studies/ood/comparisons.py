"""Finished cells, in groups that differ only in their objective or only in their ε."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from ...attacks.estimate import Estimate
from ...monitor.readings import Findings
from ..cells import Cell
from ..results import Trial
from .grid import SITES, STAND_IN, STAND_IN_SITES
from .measures import ByTarget, Measure
from .tasks import OBJECTIVES

DATA = {"slab": "Slab", "mnist": "MNIST", "fashion": "Fashion", "coloured": "Coloured MNIST"}
_SITES = {"rsna": "RSNA", "chexpert": "CheXpert", "nih": "NIH"}


@dataclass(frozen=True)
class PaperComparison:
    name: str
    title: str
    cell: Cell
    """Any one of them."""
    runs: Mapping[str, Mapping[int, Findings]]
    """By objective or ε, and by seed."""
    target: str | None = None
    """Slab's targets are judged one by one."""

    @property
    def private(self) -> bool:
        return "epsilon" in self.cell.labels

    @property
    def stand_in(self) -> bool:
        return self.cell.setup.data.name == STAND_IN

    @property
    def counterpart(self) -> str:
        """Its name in the paper's grid."""
        return in_paper(self.name)

    def values(self, measure: Measure, column: str) -> dict[int, float]:
        """By seed, where it was measured."""
        found = {s: measure.of(run, self.target) for s, run in self.runs.get(column, {}).items()}
        return {seed: value for seed, value in found.items() if value is not None}

    def mean(self, measure: Measure, column: str) -> Estimate | None:
        """Over seeds, with one standard deviation each way if there are several."""
        values = list(self.values(measure, column).values())
        if len(values) < 2:
            return Estimate(values[0]) if values else None
        mean, deviation = fmean(values), stdev(values)
        return Estimate(mean, mean - deviation, mean + deviation)

    def by_target(self) -> list["PaperComparison"]:
        if self.cell.labels["data"] != "slab":
            return [self]
        return [
            replace(self, name=f"{self.name}/{t}", title=f"{self.title}, noise {t}", target=t)
            for t in self.cell.setup.data.targets
        ]


def comparisons(trials: Sequence[Trial]) -> list[PaperComparison]:
    cells: dict[str, Cell] = {}
    runs: dict[str, dict[str, dict[int, Findings]]] = {}
    for trial in (trial for trial in trials if trial.complete):
        name, labels = trial.cell.name.rpartition("/")[0], trial.cell.labels
        column = labels.get("epsilon", labels["objective"])
        cells[name] = trial.cell
        runs.setdefault(name, {}).setdefault(column, {})[trial.seed] = trial.steps[0]
    found = [PaperComparison(name, _title(cell), cell, runs[name]) for name, cell in cells.items()]
    return sorted(found, key=lambda each: [*DATA, "xray"].index(each.cell.labels["data"]))


def measured(groups: Sequence[PaperComparison], measure: Measure) -> Iterator[PaperComparison]:
    """Those that have the measure, slab once for each target if it is measured on each."""
    for group in groups:
        for each in group.by_target() if isinstance(measure, ByTarget) else [group]:
            if any(each.values(measure, column) for column in each.runs):
                yield each


def in_paper(name: str) -> str:
    """
    >>> in_paper("xray/target-C/erm"), in_paper("coloured/erm")
    ('xray/target-rsna/erm', 'coloured/erm')
    """
    real = {f"target-{a}": f"target-{b}" for a, b in zip(STAND_IN_SITES, SITES, strict=True)}
    return "/".join(real.get(word, word) for word in name.split("/"))


def data_title(cell: Cell) -> str:
    xrays = "X-ray stand-in" if cell.setup.data.name == STAND_IN else "ChestXray"
    return DATA.get(cell.labels["data"], xrays)


def column_title(column: str) -> str:
    return OBJECTIVES.get(column) or f"ε = {column.replace('inf', '∞')}"


def _title(cell: Cell) -> str:
    labels, title = cell.labels, data_title(cell)
    if "epsilon" in labels:
        return f"{title}, {OBJECTIVES[labels['objective']]}"
    if "target" in labels:
        return f"{title}, target {_SITES.get(labels['target'], labels['target'])}"
    return f"{title}, {labels['sources']} sources" if "sources" in labels else title
