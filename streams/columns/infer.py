"""Decides a table's layout from its rows: all of them for a file, the first for a topic."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from ..dataset import DataSettings
from ..errors import InputError, suggestion
from ..tables.names import fold
from ..tables.piece import Piece
from ..tables.source import Source, quoted
from . import guesses
from .cells import as_piece, column_of, header_rows
from .layout import IGNORED, ROLES, Feature, Layout, Role
from .limits import MAX_CLASSES, MAX_FEATURES, MAX_IMAGE_VALUES
from .profile import Profile
from .time_formats import TimeFormats


def infer_layout(pieces: Iterable[Piece | pa.Table], settings: DataSettings) -> Layout:
    """The layout of these rows, with the roles and overrides that `settings` name.

    Names match in any letter case or spacing. Raises `InputError` for a column that is not there,
    a label that cannot be classes, or records past a limit. There may be fewer than two classes.

    >>> table = pa.table({"age": [31, None], "town": ["Ayr", "Ely"], "paid": ["no", "yes"]})
    >>> print(*infer_layout([table], DataSettings(label="paid")).sentences(), sep="\\n")
    'paid' is the label, with 2 classes ('no', 'yes').
    'age' is a number.
    'town' is a category.
    """
    survey = _Survey(settings)
    for piece in pieces:
        survey.add(as_piece(piece))
    return survey.layout()


def class_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by their value, then words by the alphabet."""

    def key(name: str) -> tuple[float, str]:
        try:
            return (math.inf if math.isnan(value := float(name)) else value), name
        except ValueError:
            return math.inf, name

    return tuple(sorted(names, key=key))


class _Survey:
    def __init__(self, settings: DataSettings) -> None:
        self.settings, self.source = settings, Source("the table")
        self.profiles: dict[str, Profile] = {}
        self.times = TimeFormats()
        self.rows = 0

    def add(self, piece: Piece) -> None:
        if (repeated := header_rows(piece)).any():
            columns = {name: cells.filter(~repeated) for name, cells in piece.columns.items()}
            piece = replace(piece, rows=piece.rows[~repeated], columns=columns)
        settings, first = self.settings, not self.profiles
        self.source, self.rows = piece.source, self.rows + len(piece)
        label = settings.label and piece.find(settings.label)
        for name in piece.columns:
            if name not in self.profiles:
                self.profiles[name] = Profile(name, MAX_CLASSES) if name == label else Profile(name)
        if first and piece.source.separator is not None:
            self._roles()  # a CSV file gains no columns later, so a typo need not wait for its end
        skipped = {fold(name) for name in settings.ignore}
        for name in piece.columns:
            if name == label or fold(name) not in skipped:
                self.profiles[name].add(piece)
        if label and self.profiles[label].overflowed:
            guesses.check_label(self.profiles[label], self.source.name, trusted=self._trusts(label))
        if settings.time:
            self.times.add(column_of(piece, settings.time))

    def layout(self) -> Layout:
        if not self.rows:
            raise self.source.fault("there are no records. Give at least one.")
        roles, settings = self._roles(), self.settings
        label = self.profiles[roles["label"]]
        guesses.check_label(label, self.source.name, trusted=self._trusts(label.name))
        features, left_out = self._features(set(roles.values()))
        units = {roles.get("group", roles.get("id")), roles["label"]}
        taken = {name for role, name in roles.items() if role not in ("id", "match")} | units
        warnings = [
            f"{quoted(name)} looks like an id, and about {profile.repeats:.2g} records share each "
            "of its values. If it stands for a person, name it as the group (--group, data.group): "
            "otherwise one person's records are both trained on and held out, which hides leakage."
            for name, profile in self.profiles.items()
            if name not in taken and guesses.may_be_a_group(profile)
        ]
        if unlabelled := self.rows - label.filled:
            warnings.append(
                f"{unlabelled:,} of {self.rows:,} records have no label (it is empty, or a mark "
                "such as NA). They count for data drift only."
            )
        if zone := self.times.unknown_zone:
            warnings.append(
                f"The zone {quoted(zone)} is unknown or stands for several, so its times count as "
                "they are written. Write zones as offsets, such as +01:00."
            )
        classes = class_order(label.values.to_pylist())
        warnings += guesses.lookalike_warnings(classes)
        return Layout(
            roles,
            features,
            classes,
            tuple(self._all("attributes")),
            settings.period,
            self._time_format(roles["time"]) if "time" in roles else "iso",
            left_out,
            tuple(warnings),
        )

    def _roles(self) -> dict[Role, str]:
        if self.settings.label is None:
            raise self.source.fault(
                f"name the column to predict with --label or data.label. {self._offer('label')}"
            )
        named: dict[Role, str | None] = {role: getattr(self.settings, role) for role in ROLES}
        roles: dict[Role, str] = {r: self._find(name, r) for r, name in named.items() if name}
        for key in ("attributes", "ignore", "numeric", "categorical"):
            self._all(key)
        for role in ("id", "group"):
            if roles.get(role) == roles["label"]:
                raise InputError(f"the label cannot also be the {role}. Name another column.")
        return roles

    def _features(self, taken: set[str]) -> tuple[tuple[Feature, ...], dict[str, str]]:
        ignored, numeric, categorical = map(self._all, ("ignore", "numeric", "categorical"))
        features, left_out = [], {}
        for name, profile in self.profiles.items():
            if name in taken:
                continue
            if name in ignored:
                left_out[name] = IGNORED
            elif name not in categorical and (
                amounts := guesses.as_amounts(profile, self.source, declared=name in numeric)
            ):
                features.append(amounts)
            elif name in numeric and profile.others > profile.numbers:
                cause = "data.numeric lists it, but most of its cells are not numbers."
                raise self.source.fault(f"{cause} Correct them, or take it off.", column=name)
            elif profile.shape is None and (name in numeric or name in categorical):
                features.append(Feature(name, "number" if name in numeric else "category"))
            elif reason := guesses.why_left_out(profile):
                left_out[name] = reason
            else:
                features.append(guesses.feature_of(profile))
        if image := next((feature for feature in features if feature.is_image), None):
            left_out |= {f.name: "the model sees only the image" for f in features if f != image}
            features = [image]
        self._check_size(features, left_out)
        return tuple(features), left_out

    def _check_size(self, features: Sequence[Feature], left_out: dict[str, str]) -> None:
        if not features:
            reasons = "".join(f" {quoted(n)}: {why}." for n, why in list(left_out.items())[:5])
            raise self.source.fault(f"no column is left to learn from.{reasons}")
        size = sum(math.prod(feature.shape) for feature in features)
        limit = MAX_IMAGE_VALUES if features[0].is_image else MAX_FEATURES
        if size > limit:
            raise self.source.fault(
                f"a record has {size:,} values, more than the limit of {limit:,}. Shrink the "
                "records, or list columns in data.ignore."
            )

    def _time_format(self, name: str) -> str:
        try:
            return self.times.chosen()
        except InputError as error:
            raise self.source.fault(str(error), column=name) from None

    def _trusts(self, label: str) -> bool:
        return fold(label) in map(fold, self.settings.categorical)

    def _all(self, key: str) -> list[str]:
        return [self._find(name, key) for name in getattr(self.settings, key)]

    def _find(self, wanted: str, key: str) -> str:
        if wanted in self.profiles:
            return wanted
        found = [name for name in self.profiles if fold(name) == fold(wanted)]
        if len(found) != 1:
            cause = f"there is no column {quoted(wanted)}, which data.{key} names."
            raise self.source.fault(f"{cause} {self._offer(wanted)}")
        return found[0]

    def _offer(self, wanted: str) -> str:
        offer = suggestion(wanted, self.profiles)
        return offer if len(offer) < 500 else f"{offer[:500]}..."
