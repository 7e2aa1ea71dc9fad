"""The readings that a stored audit's verdict went by: those of the worst attack on each label."""

from collections.abc import Collection, Iterable

import numpy as np

from ..attack_choice import EVERY_DEFAULT
from ..leakage.labels import RELEASES, slice_label
from ..leakage.sample import Slice
from ..readings import Findings, Reading

SLICE_AUCS = (
    "mia_class_auc",
    "mia_domain_auc",
    "mia_attribute_auc",
    "mia_client_auc",
    "mia_unit_auc",
    "mia_release_auc",
)


def deciding(readings: Iterable[Reading], primary: str) -> list[str]:
    """The attacks on cohorts that were held to the budgets, unlike those that the user added."""
    made, sliced = {primary: None}, set()
    for reading in readings:
        if reading.metric == "mia_auc":
            made[reading.labels["attack"]] = None
        elif reading.metric in SLICE_AUCS and reading.metric != "mia_release_auc":
            sliced.add(reading.labels["attack"])
    # A run of release 0.1 has no `learned`, and there only the fixed attack decides.
    # Only attacks that decide get slices, and in a reaudit those that were named decide too.
    chosen = sliced.union(EVERY_DEFAULT) if "learned" in made else sliced & set(EVERY_DEFAULT)
    return [attack for attack in made if attack == primary or attack in chosen]


def worst(readings: Iterable[Reading], attacks: Collection[str]) -> dict[str, Reading]:
    """By the `cohort` label that an alert on it has, the highest under any of `attacks`."""
    found: dict[str, Reading] = {}
    for reading in readings:
        label = label_of(reading)
        if label == RELEASES or reading.labels["attack"] in attacks:
            found[label] = max(found.get(label, reading), reading, key=height)
    return found


def worst_slices(findings: Findings, attacks: Collection[str]) -> dict[str, Reading]:
    return worst((each for each in findings.readings if each.metric in SLICE_AUCS), attacks)


def label_of(reading: Reading) -> str:
    if reading.metric.startswith("mia_release_"):
        return RELEASES
    if reading.metric not in SLICE_AUCS:
        return reading.labels["cohort"]
    names = ("class", "domain", "client", "attribute", "value")
    labels = {name: reading.labels[name] for name in names if name in reading.labels}
    return slice_label(Slice(reading.metric, labels, np.empty(0, int)))


def height(reading: Reading) -> tuple[bool, float]:
    """An AUC from too few records for an interval ranks last, so that it cannot win by luck."""
    return reading.low is not None, reading.value
