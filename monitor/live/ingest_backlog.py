"""The messages of a user's topic that wait for the ingest, and what became of the latest."""

from typing import Any

from ...streams.ingest.status import STATUS, last_status, shares
from ...streams.log.interface import as_position
from ...streams.log.kafka.connection import TRY_SECONDS
from ...streams.log.kafka.log import KafkaLog
from ...streams.transport.stream import Stream
from .stalls import Sight, Symptom

MOST_BAD = 0.2


class IngestBacklog:
    """Asks the brokers where the topic ends, since an ingest that is dead cannot say."""

    def __init__(self, topic: str, most_unlabelled: float, patience: float) -> None:
        self._topic, self._patience = topic, patience
        self._limits = {
            "unlabelled": (most_unlabelled, "have no label. Has its field been renamed?"),
            "bad": (MOST_BAD, "cannot be used. The dead-letter topic has the reasons."),
        }
        self._consumer: tuple[KafkaLog, Any] | None = None

    def look(self, stream: Stream, sight: Sight) -> None:
        log, topic = stream.log, self._topic
        assert isinstance(log, KafkaLog)
        note = last_status(stream) if log.partitions(stream.topic(STATUS)) else None
        if note and note["ended"]:
            return
        for kind, share in shares(note).items() if note else ():
            most, fault = self._limits[kind]
            sight.add("message_share", share, kind)
            sentence = f"{share:.0%} of the latest messages of topic {topic!r} {fault}"
            sight.suspect(kind, [Symptom(kind, self._patience, sentence)] if share > most else [])
        log.partitions(topic)  # there may be more than before
        ends = log.end(topic)
        firsts, stable = self._readable(log, len(ends))
        held = {p: ends[p] - stable[p] for p in ends if ends[p] > stable[p]}
        sight.add("held_back_messages", count := sum(held.values()))
        sentence = f"An open transaction holds back {count:,} offsets of topic {topic!r}."
        sight.suspect(
            "transaction", (Symptom((p, stable[p]), self._patience, sentence) for p in held)
        )
        if note:
            position = as_position(note["position"])
            waiting = sum(max(0, stable[p] - max(firsts[p], position.get(p, 0))) for p in ends)
            sight.add("backlog_records", waiting, "ingest")
            sentence = (
                f"The ingest has {waiting:,} offsets of topic {topic!r} waiting, and reads none. "
                "Is `privdrift replay` or `privdrift gate` running?"
            )
            symptom = Symptom(sum(position.values()), self._patience, sentence)
            sight.suspect("ingest", [symptom] if waiting else [])

    def _readable(self, log: KafkaLog, partitions: int) -> list[dict[int, int]]:
        """Each partition's first offset, and the first that an open transaction holds back."""
        with log.brokers.faults(f"read topic {self._topic!r}"):
            if self._consumer is None or self._consumer[0] is not log:
                self._consumer = log, log.brokers.new_consumer(isolation_level="read_committed")
            consumer = self._consumer[1]
            places = [log.place(self._topic, partition) for partition in range(partitions)]
            answers = (
                log.brokers.patiently(ask, places, TRY_SECONDS * 1000)
                for ask in (consumer.beginning_offsets, consumer.end_offsets)
            )
            return [{place.partition: at for place, at in each.items()} for each in answers]
