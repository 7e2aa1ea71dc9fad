"""The pinned audit that later ones are compared with."""

import base64
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ...attacks.delong import Auc, Difference, Influence, difference, weighted_mean
from ...streams.formats import Format
from ..leakage.labels import cohort_label
from ..leakage.membership import Leakage
from ..readings import ALL, OLDER, RECENT

FORMAT = Format()

BASELINE_UNITS = 100
"""Units a side that a baseline needs, and that a cohort needs to stand for others."""


@dataclass(frozen=True)
class Change:
    """A cohort's AUC against the baseline's."""

    difference: Difference
    against: str | None
    """The baseline's cohort, or None for a mean of several."""


@dataclass(frozen=True)
class Baseline:
    snapshot: str
    attack: str
    """The run's fixed attack. Only its AUCs keep their units, to stay small."""
    aucs: Mapping[str, Mapping[str, Auc]]
    """By attack, then by cohort label."""

    @property
    def cohorts(self) -> list[str]:
        return [label for label in self.aucs[self.attack] if label not in (ALL, RECENT)]

    def worst(self, attack: str) -> str:
        """The cohort that new ones are held to. A small one could be the worst by luck alone."""
        aucs = self.aucs[attack]
        large = [label for label, auc in aucs.items() if label != ALL and _large(auc)]
        if set(large) <= {RECENT}:
            large.insert(0, ALL)
        return max(large, key=lambda label: aucs[label].value)

    def compare(
        self, attack: str, leakage: Leakage, merged: Mapping[str, Sequence[str]] | None = None
    ) -> dict[str, Change]:
        """Each cohort against itself if the baseline had it, else against the worst.

        One that others have been `merged` into goes against the worst of what its parts would.
        """
        if attack not in self.aucs:
            return {}
        then, worst = self.aucs[attack], self.worst(attack)
        against = {label: label if label in then else worst for label in leakage.aucs}
        # The older cohorts take in new ones, each of which was held to the worst.
        for name, parts in {OLDER: [worst], **(merged or {})}.items():
            if (label := cohort_label(name)) in against:
                known = (part if part in then else worst for part in map(cohort_label, parts))
                against[label] = max([against[label], *known], key=lambda part: then[part].value)
        if RECENT in against and not _same_window(leakage.aucs[RECENT], then.get(RECENT)):
            against[RECENT] = worst
        changes = {}
        for label, auc in leakage.aucs.items():
            original = leakage.aliases.get(label, label)
            weights = defaultdict(float)
            if original == ALL and leakage.weights and worst != ALL:
                # Mix the baseline as the cohorts are mixed now, or a new mix would read as a rise.
                for cohort, weight in leakage.weights.items():
                    weights[against[cohort]] += weight
            else:
                weights[against[original]] = 1
            before = weighted_mean([then[name] for name in weights], list(weights.values()))
            name = next(iter(weights)) if len(weights) == 1 else None
            changes[label] = Change(difference(auc, before), name)
        return changes

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Baseline":
        stored = FORMAT.read(stored, "the baseline")
        aucs = {
            attack: {label: _decode(auc) for label, auc in cohorts}
            for attack, cohorts in stored["aucs"].items()
        }
        for label, original in stored["aliases"].items():
            aucs[stored["attack"]][label] = aucs[stored["attack"]][original]
        return Baseline(stored["snapshot"], stored["attack"], aucs)


def candidate(
    snapshot: str, primary: str, leakages: Mapping[str, Leakage]
) -> dict[str, Any] | None:
    """An audit in the form that `Baseline.from_json` reads; None if it is too small."""
    usable = {
        attack: leakage
        for attack, leakage in leakages.items()
        if ALL in leakage.aucs and _large(leakage.aucs[ALL])
    }
    if primary not in usable:
        return None
    own = usable[primary]
    aliases = {label: same for label, same in own.aliases.items() if label in own.aucs}
    aliases = {label: same for label, same in aliases.items() if own.aucs[same].bounded}
    aucs = {
        attack: [
            [label, _encode(auc, with_units=attack == primary and label not in aliases)]
            for label, auc in leakage.aucs.items()
            if auc.bounded
        ]
        for attack, leakage in usable.items()
    }
    fields = {
        "snapshot": snapshot,
        "attack": primary,
        "aucs": aucs,
        "aliases": aliases,
    }
    return FORMAT.write(fields)


def _large(auc: Auc) -> bool:
    return min(auc.members, auc.nonmembers) >= BASELINE_UNITS


def _same_window(now: Auc, then: Auc | None) -> bool:
    if then is None or now.influence is None or then.influence is None:
        return False
    return 2 * len(now.influence.shared(then.influence)[0]) > len(now.influence.units)


def _encode(auc: Auc, *, with_units: bool) -> dict[str, Any]:
    stored = {f.name: getattr(auc, f.name) for f in fields(auc) if f.name != "influence"}
    if with_units and auc.influence is not None:
        packed = auc.influence.units.astype("<u4"), auc.influence.terms.astype("<f4")
        stored["influence"] = [base64.b64encode(array.tobytes()).decode() for array in packed]
    return stored


def _decode(stored: Mapping[str, Any]) -> Auc:
    values = dict(stored)
    if "influence" in values:
        units, terms = map(base64.b64decode, values["influence"])
        values["influence"] = Influence(
            np.frombuffer(units, "<u4").astype(np.int64), np.frombuffer(terms, "<f4").astype(float)
        )
    return Auc(**values)
