"""Watches the stages before the monitor, on a thread that neither an audit nor a wait holds up."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from ...streams.errors import InputError, RunError
from ...streams.log.interface import Cancelled
from ...streams.run.run import Run
from ...streams.transport.stream import SNAPSHOTS, Stream
from ..serving.gauges import Gauges
from .disk import Disk
from .stalls import Sight, Stalls, Symptom

_log = logging.getLogger(__name__)
Look = Callable[[Stream, Sight], None]
_LONGEST_PAUSE = 5
_DOUBT = 5
"""How many times longer than a stall a verdict may be inconclusive, as a young stream's is."""


@contextmanager
def watching_pipeline(
    run: Run, looks: Sequence[Look], gauges: Gauges, patience: float
) -> Iterator[None]:
    """`patience` is the seconds for which a stage may stand still."""
    pipeline = _Pipeline(run, looks, gauges, patience)
    # The brokers may keep the first waiting for minutes, which is what the second reports.
    threads = [threading.Thread(target=f, daemon=True) for f in (pipeline.look, pipeline.judge)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        pipeline.done.set()
        for thread in threads:
            thread.join(_LONGEST_PAUSE)
        gauges.show_pipeline([], {})


class _Pipeline:
    def __init__(self, run: Run, looks: Sequence[Look], gauges: Gauges, patience: float) -> None:
        self._run, self._looks, self._gauges, self._patience = run, looks, gauges, patience
        self._pause = min(_LONGEST_PAUSE, patience / 10)
        self._seen: tuple[float, Sight | None] = time.monotonic(), None
        self._failing: set[Look] = set()
        self.done = threading.Event()

    def look(self) -> None:
        while not self.done.wait(self._pause):
            # `judge` reports the silence, and the monitor's own thread meets the same fault.
            with suppress(Cancelled, InputError, RunError), self._run.connect(self.done) as stream:
                while not self.done.is_set():
                    stream.log.end(stream.topic(SNAPSHOTS))
                    sight = self._sight(stream)
                    self._seen = time.monotonic(), sight
                    self.done.wait(self._pause)

    def judge(self) -> None:
        stalls, disk = Stalls(), Disk(self._run.folder.path)
        while not self.done.wait(self._pause):
            (when, seen), now, sight = self._seen, time.monotonic(), Sight()
            if now - when > self._patience / 2:
                sight.suspect("broker", [Symptom(when, self._patience / 2, self._silence())])
            elif seen:
                sight = Sight(list(seen.samples), seen.symptoms | {"broker": []})
            if verdict := self._gauges.verdict:
                sentence = f"The verdict stays inconclusive. {verdict.reason}"
                symptom = Symptom("doubt", _DOUBT * self._patience, sentence)
                sight.suspect("inconclusive", [symptom] if verdict.status == "inconclusive" else [])
            with suppress(OSError):
                disk.look(sight)
            self._gauges.show_pipeline(sight.samples, stalls.judge(sight.symptoms, now))

    def _sight(self, stream: Stream) -> Sight:
        sight = Sight()
        for look in self._looks:
            try:
                look(stream, sight)
                self._failing.discard(look)
            except Cancelled:
                raise
            except Exception as error:  # it costs only its own readings
                if look not in self._failing:
                    _log.warning("A part of the pipeline cannot be watched: %s", error)
                self._failing.add(look)
        return sight

    def _silence(self) -> str:
        brokers = self._run.log.brokers
        return f"{f'Kafka at {brokers}' if brokers else 'The log'} does not answer the monitor."
