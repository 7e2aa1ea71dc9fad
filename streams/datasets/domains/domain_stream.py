"""What the domain streams share: choosing sources and targets, and the order of the records."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...batch import Batch
from ...dataset import Dataset, DataSettings, Schema
from ...errors import InputError

_VALUES_A_BATCH = 1 << 21

Reader = Callable[[str, str, slice], Batch]
"""Those rows of a domain's split, the same at every call."""


@dataclass(frozen=True)
class Domains:
    sources: tuple[str, ...]
    targets: tuple[str, ...]

    @property
    def all(self) -> tuple[str, ...]:
        return self.sources + self.targets

    def splits(self, domain: str) -> tuple[str, ...]:
        """A target's `train` split is there for the attribute attacker alone."""
        return ("train", "validation", "test") if domain in self.sources else ("train", "test")


def choose_domains(settings: DataSettings, usual: Domains, spell: Callable[[str], str]) -> Domains:
    """A side that is not given has its usual domains, less those of the other side.

    `spell` gives a domain's one name, or raises `ValueError` with what a domain has to be.
    """
    sources, targets = (_spelled(settings, key, spell) for key in ("sources", "targets"))
    if both := [name for name in sources if name in targets]:
        raise InputError(f"the domain {both[0]} is in data.sources and data.targets. List it once.")
    chosen = Domains(
        sources or tuple(name for name in usual.sources if name not in targets),
        targets or tuple(name for name in usual.targets if name not in sources),
    )
    if not chosen.sources:
        raise InputError("data.targets leaves no domain to train on. Name one in data.sources.")
    return chosen


def number_name(text: str, lowest: float, highest: float, what: str) -> str:
    """The one spelling of a domain that is a number.

    >>> number_name("015.0", 0, 90, "an angle"), number_name(".10", 0, 1, "a share")
    ('15', '0.1')
    """
    try:
        value = float(text) + 0.0
    except ValueError:
        value = math.nan
    if not lowest <= value <= highest:
        raise ValueError(f"{what} from {lowest} to {highest}")
    return str(value).removesuffix(".0")


def split_sizes(settings: DataSettings, train: int, validation: int, test: int) -> dict[str, int]:
    """The paper's numbers for one domain, as `limit` and `test_size` change them."""
    usual = {"train": train, "validation": validation, "test": test}
    sizes = {split: min(size, settings.limit or size) for split, size in usual.items()}
    return sizes | {"test": settings.test_size or sizes["test"]}


def domain_dataset(
    settings: DataSettings,
    schema: Schema,
    domains: Domains,
    sizes: Mapping[tuple[str, str], int],
    read: Reader,
    note: str = "",
) -> Dataset:
    """`sizes` has every domain and split. The sources' `train` trains; all else is evaluation."""
    in_turn = settings.arrival == "in_turn"

    def batches(names: Sequence[str], split: str) -> Iterator[Batch]:
        """Row 0 of each of these domains, then row 1 of each, and so on."""
        step = max(1, _VALUES_A_BATCH // (math.prod(schema.shape) * len(names)))
        for start in range(0, max(sizes[name, split] for name in names), step):
            parts = []
            for name in (name for name in names if start < sizes[name, split]):
                part = read(name, split, slice(start, start + step))
                column = np.full(len(part), name, object)
                parts.append(replace(part, domain=column, cohort=column if in_turn else None))
            rows = np.concatenate([np.arange(len(part)) for part in parts])
            yield Batch.concat(parts)[np.argsort(rows, kind="stable")]

    def records() -> Iterator[Batch]:
        for names in [[name] for name in domains.sources] if in_turn else [domains.sources]:
            yield from batches(names, "train")

    def evaluation() -> Iterator[Batch]:
        for name, split in sizes:
            if split != "train" or name in domains.targets:
                for batch in batches([name], split):
                    yield replace(batch, split=np.full(len(batch), split, object))

    size = sum(sizes[name, "train"] for name in domains.sources)
    return Dataset(replace(schema, sources=domains.sources), records, evaluation, size, note)


def _spelled(settings: DataSettings, key: str, spell: Callable[[str], str]) -> tuple[str, ...]:
    names: list[str] = []
    for given in getattr(settings, key):
        try:
            name = spell(given)
        except ValueError as error:
            raise InputError(
                f"data.{key} has {given!r}, but a domain of {settings.name!r} is {error}."
            ) from None
        if name in names:
            raise InputError(f"data.{key} has the domain {name} twice. List it once.")
        names.append(name)
    return tuple(names)
