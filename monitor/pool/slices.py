"""The pool as the comparisons of one audit: cohorts, the last window, and slices."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...streams.batch import Array
from ..leakage.sample import Sample, Slice
from ..settings import MonitorSettings
from .pool import ACTIVE_COHORTS, Pool


def sample_of(
    pool: Pool, classes: Sequence[str], settings: MonitorSettings, clients: Array | None = None
) -> tuple[Sample, list[str]]:
    """The sample, and a warning for each part of it that was cut short or is missing.

    `clients` is the holder of each row of the pool, in a federation.
    """
    assert pool.rows is not None
    records = pool.rows.records
    core = np.concatenate(list(pool.core.values()))
    names = np.array(classes, dtype=object)[records.y]
    kinds = [("mia_class_auc", {}, "class", names, np.union1d(core, pool.reserve))]
    if records.domain is not None:
        kinds.append(("mia_domain_auc", {}, "domain", records.domain, core))
    if clients is not None:
        kinds.append(("mia_client_auc", {}, "client", clients, core))
    warnings = []
    for name in settings.attributes:
        if (values := records.attributes.get(name)) is None:
            warnings.append(f"The records have no attribute {name!r}, so it has no slices.")
        else:
            kinds.append(("mia_attribute_auc", {"attribute": name}, "value", values, core))

    slices = []
    for metric, labels, label, values, rows in kinds if settings.slices else ():
        groups = commonest(values, rows)
        if len(groups) > settings.slices:
            warnings.append(
                f"Only the {settings.slices} commonest of {len(groups)} values of "
                f"{labels.get('attribute', label)} have a slice; monitor.slices sets that limit."
            )
        slices += [
            Slice(metric, labels | {label: str(value)}, rows)
            for value, rows in sorted(groups[: settings.slices], key=lambda group: group[0])
        ]
    if missed := len(pool.arrived.difference(pool.cohorts)):
        warnings.append(
            f"The newest records of {missed:,} cohort(s) were trained on but are in no cohort's "
            f"audit, since only the last {ACTIVE_COHORTS} cohorts are kept. Audit more often, or "
            "use fewer and larger cohorts."
        )
    sample = Sample(pool.rows.member, pool.rows.unit, pool.core, pool.recent, tuple(slices), missed)
    return sample, warnings


def commonest(values: Array, rows: Array) -> list[tuple[Any, Array]]:
    """Each value's rows, commonest first."""
    found: dict[Any, list[int]] = {}
    for row, value in zip(rows.tolist(), values[rows].tolist(), strict=True):
        found.setdefault(value, []).append(row)
    sizes = Counter({value: len(rows) for value, rows in found.items()})
    return [(value, np.array(found[value])) for value, _ in sizes.most_common()]
