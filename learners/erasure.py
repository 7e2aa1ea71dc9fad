"""Erases units from the replay buffers in snapshots, and in the state of Flower's nodes."""

import logging
from contextlib import suppress
from pathlib import Path

from ..streams.erasure.owners import WantedUnits
from ..streams.storage.atomic import write_atomically
from ..streams.storage.checksums import naming_damage
from .snapshots.bundle import dump_bundle, load_bundle
from .snapshots.store import Damaged, SnapshotStore
from .training.replay_buffer import BUFFER, ReplayBuffer

_log = logging.getLogger(__name__)


def erase_from_snapshots(store: SnapshotStore, wanted: WantedUnits) -> int:
    """The weights stay as they are, so audits and announcements still hold."""
    store.finish_amending()
    count, searched, replaced = 0, set[str](), set[str]()
    for number in store.numbers():
        try:
            manifest = store.manifest(number)
        except Damaged:
            continue
        buffers = {}
        for name in (name for name in manifest.checksums if name.endswith(BUFFER)):
            with suppress(Damaged):
                buffers[name] = store.read(manifest, name)
        changed, erased = _without(buffers, wanted)
        if changed:
            replaced |= {str(store.file(manifest, name)) for name in changed}
            manifest = store.amend(manifest, changed)
        count += erased
        searched |= {str(store.file(manifest, name)) for name in buffers}
    # Damaged, half written or half deleted: no learner can go on from these, nor can they be read.
    for file in store.delete_files(BUFFER, searched):
        if file not in replaced:
            _log.warning("%s is not part of a sound snapshot, so it was deleted whole.", file)
    return count


def erase_from_node(path: Path, wanted: WantedUnits) -> int:
    from .federated.flower.node import FORMAT

    with naming_damage(path, "Restore it from a backup, and run the command again."):
        parts, fields = load_bundle(path.read_bytes(), FORMAT, str(path))
    changed, count = _without({n: p for n, p in parts.items() if n.endswith(BUFFER)}, wanted)
    if changed:
        write_atomically(path, dump_bundle(parts | changed, fields, FORMAT))
    return count


def _without(buffers: dict[str, bytes], wanted: WantedUnits) -> tuple[dict[str, bytes], int]:
    """The buffers that held any of the records, as they are without them; and how many went."""
    changed, count = {}, 0
    for name, content in buffers.items():
        buffer = ReplayBuffer.load(content)
        if (rows := wanted.among_keys(buffer.owners)).any():
            changed[name], count = buffer[~rows].stored(), count + int(rows.sum())
    return changed, count
