"""How a topic's fields are read, kept with the snapshots. Only its classes ever grow."""

import json
from contextlib import suppress
from pathlib import Path

from ..columns.layout import Layout
from ..run.folder import bucket_of
from ..storage.atomic import write_atomically
from ..storage.checksums import naming_damage
from ..storage.lease import held

_FILE = "topic-layout.json"


def stored_layout(folder: Path) -> Layout | None:
    path = (bucket_of(folder) or folder) / _FILE
    with naming_damage(path, "Restore it from a backup."), suppress(FileNotFoundError):
        return Layout.parse(json.loads(path.read_bytes()))
    return None


def store_layout(folder: Path, layout: Layout) -> None:
    text = json.dumps(layout.state(), indent=2)
    if bucket_of(folder):
        held(folder, "replay").write(_FILE, text)
    else:
        write_atomically(folder / _FILE, text.encode())
