"""A user's records, dealt by unit into ten folds."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.columns.cells import as_piece
from ...streams.errors import InputError
from ...streams.holdout import Holdout
from ...streams.run.folder import role_key
from ...streams.seeds import derive_seed
from ...streams.transport.dead_letters import commonest_reasons
from ..api.adapters import adapter_for
from ..api.columns import check_ids, feature_names, first_layout
from ..api.forms import PLACE, take_apart
from ..api.incoming import usable_records
from ..api.models import Asking, ModelAdapter
from ..api.options import Options, parse_options
from ..probes.copies import WARNING_SHARE

FOLDS = 10
PAIRS = FOLDS // 2
FEWEST_UNITS = 100
"""With fewer, no share of members found at 1% FPR can be measured."""
_UNUSED = {"cohort": None, "time": None, "period": "month", "refit": False, "cutoff": None}
_UNUSED |= {"name": None, "probes": {}, "drift": {}, "retention": {}}
_APPLY = {
    "monitor": {"attacks", "attributes", "slices", "perturbations", "pool"},
    "holdout": {"unit"},
}


@dataclass(frozen=True, eq=False)
class Folds:
    """The records that can train, one a row."""

    options: Options
    adapter: ModelAdapter
    table: pa.Table
    labels: Array
    """A batch's `y`."""
    unit: Array
    rank: Array
    """The unit's place in a random order."""
    attributes: Mapping[str, Array]
    images: bool
    seed: int
    """Of the perturbed copies."""
    warnings: tuple[str, ...]

    @property
    def fold(self) -> Array:
        return self.rank % FOLDS

    def of_pair(self, pair: int) -> Array:
        return np.flatnonzero(self.fold // 2 == pair)

    def __len__(self) -> int:
        return len(self.labels)


def deal(records: Any, asking: Asking, **arguments: Any) -> Folds:
    """`arguments` are the other keywords that `audit_recipe` shares with `Monitor`."""
    options = _options(arguments)
    table, form = take_apart(records, options.label, options.wanted)
    features = feature_names(table.column_names, form.label, options)
    _check_units(len(table))
    check_ids(table, (options.id, options.group))
    done = usable_records(
        as_piece(table, "the records"), first_layout(table, form, options, asking.declared)
    )
    labelled = done.batch.labelled
    batch, key = done.batch[labelled], role_key(options.seed, secrets.token_bytes(32))
    roles = Holdout(key, options.holdout).roles(batch)
    units, rank = np.unique(roles.priority, return_inverse=True)
    _check_units(len(units))
    adapter = adapter_for(form, features, done.layout, asking)
    if adapter.task.class_logits and len(np.unique(batch.y)) < 2:
        raise InputError(f"the label {form.label!r} has one value, and a classifier needs two.")

    warnings = list(done.layout.warnings)
    unused = [bad.reason for bad in done.rejected] + ["it has no label"] * int((~labelled).sum())
    if unused:
        warnings.append(f"{len(unused):,} records were left out: {commonest_reasons(unused)}.")
    if (copied := _copied(batch.content(), rank).mean()) >= WARNING_SHARE:
        warnings.append(
            f"{copied:.0%} of the records have an exact copy under another unit, so the readings "
            "may be too low. If copies are the same person's record, pass "
            'holdout={"unit": "content"}, or --unit content.'
        )
    warnings += _row_numbers(table, features) if options.id is None else []
    if form.library == "pandas":
        frame = records if form.container == "table" else records[0]
        form = replace(form, index=frame.index)
        table = table.append_column(PLACE, pa.array(np.arange(len(table))))
    return Folds(
        options,
        replace(adapter, form=form),
        table.filter(done.kept).filter(labelled),
        batch.y,
        roles.unit,
        rank,
        batch.attributes,
        batch.x.ndim == 4,
        derive_seed(key, "perturbations"),
        tuple(warnings),
    )


def _options(arguments: Mapping[str, Any]) -> Options:
    sections = {name: arguments[name] or {} for name in ("holdout", "monitor", "alerts")}
    options = parse_options({**arguments, **sections, **_UNUSED})
    for name, keys in _APPLY.items():
        if unused := getattr(options, name).model_fields_set - keys:
            raise InputError(f"{name}.{min(unused)} has no effect on a recipe. Leave it out.")
    return options


def _check_units(count: int) -> None:
    if count < FEWEST_UNITS:
        raise InputError(
            f"the records have {count} units with a label, and the audit of a recipe needs at "
            f"least {FEWEST_UNITS}. A unit is a group, else an id, else a record and its copies."
        )


def _row_numbers(table: pa.Table, features: Sequence[str]) -> list[str]:
    return [
        f"The feature {name!r} is another whole number in every record. If it is an id, name it as "
        "one: as a feature it makes copies of a record look different, which hides leakage."
        for name in features
        if pa.types.is_integer(table[name].type) and len(table[name].unique()) == len(table)
    ]


def _copied(content: Array, unit: Array) -> Array:
    _, first, same = np.unique(content.astype("S32"), return_index=True, return_inverse=True)
    return (np.bincount(same, unit != unit[first][same]) > 0)[same]
