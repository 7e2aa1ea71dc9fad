"""All that one audit's verdict rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...attacks.delong import Auc
from ..leakage.labels import slice_label
from ..leakage.membership import Leakage, mean_auc
from ..leakage.sample import Sample
from .checks import EXPOSURE_FPR
from .merging import Group
from .screening import plain_leaks
from .settings import AlertSettings


@dataclass(frozen=True)
class Grounds:
    settings: AlertSettings
    sample: Sample
    primary: str
    deciding: Mapping[str, Leakage]
    """By attack, the cohorts and slices of those whose worst decides. One that failed has none."""
    others: Mapping[str, Leakage]
    """The cohorts of the attacks that the user added."""
    releases: Mapping[str, Leakage] | None
    """The attacks on two releases, or None if that attacker does not count."""
    groups: Sequence[Group]

    @cached_property
    def tested(self) -> dict[str, Leakage]:
        return {**self.deciding, **(self.releases or {})}

    @cached_property
    def leaks(self) -> list[tuple[str, str]]:
        return plain_leaks(self.tested, self.settings.budget)

    @cached_property
    def bounded(self) -> dict[tuple[str, Group], Auc]:
        """Each attack's AUC on each group that has enough units for bounds."""
        parts = {
            (attack, group): [leakage.aucs[label] for label in group if label in leakage.aucs]
            for attack, leakage in self.deciding.items()
            for group in self.groups
        }
        means = {key: mean_auc(aucs) for key, aucs in parts.items() if aucs}
        return {key: auc for key, auc in means.items() if auc.bounded}

    @property
    def merged(self) -> list[str]:
        return [label for group in self.groups if len(group) > 1 for label in group]

    def unbounded(self) -> list[str]:
        """The labels on which some attack's AUC might be over the budget, smallest last."""
        unsure = {
            label: auc.members
            for leakage in self.tested.values()
            for label, auc in leakage.aucs.items()
            if label not in leakage.aliases
            and (label,) not in self.groups
            and not (auc.bounded and auc.bounds()[1] < self.settings.budget)
        }
        known = self.deciding[self.primary].aucs
        unsure |= {label: 0 for label in map(slice_label, self.sample.slices) if label not in known}
        return sorted(unsure, key=lambda label: -unsure[label])

    def worst_attack(self, label: str, *, exposure: bool) -> str:
        def value(attack: str) -> float:
            leakage = self.tested[attack]
            if exposure:
                return (label in leakage.rocs and leakage.rocs[label].rate(EXPOSURE_FPR)) or 0
            return leakage.aucs[label].value if label in leakage.aucs else 0

        return max(self.tested, key=lambda a: (value(a), a == self.primary), default=self.primary)
