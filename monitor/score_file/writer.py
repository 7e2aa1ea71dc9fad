"""Exports that name records: everyone's outputs for `privdrift audit`, and the most exposed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...streams.batch import Array
from ...streams.tables.writer import write_table


def write_outputs(
    path: str | Path,
    *,
    ids: Array,
    member: Array,
    cohort: Array | None,
    labels: Array,
    outputs: Mapping[str, Array],
    ref_loss: Array | None = None,
    snapshot: str,
    records: Array | None = None,
    owners: Array | None = None,
) -> None:
    """Write one row a record, as .parquet, .csv or .csv.gz. `outputs` are further columns.

    An audit counts rows that share an id once, so pass units as `ids` to repeat the monitor's.
    `records` names each row as `write_exposed` does, so that the two files join.
    `owners` are the names that erasure goes by, and are written only if they are not the `ids`.
    `ref_loss` is left out unless every record has one.
    """
    columns = {"id": _text(ids), "member": np.asarray(member, np.int8)}
    if cohort is not None:
        columns["cohort"] = _text(cohort)
    columns["snapshot"] = np.full(len(ids), str(snapshot), dtype=object)
    columns["label"] = _text(labels)
    if ref_loss is not None and not np.isnan(ref_loss).any():
        columns["ref_loss"] = ref_loss
    columns |= outputs
    if records is not None:
        columns["record"] = _text(records)
    if owners is not None and ((named := _text(owners)) != columns["id"]).any():
        columns["owner"] = named
    write_table(path, columns)


def write_exposed(
    path: str | Path, *, ids: Array, cohort: Array | None, scores: Array, count: int
) -> None:
    """Write the `count` highest-scoring of these members, highest first. NaN is no score."""
    known = np.flatnonzero(~np.isnan(scores))
    names = _text(ids)
    rows = known[np.lexsort((names[known], -scores[known]))][: max(count, 0)]
    columns = {"rank": np.arange(1, len(rows) + 1), "id": names[rows]}
    if cohort is not None:
        columns["cohort"] = _text(cohort)[rows]
    write_table(path, columns | {"score": scores[rows]})


def _text(values: Array | Sequence[str]) -> Array:
    return np.array([str(value) for value in values], dtype=object)
