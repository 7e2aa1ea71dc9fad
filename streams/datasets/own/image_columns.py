"""What is known of a folder's images before one is opened: from its path, and from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...batch import Batch, Rejected
from ...columns.cells import MISSING, class_order
from ...columns.convert import convert
from ...columns.layout import ROLES, Feature, Layout, Role
from ...columns.limits import MAX_CLASSES
from ...dataset import DataSettings
from ...errors import InputError
from ...tables.names import fold
from ...tables.source import quoted
from .image_files import name_text
from .image_metadata import read_metadata

_LEVELS = ("folder", "subfolder")
_FROM_PATHS = (*_LEVELS, "file")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_PLACE, _CLASS = "(place)", "(class)"


@dataclass(frozen=True)
class Listing:
    files: list[str]
    """Paths from the folder. Those that lie outside every class's folder are left out."""
    records: Batch
    """Without their pixels: the one feature is the place in `files`."""
    classes: tuple[str, ...]
    rejected: list[Rejected]


def describe(root: Path, files: Sequence[str], settings: DataSettings) -> Listing:
    roles: dict[Role, str] = {role: name for role in ROLES if (name := getattr(settings, role))}
    by_domain = fold(roles.get("domain", "")) == "folder"
    label = roles.setdefault("label", "subfolder" if by_domain else "folder")
    depth = _LEVELS.index(fold(label)) + 1 if fold(label) in _LEVELS else 0
    files = [file for file in files if file.count("/") >= depth]
    names = [name_text(file) for file in files]
    if depth == 1:
        _refuse_splits(root, names)
    if not files:
        raise InputError(
            f"{root} has no images{f' in a {fold(label)}' if depth else ''}. Give one folder of "
            f"images for each class{' within each domain' * by_domain}, or name a table's file."
        )
    keys = dict.fromkeys(settings.attributes, "attributes") | {n: r for r, n in roles.items()}
    columns, places, rejected = _columns(root, names, keys, settings)

    labels = [None if not depth and name in MISSING else name for name in columns[label]]
    classes = class_order({name for name in labels if name is not None})
    if not 2 <= len(classes) <= MAX_CLASSES:
        kind = "folders of images" if depth else f"different values of {quoted(label)}"
        raise InputError(
            f"{root} has {len(classes):,} {kind}. Give from 2 to {MAX_CLASSES:,}, one for each "
            "class, or name a table's file."
        )
    # As numbers, since a table's reader would take a folder named NA for a missing label.
    numbers = {name: str(number) for number, name in enumerate(classes)}
    table = {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
    table[_CLASS] = pa.array([name and numbers[name] for name in labels], pa.string())
    table[_PLACE] = pa.array(places)
    roles["label"] = _CLASS
    layout = Layout(roles, (Feature(_PLACE, "number"),), (*numbers.values(),), settings.attributes)
    done = convert(pa.table(table), layout)
    for place, refused in zip(np.array(places)[~done.kept], done.rejected, strict=True):
        rejected.append(Rejected(name_text(root / files[place]), refused.reason))
    ids = np.array(names, object)[places][done.kept]
    return Listing(files, replace(done.batch, id=ids), classes, rejected)


def _columns(
    root: Path, names: list[str], keys: dict[str, str], settings: DataSettings
) -> tuple[dict[str, list[str | None]], list[int], list[Rejected]]:
    """The columns, for those places among `names` that the metadata has a row for if it is used."""
    wanted = {name: key for name, key in keys.items() if fold(name) not in _FROM_PATHS}
    columns, places, rejected = {}, list(range(len(names))), []
    if wanted:
        cells, rejected = read_metadata(root, names, wanted, settings.encoding)
        reason = "the metadata has no row for the image"
        rejected += [Rejected(name_text(root / names[p]), reason) for p in places if p not in cells]
        places = sorted(cells)
        columns = {name: [cells[p][at] for p in places] for at, name in enumerate(wanted)}
    elif settings.encoding:
        raise InputError(f"no table in {root} is read. Leave out data.encoding.")
    domain = fold(settings.domain or "")
    for name in (name for name in keys if name not in wanted):
        columns[name] = [_from_path(names[place], fold(name), domain) for place in places]
    return columns, places, rejected


def _from_path(path: str, column: str, domain: str) -> str | None:
    """
    >>> [_from_path("sketch/dog/7.png", column, "folder") for column in _FROM_PATHS]
    ['sketch', 'dog', 'dog/7']
    """
    *folders, name = path.split("/")
    levels: dict[str, str] = dict(zip(_LEVELS, folders, strict=False))
    if column != "file":
        return levels.get(column, "").strip() or None
    if domain in levels:
        del folders[_LEVELS.index(domain)]
    return "/".join((*folders, name.rpartition(".")[0]))


def _refuse_splits(root: Path, names: list[str]) -> None:
    nested = {name.partition("/")[0] for name in names if name.count("/") > 1}
    if splits := sorted((name for name in nested if name.lower() in _SPLITS), key=_not_training):
        raise InputError(
            f"the folders in {root} are splits, not classes. Name one, such as {root / splits[0]}."
        )


def _not_training(name: str) -> tuple[bool, str]:
    return not name.lower().startswith("train"), name
