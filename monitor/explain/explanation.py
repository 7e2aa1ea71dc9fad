"""Explains the leak of one snapshot, from its audited records alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...attacks.rank_test import holm
from ...streams.batch import Array
from ...streams.errors import InputError, suggestion
from ..alerts.checks import EXPOSURE_FPR
from ..alerts.screening import ALPHA
from .audited import AuditedRecords
from .bins import LEAST_UNITS, Bins, bins_of, categories
from .causes import Diagnosis, Sign, percent
from .contrast import Contrasts, Leak
from .remedies import remedies
from .result import Cause, ColumnSlice, Explanation, Subgroup
from .subgroups import RANGES, Proposal, leaking_subgroups
from .unseen import unseen

__all__ = ["AuditedRecords", "Explanation", "explain"]

_SLICED_RANGES = 5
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
    every = (bins_of(name, audited.columns[name], units, RANGES) for name in names)
    bins = {each.name: each for each in every if len(each) > 1 or each.codes.any()}
    columns = [each for each in bins.values() if len(each)]
    asked = [
        bins_of(name, audited.columns[name], units, _SLICED_RANGES) if name in names else labels
        for name in dict.fromkeys(by)
    ]

    def exposed(rows: Array) -> tuple[str, ...]:
        return _most_exposed(contrasts, rows, whole.attack) if ids else ()

    def cause(sign: Sign, where: str | None = None) -> Cause:
        return Cause(sign.kind, where, sign.evidence, sign.figures, exposed(sign.rows))

    diagnosis, found = Diagnosis(contrasts, bins, outside), []
    for each in leaking_subgroups(contrasts, columns, outside):
        found.append((replace(_subgroup(contrasts, columns, each), ids=exposed(each.rows)), each))
    subgroups = tuple(subgroup for subgroup, _ in found)
    local = [(diagnosis.of_subgroup(e.rows, list(s.columns)), s, e.rows) for s, e in found]
    kinds = list(diagnosis.of_kinds())
    explained = [rows for sign, _, rows in local if sign.kind != "overfitting"]
    rest = ~np.any([~contrasts.everyone, *explained, *(sign.rows for sign in kinds)], axis=0)
    general = _general(contrasts, diagnosis, rest, [labels, *asked])
    local = [each for each in local if each[0].kind != "overfitting" or not general]
    causes = [cause(sign, subgroup.description) for sign, subgroup, _ in local]
    causes += map(cause, [*kinds, *general])
    by_label = sorted(_slices(contrasts, labels), key=lambda e: -e.leak.auc if e.leak else 0)
    return Explanation(
        _summary(whole, audited.budget, subgroups, leaks=bool(causes)),
        whole,
        subgroups,
        tuple(causes),
        remedies((each.kind for each in causes), audited.model),
        () if labels in asked else tuple(by_label[:_MOST_LABELS]),
        tuple(each for column in asked for each in _slices(contrasts, column)),
        tuple(_notes(contrasts, columns, asked)),
    )


def _subgroup(contrasts: Contrasts, columns: Sequence[Bins], found: Proposal) -> Subgroup:
    leak, rest = (contrasts.leak(side & found.confirming) for side in (found.rows, ~found.rows))
    assert leak and rest
    words = (columns[at].describe(first, last) for at, first, last in found.description)
    names = tuple(columns[each.column].name for each in found.description)
    return Subgroup(" and ".join(words), names, float(found.rows.mean()), leak, rest)


def _general(
    contrasts: Contrasts, diagnosis: Diagnosis, rows: Array, sliced: Sequence[Bins]
) -> list[Sign]:
    """The causes of a leak in these rows as a whole, or in any slice of them that is shown."""
    parts = [rows, *(rows & each.rows(at, at) for each in sliced for at in range(len(each)))]
    p_values = {at: contrasts.p_leak(part) for at, part in enumerate(parts)}
    leaking = p_values[0] <= ALPHA or holm(p_values, len(parts), ALPHA)
    if not (leaking or _exposes(contrasts, rows)):
        return []
    return [*filter(None, [diagnosis.noisy_labels(rows)]), diagnosis.overfitting(rows)]


def _exposes(contrasts: Contrasts, rows: Array) -> bool:
    rocs = (roc for attack in contrasts.scores if (roc := contrasts.roc(attack, rows)))
    rates = (rate for roc in rocs if (rate := roc.tpr(EXPOSURE_FPR)))
    return any((rate.low or 0) > contrasts.audited.exposure for rate in rates)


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
        f"On all {whole.members + whole.holdouts:,} units the best attack, {whole.attack}, has "
        f"{whole}, against a budget of {budget:g}."
    )
    if not leaks:
        return f"No leak found. {overall} This is no verdict: privdrift check gives that."
    if not subgroups:
        return f"The model leaks, and no subgroup was shown to leak more than the rest. {overall}"
    worst = subgroups[0]
    where = f"{worst.description} ({percent(worst.share)} of the records)"
    return f"The model leaks most where {where}. {overall}"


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
