"""Reads a few messages of a user's topics, to learn what they look like before the run begins."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import cycle

from ..batch import Rejected
from ..columns.layout import ROLES, Layout
from ..columns.targets import check_late
from ..dataset import DataSettings
from ..errors import InputError, suggestion
from ..log.interface import Cancelled, Position
from ..log.kafka.log import KafkaLog
from ..tables.names import fold
from ..transport.dead_letters import commonest_reasons
from .decoder import Decoder
from .infer_layout import of_classes
from .json_messages import Fields, fields_of, is_filled
from .label_join import take_labels
from .reader import TopicReader, partitions_of
from .settings import LabelSettings
from .waiting import WaitingRoom

_log = logging.getLogger(__name__)
_SAMPLE_BYTES = 64 << 20
_HOPELESS = 1000
_LATEST_LABELS, _FEWEST_LABELS = 100, 10


def sample_topic(
    log: KafkaLog,
    settings: DataSettings,
    decoder: Decoder,
    cancelled: threading.Event | None,
    wanted: Callable[[Fields], bool] = lambda _: True,
    tell: Callable[[str, Position], None] = lambda *_: None,
    unwanted: str = "",
) -> list[Fields] | None:
    """The first records. Without `cancelled` it does not wait, and gives None for too few.

    `unwanted` is the fault, if it is one, of a topic with many messages of which none is wanted.
    """
    reader = TopicReader(log, str(settings.topic), {})
    if settings.stop_at_end:
        reader.stop_at_the_end()
    rows: list[Fields] = []
    bad: list[Rejected] = []
    size, passed, told = 0, 0, False
    while len(rows) < settings.sample and size < _SAMPLE_BYTES:
        tell(reader.topic, reader.position)
        records = reader.read(settings.sample - len(rows))
        decoded, letters = decoder.decode(records)
        bad += letters
        for record in (record for record in decoded if record.value is not None):
            if isinstance(found := fields_of(record), Rejected):
                bad.append(replace(found, content=""))
            elif wanted(found):
                rows.append(found)
                size += len(record.value)
            else:
                passed += 1
        if unwanted and not rows and passed >= settings.sample and reader.caught_up:
            raise InputError(unwanted)
        ended = reader.finished
        if len(bad) > len(rows) and (ended or len(bad) >= _HOPELESS):
            raise InputError(
                f"most records cannot be used ({len(bad):,} of {len(bad) + len(rows):,}): "
                f"{commonest_reasons(each.reason for each in bad)}. The first is at "
                f"{bad[0].place}. Name a topic of JSON objects, or set registry.url for one with "
                "schemas."
            )
        if ended:
            break
        if not records and reader.caught_up:
            if cancelled is None:
                return None
            if not told:
                told = True
                _log.info(
                    "Waiting for %d records (data.sample) in topic %r, to see its fields.",
                    *(settings.sample, settings.topic),
                )
            if cancelled.wait(0.2):
                raise Cancelled
    return rows


def sample_with_labels(
    log: KafkaLog,
    data: DataSettings,
    labels: LabelSettings,
    decoder: Decoder,
    cancelled: threading.Event | None,
    tell: Callable[[str, Position], None] = lambda *_: None,
) -> list[Fields] | None:
    """Records whose labels come later borrow some: only what labels look like matters here."""
    sample = partial(sample_topic, log, decoder=decoder, cancelled=cancelled, tell=tell)
    if labels.topic is None:
        return sample(data)
    own, apart = str(data.label), labels.topic != data.topic
    check_late(data.task, own)
    field, cells = labels.label or own, list(data.classes) if of_classes(data) else []
    partitions_of(log, labels.topic)
    if apart:
        rows = sample(data)
    else:
        fault = (
            f"every message of topic {data.topic!r} has a label, so its records cannot be told "
            "from its labels. List their fields as data.features, or leave out labels.topic."
        )
        rows = sample(
            data, wanted=(records := _Records(data)), unwanted=fault * (not data.features)
        )
        rows = rows and [*map(records.known, rows)]
    if rows is None:
        return None
    # Taken for a feature, it would give the label away.
    if odd := {name for row in rows for name in row if name != own and fold(name) == fold(own)}:
        raise InputError(f"with labels.topic, spell data.label exactly, as {min(odd)!r}.")
    if not cells:
        theirs = data.model_copy(update={"topic": labels.topic})
        found = sample(theirs, wanted=lambda r: apart or is_filled(r, own))
        if found is None:
            return None
        if not (cells := [row[field] for row in found if is_filled(row, field)]):
            offer = suggestion(field, {name for row in found for name in row}) if found else ""
            raise InputError(
                f"no message of topic {labels.topic!r} has a label in {field!r}. Check "
                f"labels.label, or list the labels as data.classes. {offer[:500]}".strip()
            )
    pairs = zip(rows, cycle(cells), strict=False)
    return [row if is_filled(row, own) else row | {own: cell} for row, cell in pairs]


class _Records:
    """Tells records from labels on a topic that has both, before there is a layout to go by."""

    def __init__(self, data: DataSettings) -> None:
        self._label, self._stated = str(data.label), set(map(fold, data.features))
        self._roles = {fold(name) for role in ROLES if (name := getattr(data, role))}
        self._seen: set[str] = set()

    def __call__(self, row: Fields) -> bool:
        filled = {fold(name) for name, cell in row.items() if cell is not None}
        if not is_filled(row, self._label):
            self._seen |= filled
            return True
        features = self._stated or self._seen - self._roles
        return 2 * len(filled & features) > len(features)

    def known(self, row: Fields) -> Fields:
        """Without the fields that come only with a label, which would give it away."""
        if self._stated or not is_filled(row, self._label):
            return row
        return {n: cell for n, cell in row.items() if fold(n) in self._seen | self._roles}


def check_labels(
    log: KafkaLog, labels: LabelSettings, decoder: Decoder, layout: Layout, most_classes: int
) -> None:
    """Refuse settings under which none of the newest labels can be used."""
    whole = TopicReader(log, str(labels.topic), {})
    start = {p: max(at, whole.ends[p] - _LATEST_LABELS) for p, at in whole.position.items()}
    reader, bad = TopicReader(log, whole.topic, start, whole.ends), list[Rejected]()
    with closing(sqlite3.connect(":memory:")) as db:
        while not reader.finished:
            decoded, letters = decoder.decode(reader.read(_LATEST_LABELS))
            messages = [message for message in decoded if message.value is not None]
            refused, _ = take_labels(WaitingRoom(db), messages, layout, most_classes, labels)
            if len(refused) < len(messages):
                return
            bad += letters + refused
    if len(bad) >= _FEWEST_LABELS:
        raise InputError(
            f"none of the newest {len(bad):,} messages of topic {labels.topic!r} is a label that "
            f"can be used: {commonest_reasons(each.reason for each in bad)}. Check labels.id, "
            "labels.label, data.classes and registry.url."
        )
