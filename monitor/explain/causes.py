"""Why records leak: they are mislabelled, rare or repeated, or the model overfits them all.

Each rule weighs signs. None can prove its cause, and each says in figures what it saw.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...attacks.share import Share, share_of
from ...streams.batch import Array
from ..alerts.screening import ALPHA
from .bins import LEAST_UNITS, Bins
from .contrast import Contrasts
from .isolation import ISOLATED, isolated, repeated
from .unseen import Unseen

CauseKind = Literal["mislabelled", "rare", "repeated", "overfitting"]
_SUREST = 0.15
"""The share of predictions in which an error is more likely the label's than the model's."""
_LEAST_NOISE = 0.04
_LEAST_KAPPA = 0.2
"""Cohen's kappa, under which predictions do hardly better than guessing."""
_RARE_CLASS = 0.25
"""Of an even share among the classes."""


@dataclass(frozen=True, eq=False)
class Sign:
    kind: CauseKind
    evidence: str
    figures: Mapping[str, float]
    rows: Array
    """The records to look at."""
    where: str | None = None


class Diagnosis:
    def __init__(self, contrasts: Contrasts, bins: Mapping[str, Bins], unseen: Unseen) -> None:
        self._contrasts, self._bins, self._unseen = contrasts, bins, unseen
        self._audited, self._label = contrasts.audited, contrasts.label
        self._wrong = unseen.predicted != self._label
        self._repeated = repeated(self._audited, contrasts.units)

    def signs(
        self, subgroups: Sequence[tuple[str, Array, Sequence[str]]], sliced: Sequence[Bins]
    ) -> list[Sign]:
        """The most particular first; none if nothing leaks.

        A subgroup is its description, its rows and its columns. If the other records keep the
        budget as a whole, their slices by the `sliced` columns are tested.
        """
        local = [replace(self._of_subgroup(r, c), where=words) for words, r, c in subgroups]
        kinds = list(self._of_kinds())
        rest = self._contrasts.everyone
        for rows in (*(rows for _, rows, _ in subgroups), *(sign.rows for sign in kinds)):
            rest = rest & ~rows
        slices = [(each, at) for each in sliced for at in range(len(each))]
        parts = [rest, *(rest & each.rows(at, at) for each, at in slices)]
        leaking = self._contrasts.leaking(parts)
        if 0 in leaking:
            particular = kinds + [sign for sign in local if sign.kind != "overfitting"]
            for sign, (_, rows, _) in zip(local, subgroups, strict=True):
                rest = rest | rows if sign.kind == "overfitting" else rest
            general = self._overfitting(rest, "The" if rest.all() else "On the other records, the")
            return [*particular, *filter(None, [self._noisy_labels(rest)]), general]
        for number in leaking[:1]:
            column, at = slices[number - 1]
            if (where := column.describe(at, at)) not in (sign.where for sign in local):
                kinds.append(replace(self._overfitting(parts[number]), where=where))
        return sorted(kinds + local, key=lambda sign: sign.kind == "overfitting")

    def _of_subgroup(self, rows: Array, columns: Sequence[str]) -> Sign:
        # It is bound to stand apart by the columns that describe it.
        alone = isolated(self._audited, self._bins, self._contrasts.units, besides=columns)
        unnamed = np.any([self._bins[name].rare() for name in columns], axis=0)
        marks: list[tuple[CauseKind, Array | None, str]] = [
            ("repeated", self._repeated, "have a copy"),
            ("rare", unnamed, "have a category that few others share"),
            ("rare", alone, f"are among the {ISOLATED:.0%} farthest from any others"),
        ]
        for kind, marked, what in marks:
            if marked is not None:
                share, rest = float(marked[rows].mean()), float(marked[~rows].mean())
                if share >= max(0.4, 3 * rest):
                    evidence = f"{share:.0%} of these records {what}, and {rest:.0%} of the rest."
                    return Sign(kind, evidence, {"share": share, "rest": rest}, rows & marked)
        return self._unpredictable(rows) or self._overfitting(rows)

    def _of_kinds(self) -> Iterator[Sign]:
        """Repeated records, rare classes and isolated records, if they leak more than the rest."""
        contrasts, sizes = self._contrasts, np.bincount(self._label)
        few = (sizes < _RARE_CLASS * sizes[sizes > 0].mean())[self._label]
        alone = isolated(self._audited, self._bins, contrasts.units)
        kinds: list[tuple[CauseKind, Array | None, str]] = [
            ("repeated", self._repeated, "have a copy"),
            ("rare", few, "are in rare classes"),
            ("rare", alone, "lie farthest from any others"),
        ]
        for kind, rows, what in kinds:
            if rows is None or not (leak := contrasts.leak(rows)):
                continue
            p_value = contrasts.p_excess(rows, ~rows, by_label=rows is not few)
            if p_value * len(kinds) <= ALPHA and contrasts.stands_out(rows):
                rest, share = contrasts.leak(~rows), float(rows.mean())
                assert rest is not None
                evidence = f"The {percent(share)} of the records that {what} have {leak}, "
                figures = {"share": share, "auc": leak.auc, "rest_auc": rest.auc}
                yield Sign(kind, f"{evidence}and the rest {rest.auc:.2f}.", figures, rows)

    def _noisy_labels(self, rows: Array) -> Sign | None:
        """With sound labels, errors die away as predictions get surer. Wrong labels stay."""
        sureness, known = self._unseen.sureness, rows & self._unseen.known
        if not known.any():
            return None
        surest = known & (sureness >= np.quantile(sureness[known], 1 - _SUREST, method="lower"))
        # A single tree is as sure of every record, which tells nothing.
        if surest.sum() > known.sum() / 2 or not (floor := self._errors(surest)):
            return None
        overall = float(self._wrong[known].mean())
        if floor.bounds()[0] < _LEAST_NOISE or floor.value < 0.3 * overall:
            return None
        evidence = (
            f"A model that has not seen them contradicts {overall:.0%} of the labels, and still "
            f"{floor.value:.0%} of those that it is surest of. The labels are wrong, or the "
            "features cannot predict them."
        )
        figures = {"error": overall, "error_when_surest": floor.value}
        return Sign("mislabelled", evidence, figures, known & self._wrong)

    def _overfitting(self, rows: Array, opening: str = "The") -> Sign:
        member, leak = self._contrasts.member, self._contrasts.leak(rows)
        assert leak is not None
        values, measure = self._audited.errors, "error"
        told = "model's error, from 0 to 1, is {:.2g} on the members and {:.2g} on the holdouts"
        if values is None:
            values = np.asarray(self._audited.logits).argmax(axis=1) == self._label
            measure = "accuracy"
            told = "model is right on {:.0%} of the members and {:.0%} of the holdouts"
        trained, held = (float(values[rows & side].mean()) for side in (member, ~member))
        told = told.format(trained, held)
        evidence = f"{opening} {told}, and its scores tell them apart with {leak}."
        figures = {f"member_{measure}": trained, f"holdout_{measure}": held, "auc": leak.auc}
        return Sign("overfitting", evidence, figures, rows & member)

    def _unpredictable(self, rows: Array) -> Sign | None:
        """Errors alone would also mark records that are only hard, so compare with guessing."""
        inside, outside = rows & self._unseen.known, ~rows & self._unseen.known
        own, rest = self._errors(inside), self._errors(outside)
        if not (own and rest) or own.bounds()[0] <= rest.value:
            return None
        guessing, usually = self._guessing(inside), self._guessing(outside)
        if not 1 - own.value / guessing < _LEAST_KAPPA <= 1 - rest.value / usually:
            return None
        evidence = (
            f"A model that has not seen them contradicts {own.value:.0%} of these labels, where "
            f"guessing would contradict {guessing:.0%}. For the rest it is {rest.value:.0%}, "
            f"against {usually:.0%}. The labels are wrong, or the features cannot predict them."
        )
        figures = {"error": own.value, "guessing": guessing}
        figures |= {"rest_error": rest.value, "rest_guessing": usually}
        return Sign("mislabelled", evidence, figures, inside & self._wrong)

    def _errors(self, rows: Array) -> Share | None:
        if self._contrasts.count(rows) < LEAST_UNITS:
            return None
        return share_of(self._wrong[rows], self._contrasts.units[rows])

    def _guessing(self, rows: Array) -> float:
        """The error of the same predictions, dealt to the records at random."""
        size = np.shape(self._audited.logits)[1]
        said, true = (
            np.bincount(each[rows], minlength=size) / rows.sum()
            for each in (self._unseen.predicted, self._label)
        )
        return max(1 - float(said @ true), 1e-9)


def percent(share: float) -> str:
    """
    >>> percent(0.042), percent(0.003)
    ('4%', '0.3%')
    """
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
