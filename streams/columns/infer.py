"""Decides a table's layout from its rows: all of them for a file, the first for a topic."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..dataset import DataSettings
from ..errors import InputError, suggestion
from ..tables.names import fold
from ..tables.piece import Piece
from ..tables.source import Source, quoted
from ..tasks import TASKS
from . import guesses
from .cells import MISSING, as_piece, class_order, column_of, header_rows
from .layout import IGNORED, ROLES, TEXT_ALONE, Feature, Layout, Role
from .limits import FOLDED, MAX_CLASSES, MAX_FEATURES, MAX_IMAGE_VALUES
from .profile import FOLLOWED, Profile
from .targets import TargetSurvey, label_columns
from .time_formats import TimeFormats
from .values import texts_of


def infer_layout(
    pieces: Iterable[Piece | pa.Table],
    settings: DataSettings,
    missing: tuple[str, ...] = MISSING,
    *,
    many_classes: bool = False,
    more_to_come: bool = False,
) -> Layout:
    """The layout of these rows, with the roles and overrides that `settings` name.

    Names match in any letter case or spacing. Raises `InputError` for a column that is not there,
    a label that cannot be classes, or records past a limit. There may be fewer than two classes.
    With `many_classes`, a label that hardly repeats is taken for classes too. With
    `more_to_come`, these are only the first rows of a stream.

    >>> table = pa.table({"age": [31, None], "town": ["Ayr", "Ely"], "paid": ["no", "yes"]})
    >>> print(*infer_layout([table], DataSettings(label="paid")).sentences(), sep="\\n")
    'paid' is the label, with 2 classes ('no', 'yes').
    'age' is a number.
    'town' is a category.
    """
    survey = _Survey(settings, missing, many_classes, more_to_come)
    for piece in pieces:
        survey.add(as_piece(piece))
    return survey.layout()


class _Survey:
    def __init__(
        self,
        settings: DataSettings,
        missing: tuple[str, ...],
        many_classes: bool,
        more_to_come: bool,
    ) -> None:
        self.settings, self.source, self.missing = settings, Source("the table"), missing
        self.of_classes = TASKS[settings.task].target == "class"
        self.targets = TargetSurvey(settings, missing)
        self.profiles: dict[str, Profile] = {}
        self.many_classes, self.more_to_come = many_classes, more_to_come
        self.times = TimeFormats()
        self.rows = self.texts = self.long_texts = 0

    def add(self, piece: Piece) -> None:
        if (repeated := header_rows(piece)).any():
            columns = {name: cells.filter(~repeated) for name, cells in piece.columns.items()}
            piece = replace(piece, rows=piece.rows[~repeated], columns=columns)
        settings, first = self.settings, not self.profiles
        self.source, self.rows = piece.source, self.rows + len(piece)
        label = settings.label and piece.find(settings.label)
        for name in piece.columns:
            if name not in self.profiles:
                most = MAX_CLASSES if name == label and self.of_classes else FOLLOWED
                self.profiles[name] = Profile(name, most, self.missing)
        if first and piece.source.separator is not None:
            self._roles()  # a CSV file gains no columns later, so a typo need not wait for its end
        texts = [name for name in (settings.text, settings.prompt) if name]
        skipped = {fold(name) for name in settings.ignore if not label or fold(name) != fold(label)}
        skipped.update(map(fold, texts))
        for name in piece.columns:
            if fold(name) not in skipped:
                self.profiles[name].add(piece)
        if texts:
            cells = [texts_of(piece, name)[0] for name in texts]
            sizes = (len("\n".join(row).encode()) for row in zip(*cells, strict=True))
            self.texts += sum(map(bool, cells[0]))
            self.long_texts += sum(size + len(texts) > settings.text_bytes for size in sizes)
        if settings.label and not self.of_classes:
            names = map(piece.find, label_columns(settings.label, settings.task, self.profiles))
            if profiles := [self.profiles[name] for name in names if name]:
                self.targets.add(piece, profiles)
        elif label and self.profiles[label].overflowed:
            guesses.check_label(self.profiles[label], self.source.name, trusted=self._trusts(label))
        if settings.time:
            self.times.add(column_of(piece, settings.time))

    def layout(self) -> Layout:
        if not self.rows:
            raise self.source.fault("there are no records. Give at least one.")
        roles, settings = self._roles(), self.settings
        labels = [self.profiles[name] for name in self._labels()]
        label, names = labels[0], {each.name for each in labels}
        target: dict[str, Any]
        if self.of_classes:
            trusted = self.many_classes or self._trusts(label.name)
            guesses.check_label(label, self.source.name, trusted=trusted)
            target, filled = {"classes": class_order(label.values.to_pylist())}, label.filled
        else:
            target, filled = self.targets.fields(labels, self.source), self.targets.filled
        features, left_out = self._features({*roles.values(), *names})
        units = {roles.get("group", roles.get("id")), *names}
        taken = {name for role, name in roles.items() if role not in ("id", "match")} | units
        warnings = [
            f"{quoted(name)} looks like an id, and about {profile.repeats:.2g} records share each "
            "of its values. If it stands for a person, name it as the group (--group, data.group): "
            "otherwise one person's records are both trained on and held out, which hides leakage."
            for name, profile in self.profiles.items()
            if name not in taken and guesses.may_be_a_group(profile)
        ]
        if unlabelled := self.rows - filled:
            warnings.append(
                f"{unlabelled:,} of {self.rows:,} records have no label (it is empty, or a mark "
                "such as NA). They count for data drift only."
            )
        if zone := self.times.unknown_zone:
            warnings.append(
                f"The zone {quoted(zone)} is unknown or stands for several, so its times count as "
                "they are written. Write zones as offsets, such as +01:00."
            )
        if self.long_texts:
            warnings.append(
                f"{self.long_texts:,} of {self.rows:,} texts are longer than data.text_bytes, "
                f"{settings.text_bytes:,}, and are cut."
            )
        warnings += guesses.lookalike_warnings(target["classes"])
        if self.of_classes and not self._trusts(label.name):
            warnings += guesses.amount_warnings(label)
        return Layout(
            roles,
            features,
            attributes=tuple(self._all("attributes")),
            period=settings.period,
            time_format=self._time_format(roles["time"]) if "time" in roles else "iso",
            left_out=left_out,
            warnings=tuple(warnings),
            task=settings.task,
            prompt=settings.prompt and self._find(settings.prompt, "prompt"),
            missing=self.missing,
            **target,
        )

    def _labels(self) -> list[str]:
        names = label_columns(str(self.settings.label), self.settings.task, self.profiles)
        key = "text" if self.settings.label == self.settings.text else "label"
        return [self._find(name, key) for name in names]

    def _roles(self) -> dict[Role, str]:
        if self.settings.label is None:
            raise self.source.fault(
                f"name the column to predict with --label or data.label. {self._offer('label')}"
            )
        named: dict[Role, str | None] = {role: getattr(self.settings, role) for role in ROLES}
        named["label"] = self._labels()[0]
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
        if self.settings.text:
            return self._text_alone(taken, ignored)
        for name, profile in self.profiles.items():
            if name in taken:
                continue
            if name in ignored:
                left_out[name] = IGNORED
            elif profile.sparse:
                features.append(Feature(name, "sparse", (FOLDED,)))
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

    def _text_alone(
        self, taken: set[str], ignored: Sequence[str]
    ) -> tuple[tuple[Feature, ...], dict[str, str]]:
        settings = self.settings
        text = self._find(str(settings.text), "text")
        if not self.texts:
            raise self.source.fault("no cell holds text. Name a column of texts.", column=text)
        used = {*taken, text, settings.prompt and self._find(settings.prompt, "prompt")}
        others = (name for name in self.profiles if name not in used)
        left_out = {name: IGNORED if name in ignored else TEXT_ALONE for name in others}
        return (Feature(text, "text", (settings.text_bytes,)),), left_out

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
            return self.times.chosen(more_to_come=self.more_to_come)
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
