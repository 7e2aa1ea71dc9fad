"""Decides how a topic's fields are read, from its first records."""

from collections import Counter
from dataclasses import replace

from ..columns.cells import MISSING, canonical_names
from ..columns.convert import convert
from ..columns.infer import class_order, infer_layout
from ..columns.layout import ROLES, UNLISTED, Layout
from ..columns.targets import label_columns
from ..dataset import DataSettings
from ..errors import InputError, suggestion
from ..tables.names import fold
from ..tasks import TASKS
from .json_messages import Fields, piece_of

_RARE = 0.02
"""A field in a smaller share of the sample is taken for a slip, unless the config names it."""
_RARE_SHOWN = 20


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
    if settings.classes and of_classes(settings):  # the label's values need not look like classes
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
    if not of_classes(settings):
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


def of_classes(settings: DataSettings) -> bool:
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
