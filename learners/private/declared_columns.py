"""What the config states about the data, so that a model need not learn it from private records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ...streams.batch import Array
from ...streams.categories import category_codes
from ...streams.columns.cells import canonical_names
from ...streams.dataset import Schema
from ...streams.errors import InputError, suggestion
from ...streams.tables.names import fold
from ...streams.tables.source import quoted
from .settings import DpSettings

if TYPE_CHECKING:
    from ..networks.network import Network

T = TypeVar("T")
_OTHERS = "*"
_SHOWN = 5


@dataclass(frozen=True)
class Columns:
    """A table's columns of each kind, in the schema's order."""

    bounds: Array
    """A row of low and high for each numeric column."""
    codes: list[Array]
    """The stated categories of each categorical column."""


def declare(settings: DpSettings, network: "Network") -> None:
    """Hold the data to the config, and keep the network's encoder from ever being fitted."""
    _check_classes(settings, network.schema)
    if network.encoder is None:  # nothing is encoded, so any stated column is refused
        columns_of(settings, replace(network.schema, features=(), categorical=()))
    else:
        columns = columns_of(settings, network.schema)
        network.encoder.fix(columns.bounds, columns.codes)


def _check_classes(settings: DpSettings, schema: Schema) -> None:
    if not settings.classes:
        return
    # A folder's name is a class as it stands, and a cell as it is read.
    stated, found = set(canonical_names(settings.classes)), set(canonical_names(schema.classes))
    if unstated := found - stated:
        raise InputError(
            f"the data has the labels {_some(unstated)}, which dp.classes does not list. The "
            "model's outputs would give that away. List them, or remove those records."
        )
    if absent := stated - found:
        raise InputError(
            f"dp.classes lists {_some(absent)}, which no record has. The model's outputs would "
            "give that away. Take them off the list."
        )


def columns_of(settings: DpSettings, schema: Schema) -> Columns:
    """Every column must be stated, and nothing else, since the data also decides which are used."""
    categorical = [schema.features[at] for at in schema.categorical]
    numeric = [name for at, name in enumerate(schema.features) if at not in schema.categorical]
    bounds = _stated(settings.bounds, numeric, "bounds", "numeric", "{age = [0, 100]}")
    values = _stated(
        settings.categories, categorical, "categories", "categorical", '{town = ["Ayr", "Ely"]}'
    )
    codes = [category_codes(dict.fromkeys(canonical_names(each))) for each in values]
    return Columns(np.array(bounds, np.float64).reshape(-1, 2), codes)


def _stated(
    table: Mapping[str, T], columns: Sequence[str], key: str, kind: str, example: str
) -> list[T]:
    folded = {fold(name): name for name in table}

    def entry(column: str) -> str | None:
        # `scores` stands for the elements `scores[0]`, `scores[1]`, … of a list.
        names = (column, column.rpartition("[")[0], _OTHERS)
        found = (name if name in table else folded.get(fold(name)) for name in names)
        return next(filter(None, found), None)

    entries = [entry(column) for column in columns]
    if unused := sorted(table.keys() - set(entries)):
        offer = suggestion(unused[0], columns)[:500] if columns else "Leave it out."
        raise InputError(
            f"dp.{key} names {quoted(unused[0])}, but the model gets no such {kind} column. If it "
            f"is read otherwise, list it in data.{kind}. {offer}"
        )
    if missing := [column for column, name in zip(columns, entries, strict=True) if not name]:
        raise InputError(
            f"under DP the {kind} columns {_some(missing)} cannot be fitted to the records, which "
            f"would void the guarantee. State them from public knowledge, as dp.{key} = {example}."
        )
    return [table[name] for name in entries if name]


def _some(names: Iterable[str]) -> str:
    names = sorted(names)
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(map(quoted, names[:_SHOWN])) + more
