"""The files that together make one table, in a folder or a zip archive."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..errors import InputError
from .names import tidy

_PART = re.compile(r"(?i).*\.(csv|tsv|jsonl|ndjson|parquet|pq|xlsx)(\.gz)?|part-\d.*")
_HIDDEN = (".", "_", "~$")
"""As the markers and checksums of Spark begin, and the lock files of Excel."""


def files_in(folder: Path) -> Iterator[str]:
    """As paths from it, with slashes."""

    def refuse(error: OSError) -> None:
        raise error

    for place, folders, names in os.walk(folder, onerror=refuse):
        if "_delta_log" in folders or any(name.endswith(".metadata.json") for name in names):
            raise InputError(
                f"{folder} is a Delta Lake or Iceberg table, whose files include deleted rows. "
                "Export it to Parquet."
            )
        start = Path(place).relative_to(folder)
        yield from ((start / name).as_posix() for name in names)


def parts_among(names: Iterable[str]) -> list[str]:
    """In the order of their names, with numbers by their value.

    >>> parts_among(["m=10/a.csv", "m=9/a.csv", "_temporary/a.csv", "README.md"])
    ['m=9/a.csv', 'm=10/a.csv']
    """

    def is_part(path: PurePosixPath) -> bool:
        hidden = any(each.startswith(_HIDDEN) and "=" not in each for each in path.parts)
        return not hidden and bool(_PART.fullmatch(path.name))

    def key(name: str) -> list[str | int]:
        return [int(s) if at % 2 else s for at, s in enumerate(re.split(r"([0-9]{1,18})", name))]

    return sorted((name for name in names if is_part(PurePosixPath(name))), key=key)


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
