"""Erases units from the embedded log, the ingest's journal and the copy of the dead letters."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import RunError
from ..ingest.journal import Journal
from ..ingest.trainer_windows import SOURCE
from ..ingest.waiting import WaitingRoom
from ..log.sqlite import SqliteLog
from ..storage.atomic import write_atomically
from ..storage.checksums import naming_damage, seal, stamp, unstamp
from ..storage.sqlite import scrubbing
from ..transport import wire
from ..transport.stream import DEAD_LETTERS, EVALUATION, RECORDS, Note
from .blanks import blanked
from .owners import WantedUnits, owners_of

_REMEDY = "Restore the file, and run the command again."
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_ERASED = {"place": "erased", "reason": "erased on request", "content": ""}


def erase_from_log(path: Path, wanted: WantedUnits) -> int:
    """Every message keeps its offset. Returns the number of records, as the others here do."""
    SqliteLog(path).close()  # refuses a file that this release cannot read
    count = 0
    with scrubbing(path) as db, naming_damage(path, _REMEDY):
        query = (
            "SELECT messages.rowid, id, topic, number, offset FROM messages "
            "JOIN partitions ON partitions.id = partition"
        )
        for row, key, topic, partition, offset in db.execute(query).fetchall():
            if (name := topic.rpartition(".")[2]) not in (RECORDS, EVALUATION, DEAD_LETTERS):
                continue
            (value,) = db.execute("SELECT value FROM messages WHERE rowid = ?", (row,)).fetchone()
            value = unstamp(value, key, offset)
            place = f"offset {offset} of partition {partition} of topic {topic} in {path}"
            if name == DEAD_LETTERS:
                value, erased = _letter(value, place, wanted)
            else:
                value, erased = _message(value, place, wanted, keep_rows=name == RECORDS)
            if erased:
                value = stamp(value, key, offset)
                db.execute("UPDATE messages SET value = ? WHERE rowid = ?", (value, row))
            count += erased
    return count


def erase_from_journal(path: Path, wanted: WantedUnits) -> int:
    """What the ingest has committed and not yet sent, and what waits to be joined."""
    with closing(Journal(path.parent)) as journal:
        journal.state()  # refuses a file that this release cannot read
    count = 0
    with scrubbing(path) as db, naming_damage(path, _REMEDY):
        for sequence, value in db.execute("SELECT sequence, value FROM parcels").fetchall():
            place = f"message {sequence} in {path}"
            value, erased = _message(unstamp(value, sequence), place, wanted, keep_rows=True)
            value = stamp(value, sequence)
            db.execute("UPDATE parcels SET value = ? WHERE sequence = ?", (value, sequence))
            count += erased
        for number, text in db.execute("SELECT number, letter FROM letters").fetchall():
            value, erased = _letter(unstamp(text), f"letter {number} in {path}", wanted)
            db.execute("UPDATE letters SET letter = ? WHERE number = ?", (stamp(value), number))
            count += erased
        if room := WaitingRoom.existing(db):
            count += room.erase(wanted.among)
    return count


def erase_from_letters(path: Path, wanted: WantedUnits) -> int:
    lines = enumerate(path.read_bytes().splitlines(), 1)
    letters = [_letter(line, f"line {n} of {path}", wanted) for n, line in lines if line.strip()]
    if count := sum(erased for _, erased in letters):
        write_atomically(path, b"".join(line + b"\n" for line, _ in letters))
    return count


def erased_as_in(copy: Path, letters: Iterable[Note]) -> Iterator[Note]:
    """For the next copy of the dead letters, since Kafka still has what was erased in this one."""
    erased = set()
    with suppress(FileNotFoundError), copy.open("rb") as lines:
        for line in lines:
            with suppress(*_DAMAGE):
                if (letter := json.loads(line))["reason"] == _ERASED["reason"]:
                    erased.add(letter["number"])
    return (letter | _ERASED if letter["number"] in erased else letter for letter in letters)


def _message(
    value: bytes, place: str, wanted: WantedUnits, *, keep_rows: bool
) -> tuple[bytes, int]:
    message = wire.decode(value, place)
    if (batch := message.batch) is None or not (rows := wanted.among(owners_of(batch))).any():
        return value, 0
    batch = blanked(batch, rows, keep=SOURCE) if keep_rows else batch[~rows]
    return wire.encode(replace(message, batch=batch)), int(rows.sum())


def _letter(value: bytes, place: str, wanted: WantedUnits) -> tuple[bytes, int]:
    try:
        letter: dict[str, Any] = json.loads(value)
        if not wanted.in_letter(letter["place"], letter["content"]):
            return value, 0
    except _DAMAGE as error:
        raise RunError(
            f"the dead letter at {place} is damaged, so it could not be searched. Restore the "
            "file or, if it is a .jsonl file, delete it; then run the command again."
        ) from error
    letter |= _ERASED
    if letter.pop("checksum", None):
        letter = seal(letter)
    return json.dumps(letter).encode(), 1
