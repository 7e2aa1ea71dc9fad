"""The pool as the comparisons of one audit: cohorts, the last window, and slices."""

from dataclasses import replace

import numpy as np

from ...streams.batch import Array
from ...streams.tasks import Task
from ..leakage.sample import Sample, Slice, slices_of
from ..readings import OLDER
from ..settings import MonitorSettings
from .pool import ACTIVE_COHORTS, FEWEST_MERGED, Pool, commonest

_CROWDED = (
    "Some units have more records in a cohort than are audited, and an attacker could use them "
    "all. Raise monitor.unit_records, in a new run."
)


def target_groups(task: Task, y: Array, rows: Array) -> list[tuple[str, Array]]:
    """These rows by the slices of their target, commonest first."""
    places, names = task.slices(y[rows])
    return [(name, rows[places[own]]) for name, own in commonest(names, np.arange(len(names)))]


def sample_of(
    pool: Pool,
    task: Task,
    settings: MonitorSettings,
    clients: Array | None = None,
    *,
    sliced: bool = True,
) -> tuple[Sample, list[str]]:
    """The sample, and a warning for each part of it that was cut short or is missing.

    `clients` is the holder of each row of the pool, in a federation. A thinned pool is not
    `sliced`, since its slices would be mostly of the newest cohort.
    """
    assert pool.rows is not None
    core = np.concatenate(list(pool.core.values()))
    slices, warnings = _slices(pool, core, task, settings, clients) if sliced else ([], [])
    sizes = {
        name: np.unique(pool.rows.priority[rows], return_counts=True)[1]
        for name, rows in pool.core.items()
    }
    if sliced and sum(map(len, sizes.values())) > len(np.unique(pool.rows.priority[core])):
        slices.append(Slice("mia_unit_auc", {}, core))
    if missed := len(pool.arrived.difference(pool.cohorts)):
        warnings.append(
            f"The newest records of {missed:,} cohort(s) were trained on but had no audit of their "
            f"own, since only the last {ACTIVE_COHORTS} cohorts are kept apart. Audit more often, "
            "or use fewer and larger cohorts."
        )
    # `OLDER` gathers a unit's records without end, so no limit could ever suit it.
    crowded = any(n != OLDER and s.max(initial=0) > pool.unit_records for n, s in sizes.items())
    sample = Sample(pool.rows.member, pool.rows.unit, pool.core, pool.recent, tuple(slices), missed)
    return replace(sample, doubts=(_CROWDED,) * crowded, most_units=pool.size), warnings


def _slices(
    pool: Pool, core: Array, task: Task, settings: MonitorSettings, clients: Array | None
) -> tuple[list[Slice], list[str]]:
    assert pool.rows is not None
    records = pool.rows.records
    reserves = {kind: np.union1d(core, rows) for kind, rows in pool.reserves.items()}
    kinds = [("mia_class_auc", {}, "class", target_groups(task, records.y, reserves["class",]))]
    if records.domain is not None:
        groups = commonest(records.domain, reserves["domain",])
        kinds.append(("mia_domain_auc", {}, "domain", groups))
    if clients is not None:
        kinds.append(("mia_client_auc", {}, "client", commonest(clients, core)))
    warnings = []
    for name in settings.attributes:
        if (values := records.attributes.get(name)) is None:
            warnings.append(f"The records have no attribute {name!r}, so it has no slices.")
        else:
            groups = commonest(values, reserves.get(("attribute", name), core))
            kinds.append(("mia_attribute_auc", {"attribute": name}, "value", groups))

    slices = []
    for metric, labels, label, groups in kinds:
        if len(groups) > settings.slices > 0:
            warnings.append(
                f"Only the {settings.slices} commonest of {len(groups)} values of "
                f"{labels.get('attribute', label)} have readings and alerts; monitor.slices sets "
                "that limit. The verdict counts the others too."
            )
        slices += slices_of(metric, labels, label, groups, settings.slices)
    if records.cohort is not None and ("cohort",) in reserves:
        groups = commonest(records.cohort, np.intersect1d(reserves["cohort",], pool.merged))
        large = [group for group in groups if len(group[1]) >= FEWEST_MERGED]
        slices += slices_of("mia_auc", {}, "cohort", large, shown=0)
    return slices, warnings
