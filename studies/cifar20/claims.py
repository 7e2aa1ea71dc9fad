"""The report of the preset `claims`: scarce data, and the optimiser of ten clients."""

from collections.abc import Sequence

from ...monitor.readings import RECENT
from ..results import Trial, summary
from ..sections import Section
from .series import HOLDOUT, accuracy, attack, shown_mean

_COLUMNS = {
    "Uniform test accuracy": accuracy("uniform"),
    "Training accuracy, last partition": accuracy("member", RECENT),
    "Loss AUC, all partitions": attack(HOLDOUT),
}
_QUESTIONS = {
    "data": (
        "Does incremental training hurt with scarce data, and does federation help?",
        "Joint training takes all four partitions at once, for as many passes over each record.",
    ),
    "optimiser": (
        "Does SGD fail with ten clients?",
        "SGD has momentum 0.9. Guessing gets an accuracy of 0.05.",
    ),
}


def claims_sections(trials: Sequence[Trial]) -> list[Section]:
    """Of the trials that are complete."""
    sections = []
    for claim, (title, about) in _QUESTIONS.items():
        cells: dict[str, list[Trial]] = {}
        for trial in trials:
            if trial.cell.labels["claim"] == claim:
                cells.setdefault(trial.cell.name, []).append(trial)
        rows = [
            {"Cell": name, "Seeds": str(len(own))}
            | {
                column: shown_mean(summary([series.of(trial)[-1] for trial in own]))
                for column, series in _COLUMNS.items()
            }
            for name, own in cells.items()
        ]
        about += (
            " Figures are after the last phase: the mean over seeds ± one standard deviation, or "
            "one seed's 95% interval."
        )
        missing = "" if rows else "No cell is complete yet."
        sections.append(Section(claim, title, about, {}, rows, missing=missing))
    return sections
