"""Recognises an ingest's journal that is older than the records which the run has sent."""

from contextlib import closing, suppress
from pathlib import Path

from ..errors import RunError
from ..log.kafka.reader import Expired
from ..transport import wire
from ..transport.stream import RECORDS, Stream
from .journal import FILE, Journal


def check_journal(stream: Stream, folder: Path) -> None:
    """It would number other records alike, and readers would drop them as delivered twice."""
    with closing(Journal(folder)) as journal:
        committed = journal.state().sequence
    for partition in range(stream.partitions):
        with suppress(Expired):  # a quiet topic; a reader that needs the message will say so
            if (message := stream.last(RECORDS, partition)) is None:
                continue
            place = stream.place(RECORDS, partition, message.offset)
            if wire.decode(message.value, place).sequence >= committed:
                raise RunError(
                    f"the run folder is behind its log: {folder / FILE} knows nothing of the "
                    f"message at {place}. It is an older copy. Go on with the newest copy, or "
                    "start a new run."
                )
