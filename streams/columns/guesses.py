"""What a column is, judged by its name and its profile."""

import re
from collections.abc import Iterable
from typing import Literal

from ..errors import InputError
from ..tables.names import fold
from ..tables.source import Source, quoted
from .layout import EMPTY, Feature
from .limits import MAX_CLASSES
from .profile import Profile

_FEW = 20
_MANY = 100
_FEWEST_AMOUNTS = 6
_AMOUNT_WORDS = {
    *("minutes", "hours", "days", "weeks", "months", "years", "age", "duration", "length", "stay"),
    *(
        "los",
        "time",
        "count",
        "cnt",
        "num",
        "total",
        "amount",
        "quantity",
        "price",
        "cost",
        "visits",
    ),
}
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "mrn", "ssn", "email"}
_UNITS = r"(patient|subject|user|customer|client|person|member|participant|account|row|record)"
_ID_NAME = re.compile(
    rf"{_UNITS}(id|no|nr|nbr|num|number|key|name)?|index|idx|unnamed0|indexlevel0"
)
_ADD = "List it in data.numeric or data.categorical to use it"


def why_left_out(profile: Profile) -> str | None:
    """The reason, if a model should not see this column unless the user says so."""
    if not profile.filled:
        return EMPTY
    if profile.shape is not None:
        return None
    if profile.share_matching(r"^[\[{]") > 0.9:
        return "it holds nested values. Give each a column of its own"
    if profile.holds_dates:
        return "it holds times. Name it as the time to make cohorts of it"
    different = len(profile.values)
    if different > _FEW and profile.holds_amounts and not _is_named_as_id(profile):
        if profile.amounts.unit():
            return "its amounts read two ways. Give --decimal point or --decimal comma"
        return "it holds numbers in several units or currencies. Convert them to one"
    if _is_named_as_id(profile) and (different > _MANY or profile.repeats < 1.05):
        return f"it looks like an id. {_ADD}"
    if kind_of(profile) == "number":
        dense = profile.high - profile.low < 1.2 * profile.filled
        if profile.whole and dense and profile.repeats == 1 and different > _FEW:
            return f"it looks like a row number. {_ADD}"
    elif different > _FEW and profile.repeats < 2:
        return f"it looks like an id or free text. {_ADD}, or name it with --text"
    return None


def as_amounts(profile: Profile, source: Source, *, declared: bool) -> Feature | None:
    """The column as numbers, if it has one unit and a plain notation. It may be `declared` so."""
    unit, mark = profile.amounts.unit(), profile.amounts.mark(source)
    if not (profile.holds_amounts and unit and mark):
        return None
    # Among few values, 2B is a code, and "none" a level.
    odd = profile.others - profile.amounts.units.total() > 0.01 * profile.filled
    levels = len(profile.values) <= _FEW and (unit.isalpha() or odd)
    if not declared and (levels or _is_named_as_id(profile)):
        return None
    return Feature(profile.name, "number", unit=unit, mark=mark)


def kind_of(profile: Profile) -> Literal["number", "category"]:
    # Among few values, one such as "3+" is a level and not a typing error.
    levels = len(profile.values) <= _FEW and profile.others > 0.01 * profile.filled
    return "number" if profile.numbers > profile.others and not levels else "category"


def feature_of(profile: Profile) -> Feature:
    shape = profile.shape
    if shape is None:
        return Feature(profile.name, "category" if _is_named_as_id(profile) else kind_of(profile))
    if is_image_shape(shape):
        pixels = profile.whole and profile.low >= 0 and 1 < profile.high <= 255
        return Feature(profile.name, "pixels" if pixels else "image", shape)
    return Feature(profile.name, "list", shape)


def is_image_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 or (len(shape) == 2 and min(shape) >= 8)


def may_be_a_group(profile: Profile) -> bool:
    """Whether it looks like an id, and rows share its values."""
    if profile.shape is not None or profile.repeats < 1.05 or profile.holds_dates:
        return False
    if _is_named_as_id(profile):
        return len(profile.values) > 10
    coded = kind_of(profile) == "category" and profile.share_matching(r"^\S*(\d\d|@)\S*$") > 0.9
    return coded and len(profile.values) > _MANY


def lookalike_warnings(classes: Iterable[str]) -> list[str]:
    """On the first two classes that differ only in letter case, spacing or a final full stop."""
    seen: dict[str, str] = {}
    for name in classes:
        if (first := seen.setdefault(fold(name).rstrip("."), name)) != name:
            return [
                f"The labels {quoted(first)} and {quoted(name)} are read as two classes. If they "
                "are one, spell them alike."
            ]
    return []


def amount_warnings(profile: Profile) -> list[str]:
    """For whole numbers that are named as a quantity, or that thin out as counts do."""
    if kind_of(profile) != "number" or (different := len(profile.values)) < _FEWEST_AMOUNTS:
        return []
    gaps = profile.high - profile.low + 1 > different
    counts = different >= 2 * _FEWEST_AMOUNTS and (gaps or profile.thins_out)
    if not (counts or _AMOUNT_WORDS.intersection(_words(profile.name))):
        return []
    return [
        f"The label {quoted(profile.name)} looks like an amount, from {profile.low:g} to "
        f"{profile.high:g}, but is read as {different:,} classes. If a near miss is better than a "
        "far one, give --task regression."
    ]


def check_label(profile: Profile, place: str, *, trusted: bool) -> None:
    """Refuse a column that cannot be classes. A `trusted` one need only keep to the limit."""
    different, where = len(profile.values), f"{place}, column {quoted(profile.name)}"
    if profile.shape is not None:
        raise InputError(f"{where}: the label is a list. Give one class, or --task multilabel.")
    if not trusted and different > _FEW:
        sparse = profile.high - profile.low > 2 * different and profile.repeats < _FEW
        if kind_of(profile) == "number" and (not profile.whole or sparse):
            raise InputError(
                f"{where}: the label looks like a regression target, with at least {different:,} "
                f"different numbers from {profile.low:g} to {profile.high:g}. Give --task "
                "regression or, if they are classes, list the column in data.categorical."
            )
        if profile.repeats < 1.5 and not profile.overflowed:
            raise InputError(
                f"{where}: almost every record has a label of its own, as with an id or a "
                "regression target. Name the column of classes, give --task regression, or list "
                "this one in data.categorical."
            )
    if profile.overflowed:
        raise InputError(
            f"{where}: the label has more classes than the limit of {MAX_CLASSES:,}. Check that "
            "it is the right column."
        )


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _is_named_as_id(profile: Profile) -> bool:
    words = _words(profile.name)
    named = words[0] == "id" or words[-1] in _ID_WORDS or _ID_NAME.fullmatch("".join(words))
    return bool(named) and (profile.whole or kind_of(profile) == "category")
