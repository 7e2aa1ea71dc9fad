"""Decides how a topic's fields are read, from its first records."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle

from ..batch import Rejected
from ..columns.cells import MISSING, canonical_names
from ..columns.convert import convert
from ..columns.infer import class_order, infer_layout
from ..columns.layout import ROLES, UNLISTED, Layout
from ..columns.targets import check_late, label_columns
from ..dataset import DataSettings
from ..errors import InputError, suggestion
from ..log.interface import Cancelled, Position
from ..log.kafka.log import KafkaLog
from ..tables.names import fold
from ..tasks import TASKS
from ..transport.dead_letters import commonest_reasons
from .decoder import Decoder
from .json_messages import Fields, fields_of, is_filled, piece_of
from .reader import TopicReader, partitions_of
from .settings import LabelSettings

_log = logging.getLogger(__name__)
_SAMPLE_BYTES = 64 << 20
_RARE = 0.02
"""A field in a smaller share of the sample is taken for a slip, unless the config names it."""
_RARE_SHOWN = 20
_HOPELESS = 1000


def sample_topic(
    log: KafkaLog,
    settings: DataSettings,
    decoder: Decoder,
    cancelled: threading.Event | None,
    wanted: Callable[[Fields], bool] = lambda _: True,
    tell: Callable[[str, Position], None] = lambda *_: None,
) -> list[Fields] | None:
    """The first records. Without `cancelled` it does not wait, and gives None for too few."""
    reader = TopicReader(log, str(settings.topic), {})
    if settings.stop_at_end:
        reader.stop_at_the_end()
    rows: list[Fields] = []
    bad: list[Rejected] = []
    size, told = 0, False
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
    field, cells = labels.label or own, list(data.classes) if _of_classes(data) else []
    partitions_of(log, labels.topic)
    rows = sample(data, wanted=lambda r: apart or not is_filled(r, own))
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


def layout_of(rows: list[Fields], settings: DataSettings, *, as_stated: bool) -> Layout:
    """With `as_stated`, a feature is a category only if `data.categorical` says so."""
    topic, counts = str(settings.topic), Counter(name for row in rows for name in row)
    listed = (*settings.attributes, *settings.ignore, *settings.numeric, *settings.categorical)
    roles = [name for role in ROLES if (name := getattr(settings, role))]
    roles += label_columns(str(settings.label), settings.task, counts)
    texts = filter(None, (settings.text, settings.prompt))
    named = set(map(fold, (*roles, *listed, *settings.features, *texts)))
    names = [n for n, count in counts.items() if count >= _RARE * len(rows) or fold(n) in named]
    rare = sorted(counts.keys() - names)[:_RARE_SHOWN]
    order = _features(topic, settings, names, roles) if rows else []
    if order:
        settings = _with_only(order, names, settings, as_stated)
    if settings.classes and _of_classes(settings):  # the label's values need not look like classes
        settings = settings.model_copy(
            update={"categorical": (*settings.categorical, settings.label)}
        )
    piece = piece_of(topic, rows, names, ())
    try:
        layout = infer_layout([piece], settings, more_to_come=True)
    except InputError as error:
        if as_stated and "data.numeric lists it" in str(error):  # not by the user's doing
            raise InputError(
                f"{str(error).partition(': data.numeric')[0]}: most of its values are not numbers. "
                "List it in data.categorical, or take it out of data.features."
            ) from None
        raise
    left_out = layout.left_out | dict.fromkeys(rare, "hardly any record has it")
    if order:
        by_name = {feature.name: feature for feature in layout.features}
        if unusable := [name for name in order if name not in by_name]:
            raise InputError(
                f"topic {topic!r}: {unusable[0]!r} of data.features cannot be a feature: "
                f"{left_out.get(unusable[0])}."
            )
        layout = replace(layout, features=tuple(by_name[name] for name in order))
        left_out = dict.fromkeys(left_out, UNLISTED)
    layout = replace(layout, left_out=left_out, warnings=_lasting(layout.warnings))
    if not _of_classes(settings):
        return layout
    if settings.classes:
        return replace(layout, classes=class_names(settings))
    # A bad record's label must not take up a class.
    sound = convert(piece, replace(layout, classes=()), most_classes=len(layout.classes))
    return replace(layout, classes=class_order(sound.layout.classes))


def class_names(settings: DataSettings) -> tuple[str, ...]:
    names = canonical_names(settings.classes, MISSING)
    if len(set(names) - {None}) < max(2, len(names)):
        raise InputError(
            "data.classes must list two or more different labels, and none that stands for a "
            "missing value, such as NA."
        )
    return tuple(names)


def _of_classes(settings: DataSettings) -> bool:
    return TASKS[settings.task].target == "class"


def _features(topic: str, settings: DataSettings, names: list[str], roles: list[str]) -> list[str]:
    known, order = {fold(name): name for name in names}, []
    for wanted in settings.features:
        if (name := wanted if wanted in names else known.get(fold(wanted))) is None:
            raise InputError(
                f"topic {topic!r}: no sampled record has the field {wanted!r}, which data.features "
                f"names. {suggestion(wanted, names)[:500]}"
            )
        if name in order or fold(name) in map(fold, roles):
            raise InputError(
                f"data.features lists {wanted!r} twice, or it is also the label, id, group, "
                "cohort, time, domain or match. Remove it."
            )
        order.append(name)
    return order


def _with_only(
    order: list[str], names: list[str], settings: DataSettings, as_stated: bool
) -> DataSettings:
    categorical = set(map(fold, settings.categorical))
    numeric = [name for name in order if as_stated and fold(name) not in categorical]
    ignore = sorted(set(names) - set(order))
    return settings.model_copy(
        update={"numeric": (*settings.numeric, *numeric), "ignore": (*settings.ignore, *ignore)}
    )


def _lasting(warnings: tuple[str, ...]) -> tuple[str, ...]:
    """The sample's counts of unlabelled records and long texts say little about the stream."""
    return tuple(w for w in warnings if "have no label" not in w and "are cut" not in w)
