"""Records that could not be used. Each goes to a topic of its own, once, with the reason."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ..batch import Rejected
from ..errors import InputError, RunError
from .stream import DEAD_LETTERS, Note, Stream

_log = logging.getLogger(__name__)
KEPT = 100_000
"""The newest letters, which the topic keeps. Older ones are only counted."""
_TRIM_EVERY = 1000
_LONGEST = 10_000
"""Characters of a record's content that are kept."""
_FEWEST = 1000
"""Bad records before an unfinished stream is judged."""
_RECENT = 20_000
_MOST_REASONS = 1000


class DeadLetters:
    """The one writer of a run's dead letters, which also stops a stream that is mostly bad.

    Letters are numbered in the order of `send`. A source that is read again must give them in the
    same order: those that the topic already has are then counted but not sent. `before` is `count`
    as it stood where this reading starts. `size` is the number of records expected; without it,
    the stream is judged by its latest ten or twenty thousand records.
    """

    def __init__(self, stream: Stream, *, before: int = 0, size: int | None = None) -> None:
        self.count = before
        self._stream, self._size, self._stored = stream, size, count_dead_letters(stream)
        self._good = self._bad = 0
        self._reasons: Counter[str] = Counter()
        self._first = ""

    def accept(self, records: int) -> None:
        """Count sound records. Call it before sending the bad ones that came among them."""
        self._good += records
        while self._size is None and self._good + self._bad > _RECENT:
            self._good, self._bad = self._good // 2, self._bad // 2

    def send(self, rejected: Rejected) -> None:
        """Raises `InputError`, after sending, if bad records have become the rule."""
        self.count, self._bad = self.count + 1, self._bad + 1
        if self.count > self._stored:
            place, reason, content = (
                text[:_LONGEST] for text in (rejected.place, rejected.reason, rejected.content)
            )
            note = {"number": self.count, "place": place, "reason": reason, "content": content}
            self._stream.post(DEAD_LETTERS, 0, note)
            if self.count > KEPT and self.count % _TRIM_EVERY == 0:
                self._trim()
        _tally(self._reasons, rejected.reason)
        self._first = self._first or rejected.place
        if self._bad >= max(_FEWEST, (self._size or 0) / 2):
            self.check()

    def check(self) -> None:
        """Raises `InputError` if most records were bad. Call it at the end of a finite stream."""
        if self._bad > self._good:
            raise InputError(
                f"most records cannot be used ({self._bad:,} of {self._bad + self._good:,}): "
                f"{_commonest(self._reasons)}. The first is at {self._first}. Correct the data, or "
                "start a new run with other [data] settings."
            )

    def _trim(self) -> None:
        """Letter n lies at offset n - 1 or later."""
        try:
            self._stream.log.trim(self._stream.topic(DEAD_LETTERS), {0: self.count - KEPT})
        except RunError as error:
            _log.warning("Old dead letters stay, and the run goes on: %s", error)


def count_dead_letters(stream: Stream) -> int:
    last = stream.last_note(DEAD_LETTERS, 0)
    return last["number"] if last else 0


def read_dead_letters(stream: Stream) -> Iterator[Note]:
    """The newest `KEPT`, once each: `number`, `place`, `reason` and `content`."""
    count = count_dead_letters(stream)
    return islice(stream.notes(DEAD_LETTERS, 0, max(0, count - KEPT) + 1), min(count, KEPT))


def commonest_reasons(reasons: Iterable[str]) -> str:
    """The top three, with their counts.

    >>> commonest_reasons(["no id", "not JSON (at 3). Mend it.", "not JSON (at 9). Mend it."])
    'not JSON (2); no id (1)'
    """
    counts: Counter[str] = Counter()
    for reason in reasons:
        _tally(counts, reason)
    return _commonest(counts)


def _tally(counts: Counter[str], reason: str) -> None:
    gist = re.sub(r" \(.*\)(?=\. |\.?$)", "", reason[:500])
    gist = re.split(r"\. (?=[A-Z])", gist)[0].rstrip(".")
    counts[gist if gist in counts or len(counts) < _MOST_REASONS else "other reasons"] += 1


def _commonest(counts: Counter[str]) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in counts.most_common(3))
