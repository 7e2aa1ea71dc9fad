"""How a topic's fields are read, kept in the run folder. Only its classes ever grow."""

import json
from pathlib import Path

from ..columns.layout import Layout
from ..errors import InputError, RunError
from ..files import write_atomically

_FILE = "topic-layout.json"


def stored_layout(folder: Path) -> Layout | None:
    path = folder / _FILE
    try:
        return Layout.parse(json.loads(path.read_bytes())) if path.exists() else None
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunError(f"{path} is damaged ({error}). Restore it from a backup.") from error


def store_layout(folder: Path, layout: Layout) -> None:
    write_atomically(folder / _FILE, json.dumps(layout.state(), indent=2).encode())
