"""The readings that the report follows from phase to phase, and Pearson's r between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import correlation

from ...attacks.estimate import Estimate
from ...monitor.readings import ALL, RECENT, Reading
from ..results import ResultRow, Trial, summary

PROTOCOLS = ("uniform", "additive")
HOLDOUT = "holdout"
SCOPES = {ALL: "All partitions seen", RECENT: "Current partition"}


@dataclass(frozen=True)
class Series:
    metric: str
    labels: Mapping[str, str] = field(default_factory=dict)

    def of(self, trial: Trial) -> list[Reading | None]:
        """One for each finished phase."""
        return [findings.one(self.metric, **self.labels) for findings in trial.steps]

    def by_phase(self, trials: Sequence[Trial]) -> list[Estimate | None]:
        """Over the trials, as far as all of them have come."""
        return [summary(phase) for phase in zip(*map(self.of, trials), strict=False)]

    def overall(self, trials: Sequence[Trial]) -> Estimate | None:
        return summary([reading for trial in trials for reading in self.of(trial)])


def accuracy(split: str, cohort: str = ALL) -> Series:
    return Series("accuracy", {"split": split, "cohort": cohort})


def attack(nonmembers: str, cohort: str = ALL, name: str = "loss") -> Series:
    """An attack's AUC, against a protocol's test set or the members' own holdouts."""
    if nonmembers == HOLDOUT:
        return Series("mia_auc", {"attack": name, "cohort": cohort})
    return Series("protocol_auc", {"protocol": nonmembers, "cohort": cohort})


def was_made(name: str, trials: Sequence[Trial]) -> bool:
    """Whether every phase met this attack. Those that release 0.1 stored met only `loss`."""
    return all(
        any(each.labels.get("attack") == name for each in (*findings.readings, *findings.gaps))
        for trial in trials
        for findings in trial.steps
    )


def nonmembers_of(trials: Sequence[Trial]) -> tuple[str, ...]:
    held_out = all(trial.cell.setup.held_out for trial in trials)
    return (*PROTOCOLS, HOLDOUT) if held_out else PROTOCOLS


def grouped(trials: Sequence[Trial], label: str) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(trial.cell.labels[label], []).append(trial)
    return groups


def correlations(trials: Sequence[Trial]) -> Iterator[ResultRow]:
    """Of training accuracy with AUC over the phases, both on the same members."""
    for trial in trials:
        for cohort in SCOPES:
            for nonmembers in nonmembers_of([trial]):
                pair = accuracy("member", cohort).of(trial), attack(nonmembers, cohort).of(trial)
                r, reason = pearson(*pair)
                columns = {"cohort": cohort, "nonmembers": nonmembers, "r": r, "reason": reason}
                yield trial.columns | columns


def pearson(
    accuracies: Sequence[Reading | None], aucs: Sequence[Reading | None]
) -> tuple[float | None, str | None]:
    """The coefficient, or why there is none."""
    series = []
    for name, readings in (("training accuracy", accuracies), ("the AUC", aucs)):
        values = [reading.value for reading in readings if reading is not None]
        if len(values) < len(readings):
            return None, f"{name} was not measured in every phase"
        if min(values) == max(values):
            return None, f"{name} is constant"
        series.append(values)
    return correlation(*series), None


def shown_mean(found: Estimate | None) -> str:
    if found is None or found.high is None:
        return "not enough data"
    return f"{found.value:.3f} ± {found.high - found.value:.3f}"
