"""The files that together make one table, in a folder or a zip archive."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from .names import tidy

_TASK_OUTPUT = r"part-\d[^/]*|(0\d{5}_\d{1,4}(_copy_\d+)?|\d{8}_\d{6}_\d{5}_[\w-]+)(\.[^/]*)?"
"""As Spark, Hive and Athena name their parts, often with no suffix that tells the format."""
_PART = re.compile(rf"(?i).*\.(csv|tsv|jsonl|ndjson|parquet|pq|xlsx|npz)(\.gz)?|{_TASK_OUTPUT}")
_PACKED = ("7z", "br", "bz2", "deflate", "lz4", "lzo", "snappy", "xz", "zip", "zst")
_HIDDEN = (".", "_", "~$")
"""As the markers and checksums of Spark begin, and the lock files of Excel."""


def files_in(folder: Path) -> Iterator[str]:
    """As paths from it, with slashes. An empty folder ends with one, as in an archive."""

    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(place).resolve()) in seen:  # a link back up would never end
            folders.clear()
            continue
        seen.add(real)
        start = Path(place).relative_to(folder)
        yield from ((start / name).as_posix() for name in names)
        if not names and not folders:
            yield f"{start.as_posix()}/"


def is_versioned(names: Iterable[str]) -> bool:
    """Whether they are of a Delta Lake, Hudi or Iceberg table."""
    return any(re.search(r"(^|/)(_delta_log|\.hoodie)/|\.metadata\.json$", name) for name in names)


def is_hidden(name: str) -> bool:
    """Also true of an archive's entry for a folder."""
    hidden = (each.startswith(_HIDDEN) and "=" not in each for each in name.split("/"))
    return name.endswith("/") or any(hidden)


def parts_among(names: Iterable[str]) -> list[str]:
    """In the order of their names, with numbers by their value.

    >>> parts_among(["m=10/a.csv", "m=9/a.csv", "_temporary/a.csv", "README.md"])
    ['m=9/a.csv', 'm=10/a.csv']
    """

    def key(name: str) -> list[str | int]:
        return [int(s) if at % 2 else s for at, s in enumerate(re.split(r"([0-9]{1,18})", name))]

    shown = (name for name in names if not is_hidden(name))
    return sorted((name for name in shown if _PART.fullmatch(name.rpartition("/")[2])), key=key)


def is_packed_part(name: str) -> bool:
    """Whether it would be a part, but for a compression that is not read."""
    stem, _, suffix = name.rpartition("/")[2].rpartition(".")
    return suffix.lower() in _PACKED and bool(_PART.fullmatch(stem))


def empty_places(names: Collection[str], filled: Collection[str]) -> set[str]:
    """The `column=value` folders and the parts without a record. A task's part may well have none.

    >>> sorted(empty_places(["a=1/x.csv", "a=1/y.csv", "a=1/part-0", "a=2/"], ["a=1/x.csv"]))
    ['a=1/y.csv', 'a=2']
    """
    named = {part for part in parts_among(names) if not re.search(f"(^|/)({_TASK_OUTPUT})$", part)}
    return named.difference(filled) | _partitions(names) - _partitions(filled)


def _partitions(names: Iterable[str]) -> set[str]:
    paths = (name[: found.end()] for name in names for found in re.finditer(r"=[^/]*(?=/)", name))
    return {path for path in paths if not is_hidden(path)}


def partition_values(part: str) -> dict[str, str | None]:
    """The columns that Hive's folders stand for.

    >>> partition_values("site=St%20Ives/day=__HIVE_DEFAULT_PARTITION__/0.parquet")
    {'site': 'St Ives', 'day': None}
    """
    named = (
        unquote(folder.encode(errors="replace")) for folder in part.split("/")[:-1] if "=" in folder
    )
    pairs = (folder.split("=", 1) for folder in named)
    return {
        tidy(name): None if value == "__HIVE_DEFAULT_PARTITION__" else value.strip()
        for name, value in pairs
        if name
    }
