"""CIFAR-20: CIFAR-100 under its 20 superclasses, in four partitions that differ in fine classes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...batch import Array, Batch
from ...dataset import Dataset, DataSettings, Schema
from ...errors import InputError
from ...seeds import generator
from .archive import BINARY_FILES, PYTHON_FILES, download, read_archive
from .parquet import read_parquet
from .split import FINE_CLASSES, SHAPE, Split, not_cifar, superclasses

PARTITIONS = "ABCD"
BATCH_ROWS = 1000


def load(settings: DataSettings, seed: int) -> Dataset:
    """A partition's records and their order depend on the seed and the mixing alone."""
    order = settings.order
    if not order or set(order) - set(PARTITIONS) or len(set(order)) < len(order):
        raise InputError(
            f"data.order is {order!r}. Give one or more of the letters A, B, C and D, each at "
            'most once, such as "BCDA".'
        )
    path = settings.path.expanduser() if settings.path else download()
    train, test = _read(path)
    shares = _shares(
        settings, superclasses(path, train, test), generator(seed, "cifar20", "mixing")
    )
    train_rows = _deal(train, shares, generator(seed, "cifar20", "train"), settings.limit)
    test_rows = _deal(test, shares, generator(seed, "cifar20", "test"), settings.limit)
    return Dataset(
        Schema(train.coarse_names, SHAPE),
        records=lambda: _batches(train, {name: train_rows[name] for name in order}, None),
        evaluation=lambda: _batches(test, test_rows, "test"),
        size=sum(len(train_rows[name]) for name in order),
    )


def _read(path: Path) -> tuple[Split, Split]:
    try:
        if not path.exists():
            raise not_cifar(path, "there is no such file or folder")
        if path.is_file():
            if path.suffix == ".parquet":
                raise not_cifar(path, "one Parquet file is not enough, so name its folder")
            return read_archive(path)
        for name in ("", "cifar100", "cifar-100-python", "cifar-100-binary"):
            folder = path / name
            if any(folder.glob("*.parquet")):
                return read_parquet(folder, "train"), read_parquet(folder, "test")
            if any((folder / file).is_file() for file in PYTHON_FILES + BINARY_FILES):
                return read_archive(folder)
        for archive in sorted(path.glob("cifar-100-*.tar.gz"), reverse=True):
            return read_archive(archive)
    except OSError as error:
        raise not_cifar(path, error) from error
    raise not_cifar(path, "the folder holds none of its files")


def _shares(settings: DataSettings, families: Array, random: np.random.Generator) -> Array:
    """For each fine class, the share of its images that goes to each partition."""
    count = len(PARTITIONS)
    if settings.mixing == "dirichlet":
        return random.dirichlet([settings.concentration] * count, size=FINE_CLASSES)
    shares = np.full((FINE_CLASSES, count), 1 / count)
    if settings.mixing == "classes":
        for family in families:
            # The fifth class keeps its equal shares.
            shares[random.permutation(family)[:count]] = np.eye(count)
    return shares


def _deal(
    split: Split, shares: Array, random: np.random.Generator, limit: int | None
) -> dict[str, Array]:
    """Each partition's rows, shuffled."""
    # Sorted first, because copies of the data set differ in the order of their rows.
    by_id = np.argsort(split.ids)
    partition = np.empty(len(by_id), int)
    for fine, share in enumerate(shares):
        rows = random.permutation(by_id[split.fine[by_id] == fine])
        cuts = np.rint(np.cumsum(share[:-1]) * len(rows))
        partition[rows] = np.searchsorted(cuts, np.arange(len(rows)), side="right")
    return {
        name: random.permutation(by_id[partition[by_id] == number])[:limit]
        for number, name in enumerate(PARTITIONS)
    }


def _batches(split: Split, cohorts: dict[str, Array], role: str | None) -> Iterator[Batch]:
    fine_names = np.array(split.fine_names, dtype=object)
    for cohort, all_rows in cohorts.items():
        for start in range(0, len(all_rows), BATCH_ROWS):
            rows = all_rows[start : start + BATCH_ROWS]
            yield Batch(
                split.images(rows),
                split.coarse[rows],
                id=split.ids[rows],
                cohort=np.full(len(rows), cohort, dtype=object),
                split=np.full(len(rows), role, dtype=object) if role else None,
                attributes={"fine_class": fine_names[split.fine[rows]]},
            )
