"""Which columns of a file of scores play which part."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches

from ...streams.tables.names import fold, tidy
from ...streams.tables.piece import Piece
from ...streams.tables.source import quoted
from ...streams.tasks import DEFAULT, TASKS, causal_lm

ROLES = ("member", "loss", "score", "label", "ref_loss", "id", "cohort", "snapshot")
SIGNALS = (*causal_lm.SIGNALS, "rank_error")
_OWN_ROLES = {"amount": ("prediction", "ref_prediction", "rank_error"), "text": causal_lm.SIGNALS}
"""Of the tasks with such a target."""
OUTPUT_KINDS = ("logit", "prob")
MAX_CLASSES = 25_000


@dataclass(frozen=True)
class ColumnNames:
    """What the user calls things, where that is not the usual name."""

    roles: dict[str, str] = field(default_factory=dict)
    prefixes: dict[str, str] = field(default_factory=dict)
    """For "logit" or "prob", what comes before the class in a column's name."""
    task: str = DEFAULT

    @property
    def known(self) -> tuple[str, ...]:
        return *ROLES, *_OWN_ROLES.get(TASKS[self.task].target, ())

    def expected(self) -> list[str]:
        return [*self.known, *self.roles.values()]

    def is_unused(self, column: str) -> bool:
        """Whether it can be neither a role nor a class's output."""
        starts = tuple(map(fold, (*OUTPUT_KINDS, *self.prefixes.values())))
        return fold(column) not in map(fold, self.expected()) and not fold(column).startswith(
            starts
        )


@dataclass(frozen=True)
class Outputs:
    kind: str
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    """One for each class, or a single column of lists."""


@dataclass(frozen=True)
class ScoreColumns:
    roles: dict[str, str]
    outputs: Outputs | None
    notes: tuple[str, ...] = field(compare=False)


def find_layout(piece: Piece, names: ColumnNames) -> ScoreColumns:
    roles, notes = _roles(piece, names), []
    target = TASKS[names.task].target
    outputs = _outputs(piece, names, set(roles.values())) if target in ("class", "labels") else None
    if "member" not in roles:
        raise piece.source.fault(
            f"there is no column 'member'. {_offer(piece, 'member')} Name the column that says who "
            "was trained on with --member."
        )
    if "prediction" in roles:
        if "label" not in roles:
            raise piece.source.fault("predictions need a column 'label'. Name it with --label.")
        others = {role: roles[role] for role in roles if role not in ("loss", "ref_loss")}
        return ScoreColumns(others, None, ())
    roles.pop("ref_prediction", None)
    if outputs and "label" not in roles:
        if names.prefixes or not roles.keys() & {"loss", "score"}:
            raise piece.source.fault(
                "class outputs need a column 'label' with the true class. Name it with --label."
            )
        outputs = None
        notes.append("The class outputs are not used, because there is no column 'label'.")
    if not outputs and not roles.keys() & {"loss", "score"}:
        raise piece.source.fault(
            "there is no column 'loss' or 'score', nor 'label' with 'prob_*' or 'logit_*'. "
            f"{_offer(piece, 'loss')} Name one with --loss, --score, --prob-prefix or "
            "--logit-prefix. For 'label' with 'prediction', give --task regression."
        )
    if "ref_loss" in roles and "loss" not in roles and not outputs:
        notes.append(
            f"Column {quoted(roles.pop('ref_loss'))} is not used: a reference's loss calibrates a "
            "loss or class outputs, not a score."
        )
    return ScoreColumns(roles, outputs, tuple(notes))


def _roles(piece: Piece, names: ColumnNames) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role, wanted in names.roles.items():
        if role not in names.known:
            raise piece.source.fault(f"--{role.replace('_', '-')} needs --task regression.")
        if (found := piece.find(wanted)) is None:
            raise piece.source.fault(
                f"there is no column {quoted(wanted)} for --{role.replace('_', '-')}. "
                f"{_offer(piece, wanted)}"
            )
        if found in roles.values() and role not in ("cohort", "snapshot"):
            raise piece.source.fault(f"two flags name column {quoted(found)}. Remove one.")
        roles[role] = found
    settled = set(roles)
    if settled & {"loss", "score"}:
        settled |= {"loss", "score"}
    elif names.prefixes:
        settled.add("score")
    for role in names.known:
        found = None if role in settled else piece.find(role)
        if found is not None and found not in roles.values():
            roles[role] = found
    if "score" not in settled and roles.keys() >= {"loss", "score"}:
        raise piece.source.fault(
            f"there is both a column {quoted(roles['loss'])} and a column "
            f"{quoted(roles['score'])}. Choose with --loss or --score, or give both flags."
        )
    return roles


def _outputs(piece: Piece, names: ColumnNames, taken: set[str]) -> Outputs | None:
    """Logits are preferred to probabilities, which may have been rounded."""
    free = [name for name in piece.columns if name not in taken]
    for kind in names.prefixes or OUTPUT_KINDS:
        prefix = names.prefixes.get(kind)
        start = re.escape(tidy(prefix)) + r"\s*" if prefix else rf"{kind}s?[\s_]\s*"
        whole = {fold(prefix)} if prefix else {kind, f"{kind}s"}
        named = {n: m[1] for n in free if (m := re.fullmatch(f"(?is){start}(.+)", n))}
        lists = [name for name in free if fold(name) in whole and piece.holds_arrays(name)]
        if len(lists) + bool(named) > 1:
            raise piece.source.fault(f"there are two sets of {kind} columns. Remove one.")
        if lists:
            shape = piece.arrays(lists[0]).shape
            if len(shape) != 2:
                raise piece.source.fault("expected one number for each class.", column=lists[0])
            return _checked(piece, Outputs(kind, tuple(map(str, range(shape[1]))), (lists[0],)))
        if named:
            # One order whatever the file's, since it decides rounding and tied predictions.
            columns = sorted(named, key=lambda n: (len(fold(named[n])), fold(named[n]), n))
            return _checked(piece, Outputs(kind, tuple(named[n] for n in columns), tuple(columns)))
        if prefix:
            raise piece.source.fault(
                f"no column starts with {quoted(prefix)}. {_offer(piece, prefix)}"
            )
    return None


def _checked(piece: Piece, outputs: Outputs) -> Outputs:
    count = len(outputs.classes)
    if count < 2:
        raise piece.source.fault(
            "this is the only class with outputs. Give one for every class, even if there are "
            "just two.",
            column=outputs.columns[0],
        )
    if count > MAX_CLASSES:
        raise piece.source.fault(
            f"{count:,} classes are more than the limit of {MAX_CLASSES:,}. Give each record's "
            "loss instead."
        )
    if len(set(outputs.classes)) < count:
        raise piece.source.fault(f"a class has two {outputs.kind} columns. Remove one.")
    return outputs


def _offer(piece: Piece, wanted: str) -> str:
    names = list(piece.columns)
    if nearest := get_close_matches(wanted, names, n=1, cutoff=0.7):
        return f"Did you mean {quoted(nearest[0])}?"
    more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return f"The columns are {', '.join(map(quoted, names[:12]))}{more}."
