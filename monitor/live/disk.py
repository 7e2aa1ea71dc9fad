"""How the run folder will grow, and whether its disk will soon be full."""

import logging
import math
import shutil
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from ...learners.snapshots.model_sets import LEARNER
from ...streams.run.run import Run
from ...streams.transport.evaluation import read_header
from ...streams.transport.stream import SNAPSHOTS, Stream
from ..settings import RetentionSettings
from .stalls import Sight, Symptom

_log = logging.getLogger(__name__)
_LEAST_BYTES, _LEAST_SHARE = 2e9, 0.1
_SHORTEST, _LONGEST = 300, 2 * 3600
_REACH = 24
"""A forecast goes this many times as far as the past that it rests on: two days at most."""


class Disk:
    """Goes by the free room, so whatever else fills the disk counts too."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._past: deque[tuple[float, int]] = deque()

    def look(self, sight: Sight, now: float | None = None) -> None:
        total, _, free = shutil.disk_usage(self._folder)
        left = self._seconds_left(time.monotonic() if now is None else now, free)
        sight.add("disk_free_bytes", free)
        when = f", and at this pace is full in {left / 3600:.1f} h" if left else ""
        sentence = (
            f"The disk of {self._folder} has {_size(free)} free{when}. Make room, or set "
            "[retention]."
        )
        short = left or free < min(_LEAST_BYTES, _LEAST_SHARE * total)
        sight.suspect("disk", [Symptom("short", 0, sentence)] if short else [])

    def _seconds_left(self, now: float, free: int) -> float | None:
        past = self._past
        past.append((now, free))
        while now - past[0][0] > _LONGEST:
            past.popleft()
        if (span := now - past[0][0]) < _SHORTEST:
            return None
        # The slower half, since one large copy is no trend.
        middle = past[len(past) // 2][1]
        pace = min(past[0][1] - middle, middle - free) / (span / 2)
        return free / pace if free < pace * span * _REACH else None


class Growth:
    """Says it once, when there is a snapshot to measure. `models` are trained side by side."""

    def __init__(self, run: Run, retention: RetentionSettings, models: int, epochs: int) -> None:
        self._run, self._retention, self._models, self._epochs = run, retention, models, epochs
        self._said = run.folder.bucket is not None

    def look(self, stream: Stream, _: Sight) -> None:
        if self._said or not stream.last_note(SNAPSHOTS, LEARNER.partition):
            return
        store = LEARNER.store(self._run.folder)
        for number in store.numbers()[-1:]:
            with suppress(OSError):
                files = Path(str(store.manifest_file(number))).parent.iterdir()
                size = self._models * sum(file.stat().st_size for file in files)
                _log.info("%s", self._sentences(size, read_header(stream).size))
                self._said = True

    def _sentences(self, size: int, records: int | None) -> str:
        run, kept, window = self._run, self._retention, self._run.window
        each = size * self._epochs
        if kept.snapshots:
            growth = f"Retention keeps {kept.snapshots:,} and those still needed, from "
            growth += f"{_size(size * kept.snapshots)} up."
        else:
            if run.keeps_records:
                pace = "that much for each model that is published"
            elif records:
                pace = f"{_size(each * math.ceil(records / window.size))} or more in all: "
                pace += f"{_size(each)} for every window, and a cohort's end closes one too"
            elif window.seconds:
                pace = f"{_size(each * 86400 / window.seconds)} a day or more while records come"
            else:
                pace = f"{_size(each)} for every {window.size:,} records"
            growth = f"Without retention.snapshots all are kept, which is {pace}."
        limits = {"audit": kept.audits, "record": kept.windows or run.log.brokers}
        unbounded = " and ".join(f"every {name}" for name, limit in limits.items() if not limit)
        rest = f" The run folder also keeps {unbounded}." if unbounded else ""
        free = _size(shutil.disk_usage(run.folder.path).free)
        return f"A snapshot takes about {_size(size)}. {growth}{rest} The disk has {free} free."


def _size(size: float) -> str:
    """
    >>> _size(1234), _size(2.44e9)
    ('1.2 kB', '2.4 GB')
    """
    power = min(max(int(math.log10(max(size, 1)) // 3), 1), 4)
    return f"{size / 1000**power:,.1f} {' kMGT'[power]}B"
