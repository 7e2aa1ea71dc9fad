"""Where a model set goes on after a stop, and what becomes of the snapshots that it makes again."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

from ...streams.errors import RunError
from ...streams.transport.stream import SNAPSHOTS, Stream
from .client_parts import whose_state
from .model_sets import ModelSet
from .store import Damaged, Manifest, SnapshotStore

_log = logging.getLogger(__name__)


def check_not_behind(store: SnapshotStore, announced: int) -> None:
    """An older copy would give out numbers again, and under DP forget privacy that was spent."""
    if announced > (newest := max(store.numbers(), default=0)):
        held = f"ends at snapshot {newest}" if newest else "has none"
        what = "the run folder" if isinstance(store.path, Path) else "the bucket"
        raise RunError(
            f"{what} is behind its log: snapshot {announced} was announced, but "
            f"{store.path} {held}. It is an older copy, or snapshots were removed. Go on with the "
            "newest copy, put them back, or start a new run."
        )


def check_affordable(store: SnapshotStore, first: int, reached: int) -> None:
    """For a DP budget. A return to an earlier window is charged on top of all later ones."""
    if first < reached:
        raise RunError(
            f"{store.path} has no sound snapshot from which to go on in window {reached}, and "
            f"training again from window {first} could spend all of dp.epsilon. Nothing was "
            "spent. Restore the damaged files from a backup, or start a new run."
        )


def newest_sound(store: SnapshotStore) -> Manifest | None:
    """Names each damaged one that it passes over."""
    numbers = store.numbers()
    for number in reversed(numbers):
        try:
            if number > numbers[-1] - 2 or not _was_shed(store, store.manifest(number)):
                return store.verify(number)
        except Damaged as error:
            _log.warning("Snapshot %d is passed over, as %s", number, error)
    return None


def weights_of(manifest: Manifest) -> str:
    """One checksum for all models of a set. It is announced, so it outlasts the manifest."""
    own = (manifest.checksums[manifest.model_file(name)] for name in sorted(manifest.losses))
    return hashlib.sha256("".join(own).encode()).hexdigest()


def mend(
    stream: Stream,
    model_set: ModelSet,
    store: SnapshotStore,
    again: Manifest,
    files: Mapping[str, bytes],
) -> None:
    """Store an announced snapshot that was trained again, if it has the same weights.

    Others would pass for audited, since an audit and a release go by the snapshot's number.
    """
    if not store.has(again.number):  # retention has deleted it
        return
    note = next(stream.notes(SNAPSHOTS, model_set.partition, again.number))
    if note.get("weights") == weights_of(again.holding(files)):
        store.write(again, files)
        _log.info("Snapshot %d in %s is mended, with the same weights.", again.number, store.path)
    else:
        _log.warning(
            "Snapshot %d in %s came out with other weights this time, so it is left as it is. "
            "Only a backup can bring it back.",
            *(again.number, store.path),
        )


def _was_shed(store: SnapshotStore, manifest: Manifest) -> bool:
    """Without its clients' state an old snapshot is no place to go on from, but is not damaged."""
    states = (name for name in manifest.checksums if whose_state(name.partition(".")[2]))
    return not all(store.file(manifest, name).exists() for name in states)
