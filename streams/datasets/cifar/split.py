"""One split of CIFAR-100, whatever file it came from."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...batch import Array
from ...errors import InputError

SHAPE = (32, 32, 3)
FINE_CLASSES, SUPERCLASSES = 100, 20


@dataclass(frozen=True, eq=False)
class Split:
    ids: Array
    fine: Array
    coarse: Array
    fine_names: tuple[str, ...]
    coarse_names: tuple[str, ...]
    images: Callable[[Array], Array]
    """Decodes the given rows."""


def record_ids(
    split: str, fine: Array, names: Sequence[str | None], contents: Iterable[bytes]
) -> Array:
    """Ids that do not depend on the order of rows: file names, else hashes of the stored images."""
    # A file name is unique only within its class.
    named = [
        f"{split}/{label}/{name.rsplit('.', 1)[0]}"
        for label, name in zip(fine.tolist(), names, strict=True)
        if name
    ]
    if len(set(named)) == len(names):
        return np.array(named, dtype=object)
    ids, copies = [], Counter[str]()
    for label, content in zip(fine.tolist(), contents, strict=True):
        key = f"{split}/{label}/{hashlib.sha256(content).hexdigest()[:20]}"
        copies[key] += 1
        ids.append(f"{key}-{copies[key]}")
    return np.array(ids, dtype=object)


def not_cifar(path: Path, fault: object) -> InputError:
    return InputError(
        f"cannot read CIFAR-100 from {path}: {str(fault).rstrip('.')}. Set data.path to a complete "
        "copy (the publisher's archive, its folder, or a folder of Parquet files), or leave it out "
        "to download one."
    )


def superclasses(path: Path, train: Split, test: Split) -> Array:
    """The five fine classes of each superclass, once the labels are known to be CIFAR-100's."""
    pairs = []
    for name, split in (("training", train), ("test", test)):
        if (len(split.fine_names), len(split.coarse_names)) != (FINE_CLASSES, SUPERCLASSES):
            raise not_cifar(path, "it does not name 100 classes and 20 superclasses")
        if any(y.dtype.kind not in "iu" for y in (split.fine, split.coarse)):
            raise not_cifar(path, f"the {name} labels are not all class numbers")
        if not split.fine.shape == split.coarse.shape == split.ids.shape:
            raise not_cifar(path, f"the {name} images and labels differ in number")
        pairs.append(np.unique(np.stack([split.coarse, split.fine], axis=1), axis=0))
        coarse, fine = pairs[-1].T
        if sorted(fine) != list(range(FINE_CLASSES)) or any(coarse != np.arange(100) // 5):
            raise not_cifar(path, f"the {name} labels are not 20 superclasses of 5 classes each")
    if not np.array_equal(*pairs):
        raise not_cifar(path, "the training and test labels group the classes differently")
    return pairs[0][:, 1].reshape(SUPERCLASSES, -1)
