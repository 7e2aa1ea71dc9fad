"""Stores a file from another trainer as the run's next snapshot, once it has passed every check."""

import hashlib
import json
from contextlib import closing
from itertools import islice
from pathlib import Path

from ...streams.batch import Array
from ...streams.clock import now
from ...streams.errors import InputError
from ...streams.formats import Format
from ...streams.ingest.gate import source_position
from ...streams.ingest.journal import Journal
from ...streams.ingest.trainer_windows import kept_offsets
from ...streams.log.interface import Position, as_position
from ...streams.log.kafka.log import KafkaLog
from ...streams.run.run import Run
from ...streams.transport import wire
from ...streams.transport.evaluation import read_header
from ...streams.transport.stream import RECORDS, SNAPSHOTS, Note, Stream
from ..snapshots.model_sets import LEARNER, MODEL
from ..snapshots.recovery import check_not_behind, newest_sound
from ..snapshots.store import Manifest, SnapshotStore
from .model_files import MAX_BYTES, kind_of_model
from .published_model import PublishedModel
from .settings import TrainerSettings

FORMAT = Format()
_SOURCE = "source.json"
_TRIAL_RECORDS = 256


def publish(
    run: Run, settings: TrainerSettings, path: Path, offsets: Position, sha256: str | None
) -> Manifest:
    """`offsets` are the next to read in the gated topic. Repeating the last call adds nothing."""
    store, content = LEARNER.store(run.folder.path), _read(path)
    checksum = hashlib.sha256(content).hexdigest()
    if sha256 is not None and sha256.strip().lower() != checksum:
        raise InputError(
            f"{path}: its checksum is {checksum}, which does not match --sha256. Copy the file "
            "again."
        )
    if not any(offsets.values()):
        raise InputError("--offsets are all 0, which leaves no record to audit.")
    with run.connect() as stream:
        announced = stream.last_note(SNAPSHOTS, LEARNER.partition) or {"number": 0}
        check_not_behind(store, announced["number"])
        _check_not_backwards(offsets, announced)
        last, newest = newest_sound(store), max(store.numbers(), default=0)
        repeated = last is not None and (newest, offsets, checksum) == _identity(last)
        if last is None or not repeated:
            kind = _tried(stream, settings, path, content)
            source = _source(run, str(settings.topic), store, last, offsets)
            files = {
                f"{MODEL}.{kind}": content,
                _SOURCE: json.dumps(FORMAT.write({"position": source})).encode(),
            }
            # After a damaged one too, whose number may have been audited.
            last = store.write(_manifest(newest + 1, offsets), files)
        note = {"number": last.number, "window": last.window, "epoch": last.epoch}
        stream.post(SNAPSHOTS, LEARNER.partition, note | {"position": last.position})
    return last


def source_of(store: SnapshotStore, manifest: Manifest) -> Position:
    """How far into the user's topic the snapshot's trainer had come."""
    stored = FORMAT.read(json.loads(store.read(manifest, _SOURCE)), f"snapshot {manifest.number}")
    return as_position(stored["position"])


def _identity(manifest: Manifest) -> tuple[int, Position, str]:
    checksum = manifest.checksums[manifest.model_file(MODEL)]
    return manifest.number, as_position(manifest.position), checksum


def _check_not_backwards(offsets: Position, announced: Note) -> None:
    """The announcement outlasts a damaged manifest, and the audit pool has come that far."""
    for partition, reached in as_position(announced.get("position", {})).items():
        if offsets.get(partition, reached) < reached:
            raise InputError(
                f"--offsets: {offsets[partition]} goes backwards in partition {partition}: the "
                f"last snapshot had reached {reached}. Audit an older model in a run of its own."
            )


def _tried(stream: Stream, settings: TrainerSettings, path: Path, content: bytes) -> str:
    """The kind of the model, once it has scored some of the run's records."""
    trial, schema = _trial_records(stream), read_header(stream).schema
    try:
        kind = kind_of_model(content)
        model = PublishedModel(settings, schema)
        model.load(content)
        model.try_on(trial)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return kind


def _source(
    run: Run, topic: str, store: SnapshotStore, last: Manifest | None, offsets: Position
) -> Position:
    before, source = (as_position(last.position), source_of(store, last)) if last else ({}, {})
    # The journal is in the gate's folder. Elsewhere, what the last snapshot reached is vouched for.
    with closing(Journal(run.folder.path)) as journal:
        gated = journal.state().gated
    own = before | {p: max(end, before.get(p, 0)) for p, end in gated.items()}
    with closing(KafkaLog(run.log)) as log:
        moved = source_position(log, topic, run.folder.id, offsets, before, own)
    return source | {p: max(offset, source.get(p, 0)) for p, offset in moved.items()}


def _read(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name an ONNX or safetensors file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of 2 GiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}.") from error


def _trial_records(stream: Stream) -> Array:
    kept = kept_offsets(stream)
    for message in islice(stream.follow(RECORDS, 0, kept.start), len(kept)):
        batch = wire.decode(message.value, stream.place(RECORDS, 0, message.offset)).batch
        if batch is not None:
            return batch.x[:_TRIAL_RECORDS]
    raise InputError("the gate has not passed any record yet. Start `privdrift gate` first.")


def _manifest(number: int, offsets: Position) -> Manifest:
    position = {str(partition): offset for partition, offset in sorted(offsets.items())}
    return Manifest(number, number, 1, 1, position, sum(offsets.values()), {}, now())
