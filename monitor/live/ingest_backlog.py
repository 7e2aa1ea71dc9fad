"""The messages of a user's topics that wait for the ingest, and what became of the latest."""

from typing import Any

from ...streams.ingest.reader import is_remade
from ...streams.ingest.status import STATUS, last_status, shares
from ...streams.log.interface import as_position
from ...streams.log.kafka.connection import TRY_SECONDS
from ...streams.log.kafka.log import KafkaLog
from ...streams.transport.stream import Note, Stream
from .stalls import Sight, Symptom

MOST_BAD, MOST_UNJOINED = 0.2, 0.9


class IngestBacklog:
    """Asks the brokers where the topics end, since an ingest that is dead cannot say."""

    def __init__(
        self, topic: str, most_unlabelled: float, patience: float, labels: str | None = None
    ) -> None:
        """`labels` is the topic of late labels."""
        self._topics, self._patience = list(dict.fromkeys([topic, labels or topic])), patience
        lack = "expired without a label." if labels else "have no label."
        unusable = "cannot be used. The dead-letter topic has the reasons."
        self._limits = {
            "unlabelled": (
                most_unlabelled,
                f"records of topic {topic!r} {lack} Has its field been renamed?",
            ),
            "unjoined": (
                max(MOST_UNJOINED, most_unlabelled),
                f"labels of topic {labels!r} match no record. Have their ids changed?",
            ),
            "second": (
                max(MOST_UNJOINED, most_unlabelled),
                f"labels of topic {labels!r} are not used, since the records come with one. Has "
                "their label's field a default?",
            ),
            "bad_labels": (MOST_BAD, f"messages of topic {labels!r} {unusable}"),
            "bad": (MOST_BAD, f"messages of {_named(self._topics)} {unusable}"),
        }
        self._consumer: tuple[KafkaLog, Any] | None = None

    def look(self, stream: Stream, sight: Sight) -> None:
        log = stream.log
        assert isinstance(log, KafkaLog)
        note = (last_status(stream) if log.partitions(stream.topic(STATUS)) else None) or {}
        if not note.get("ended"):
            self._look_at_shares(note, sight)
            self._look_at_topics(log, note, sight)

    def _look_at_shares(self, note: Note, sight: Sight) -> None:
        found = shares(note)
        # A backlog of labels may begin long before the oldest record, and labels may come twice.
        telling = {
            "unjoined": note.get("caught_up"),
            "second": found.pop("whole", 0) > MOST_UNJOINED,
        }
        for kind, share in found.items():
            most, fault = self._limits[kind]
            sight.add("message_share", share, kind)
            symptoms = sight.symptoms.setdefault("bad" if "bad" in kind else "unlabelled", [])
            if share > most and telling.get(kind, True):
                symptoms.append(Symptom(kind, self._patience, f"{share:.0%} of the latest {fault}"))

    def _look_at_topics(self, log: KafkaLog, note: Note, sight: Sight) -> None:
        positions = note.get("positions") or {topic: {} for topic in self._topics}
        held_back, transactions, waiting, lost = 0, [], {}, []
        for topic in self._topics:
            if not log.partitions(topic):  # which also notices more than before
                lost.append(f"Kafka has no topic {topic!r}, so nothing new is learned or audited.")
                continue
            ends, at = log.end(topic), as_position(positions.get(topic, {}))
            past = any(offset > ends.get(p, 0) for p, offset in at.items())
            if past or is_remade(note.get("identities", {}).get(topic), log.identity(topic)):
                lost.append(f"Topic {topic!r} was deleted and made again. Start a new run.")
                at = {}
            firsts, stable = self._readable(log, topic, len(ends))
            held = {p: ends[p] - stable[p] for p in ends if ends[p] > stable[p]}
            held_back += (count := sum(held.values()))
            sentence = f"An open transaction holds back {count:,} offsets of topic {topic!r}."
            transactions += [Symptom((topic, p, stable[p]), self._patience, sentence) for p in held]
            waiting[topic] = sum(max(0, stable[p] - max(firsts[p], at.get(p, 0))) for p in ends)
        sight.add("held_back_messages", held_back)
        sight.suspect("transaction", transactions)
        sight.add("backlog_records", sum(waiting.values()), "ingest")
        # While it waits for its sample of one topic, the ingest is not expected to read the other.
        due = {topic: count for topic, count in waiting.items() if count and topic in positions}
        cause = "Is `privdrift replay` or `privdrift gate` running?"
        if "wait" in note:
            cause = f"It last said that {note['wait']}"
        count, behind = sum(due.values()), _named([*due])
        sentence = f"The ingest has {count:,} offsets of {behind} waiting, and reads none. {cause}"
        # One mark for both, since either topic may stand still while the other catches up.
        read = sum(offset for position in positions.values() for offset in position.values())
        sentences = lost or [sentence] * bool(count)
        sight.suspect("ingest", [Symptom(read, self._patience, each) for each in sentences])

    def _readable(self, log: KafkaLog, topic: str, partitions: int) -> list[dict[int, int]]:
        """Each partition's first offset, and the first that an open transaction holds back."""
        with log.brokers.faults(f"read topic {topic!r}"):
            if self._consumer is None or self._consumer[0] is not log:
                self._consumer = log, log.brokers.new_consumer(isolation_level="read_committed")
            consumer = self._consumer[1]
            places = [log.place(topic, partition) for partition in range(partitions)]
            answers = (
                log.brokers.patiently(ask, places, TRY_SECONDS * 1000)
                for ask in (consumer.beginning_offsets, consumer.end_offsets)
            )
            return [{place.partition: at for place, at in each.items()} for each in answers]


def _named(topics: list[str]) -> str:
    return " and ".join(f"topic {topic!r}" for topic in topics)
