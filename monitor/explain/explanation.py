"""Explains the leak of one snapshot, from its audited records alone."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.errors import InputError, suggestion
from .audited import AuditedRecords
from .bins import LEAST_UNITS, Bins, bins_of, categories
from .causes import Diagnosis
from .contrast import Contrasts, Leak
from .isolation import feature_names
from .remedies import remedies
from .result import Cause, ColumnSlice, Explanation, Subgroup
from .subgroups import RANGES, Proposal, leaking_subgroups
from .unseen import unseen

__all__ = ["AuditedRecords", "Explanation", "explain"]

_SLICED_RANGES, _FEW_RANGES = 5, 20
"""A column of numbers is sliced into fifths, unless it has few values."""
_MOST_LABELS = 5
_MOST_IDS = 20
_FEW_UNITS = 1000


def explain(audited: AuditedRecords, *, by: Iterable[str] = (), ids: bool = False) -> Explanation:
    """Who leaks, probably why, and what to try. The same records give the same answer.

    `by` names columns to slice by. With `ids`, each finding lists its most exposed members.
    """
    names, by = audited.columns.column_names, [by] if isinstance(by, str) else list(by)
    for name in by:
        if name not in names and name != "label":
            hint = suggestion(str(name), [*names, "label"])
            raise InputError(f"the audited records have no column {name!r}. {hint}")
    contrasts = Contrasts(audited)
    if (whole := contrasts.leak(contrasts.everyone)) is None:
        return Explanation(
            f"Nothing can be explained: that needs {LEAST_UNITS} audited units with a score, "
            "members and holdouts among them. This does not mean that the model is safe."
        )
    units, outside = contrasts.units, unseen(audited)
    labels = categories("label", pa.array(list(audited.classes)).take(contrasts.label), units)
    bins = {name: bins_of(name, audited.columns[name], units, RANGES) for name in names}
    # The few common values of a column of names or free text may each be one person's.
    personal = {name for name, each in bins.items() if each.rare().mean() > 0.5}
    columns = [b for n, b in bins.items() if len(b) and b.codes.any() and n not in personal]

    def coarse(name: str) -> Bins:
        if name not in bins or _has_few_values(bins[name]):
            return bins.get(name, labels)
        return bins_of(name, audited.columns[name], units, _SLICED_RANGES)

    def exposed(rows: Array) -> tuple[str, ...]:
        return _most_exposed(contrasts, rows, whole.attack) if ids else ()

    found = leaking_subgroups(contrasts, columns, outside)
    subgroups = tuple(_subgroup(contrasts, columns, each, exposed(each.rows)) for each in found)
    # What the model does not see was stored to be sliced by, as the cohort is.
    declared = sorted(set(names).difference(feature_names(audited), personal))
    signs = Diagnosis(contrasts, {each.name: each for each in columns}, outside).signs(
        [(s.description, each.rows, s.columns) for s, each in zip(subgroups, found, strict=True)],
        [labels, *(coarse(name) for name in dict.fromkeys([*declared, *by]) if name in bins)],
    )
    asked = [coarse(name) for name in dict.fromkeys(by)]
    by_label = sorted(_slices(contrasts, labels), key=lambda e: -e.leak.auc if e.leak else 0)
    return Explanation(
        _summary(whole, audited.budget, subgroups, leaks=bool(signs)),
        whole,
        subgroups,
        tuple(Cause(s.kind, s.where, s.evidence, s.figures, exposed(s.rows)) for s in signs),
        remedies((sign.kind for sign in signs), audited.model),
        () if labels in asked else tuple(by_label[:_MOST_LABELS]),
        tuple(each for column in asked for each in _slices(contrasts, column)),
        tuple(_notes(contrasts, columns, asked)),
    )


def _subgroup(
    contrasts: Contrasts, columns: Sequence[Bins], found: Proposal, ids: tuple[str, ...]
) -> Subgroup:
    leak, rest = (contrasts.leak(side & found.confirming) for side in (found.rows, ~found.rows))
    assert leak and rest
    words = (columns[at].describe(first, last) for at, first, last in found.description)
    names = tuple(columns[each.column].name for each in found.description)
    return Subgroup(" and ".join(words), names, float(found.rows.mean()), leak, rest, ids)


def _has_few_values(column: Bins) -> bool:
    """True of categories, and of numbers that stand for them."""
    return len(column.only) <= _FEW_RANGES and column.only.count(None) <= _SLICED_RANGES


def _slices(contrasts: Contrasts, column: Bins) -> Iterator[ColumnSlice]:
    for at in range(len(column)):
        rows, words = column.rows(at, at), column.describe(at, at)
        yield ColumnSlice(column.name, words, float(rows.mean()), contrasts.leak(rows))


def _most_exposed(contrasts: Contrasts, rows: Array, attack: str) -> tuple[str, ...]:
    members = np.flatnonzero(rows & contrasts.member)
    order = np.argsort(-contrasts.scores[attack][members], kind="stable")
    return tuple(map(str, contrasts.audited.ids[members[order[:_MOST_IDS]]]))


def _summary(whole: Leak, budget: float, subgroups: Sequence[Subgroup], *, leaks: bool) -> str:
    overall = (
        f"On all the audited records the best attack, {whole.attack}, has {whole}, "
        f"against a budget of {budget:g}."
    )
    if not leaks:
        if whole.high is None or whole.high > budget:
            overall += " These units are too few to rule one out."
        return f"No leak found. {overall} This is no verdict: privdrift check gives that."
    if not subgroups:
        return f"The model leaks, and no subgroup was shown to leak more than the rest. {overall}"
    return f"The model leaks more where {subgroups[0].description} than elsewhere. {overall}"


def _notes(contrasts: Contrasts, columns: Sequence[Bins], asked: Sequence[Bins]) -> Iterator[str]:
    if not columns:
        yield "No column has values that enough units share, so no subgroup was looked for."
    elif (count := contrasts.count(contrasts.everyone)) < _FEW_UNITS:
        yield f"With {count:,} units, only a large subgroup could have been found."
    for column in asked:
        if not len(column):
            yield f"{column.name} has no slices: no value of it is shared by {LEAST_UNITS} units."
        elif (column.codes == len(column)).any():
            yield f"Values of {column.name} that fewer than {LEAST_UNITS} units share are left out."
    if contrasts.audited.reference_logits is None:
        yield "Without a reference model the attacks are weak, and labels are judged on holdouts."
