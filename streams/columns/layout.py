"""How each column of a table is read. It is decided once, and can be stored as JSON."""

import math
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Literal

from ..dataset import Schema
from ..formats import Format, unchanged
from ..storage.checksums import load_sealed, seal
from ..tables.source import quoted
from ..tasks import DEFAULT, TASKS
from .cells import MISSING

FORMAT = Format(unchanged)
"""Version 2 has tasks, texts and typed tables."""

Role = Literal["label", "id", "group", "cohort", "time", "domain", "match"]
ROLES: dict[Role, str] = {
    "label": "the label",
    "id": "the id",
    "group": "the group, whose records share one role",
    "cohort": "the cohort",
    "time": "the time",
    "domain": "the domain",
    "match": "the match",
}
_SHOWN = 5
IGNORED, UNLISTED, EMPTY = "data.ignore lists it", "data.features does not list it", "it is empty"
TEXT_ALONE = "the model sees only the text"
"""Reasons to leave a column out that give a verdict no caveat."""
_MEANT = IGNORED, UNLISTED, EMPTY, TEXT_ALONE


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "category", "list", "image", "pixels", "text", "sparse"]
    """A `list` gives a number for each element. `pixels` are an image of whole numbers to 255."""
    shape: tuple[int, ...] = ()
    """Of one cell, as the table holds it."""
    unit: str = ""
    """The currency or the like that a number is written with; `mark` is then its decimal mark."""
    mark: str = "."

    @property
    def is_image(self) -> bool:
        return self.kind in ("image", "pixels")

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] <= 4 < self.shape[2]

    @property
    def image_shape(self) -> tuple[int, ...]:
        if self.channels_first:
            return (*self.shape[1:], self.shape[0])
        return (*self.shape, 1)[:3]


@dataclass(frozen=True)
class Layout:
    roles: dict[Role, str]
    """The column of each role that the table has. None of them is a feature."""
    features: tuple[Feature, ...]
    """In the order of a batch's `x`. An image or a text is the only one."""
    classes: tuple[str, ...]
    """Canonical text; a record's `y` is a place in it. It only ever grows at the end."""
    attributes: tuple[str, ...] = ()
    """Columns that slice the audit. They may be features too."""
    period: Literal["day", "week", "month"] = "month"
    time_format: str = "iso"
    left_out: dict[str, str] = field(default_factory=dict)
    """Each column that is not used, and why."""
    warnings: tuple[str, ...] = ()
    """Sentences for the user about what was seen when the layout was inferred."""
    task: str = DEFAULT
    targets: tuple[Feature, ...] = ()
    """Where the label is numbers: an amount, or the zeros and ones of several labels."""
    scale: tuple[float, ...] = ()
    bands: tuple[float, ...] = ()
    prompt: str | None = None
    missing: tuple[str, ...] = MISSING
    """The texts that stand for no label, name or category."""

    @property
    def columns(self) -> set[str]:
        """All that are read."""
        named = (each.name for each in (*self.features, *self.targets))
        return {*self.roles.values(), *self.attributes, *named, *self.free_texts}

    @property
    def free_texts(self) -> tuple[str, ...]:
        """The columns of the text and its prompt, if the model reads text."""
        first = self.features[0]
        return tuple(filter(None, (first.name, self.prompt))) if first.kind == "text" else ()

    def schema(self, slots: int = 0) -> Schema:
        """`slots` pads the classes, so that a model has outputs for those still to come."""
        slots *= TASKS[self.task].target == "class"
        spare = (f"(class {number + 1})" for number in range(len(self.classes), slots))
        first, target = self.features[0], {"scale": self.scale, "bands": self.bands}
        schema = partial(Schema, (*self.classes, *spare), task=self.task, **target)
        if first.is_image:
            return schema(first.image_shape)
        if first.kind == "text":
            return schema(first.shape, text=True)
        names, categorical = [], []
        for feature in self.features:
            if feature.kind == "category":
                categorical.append(len(names))
            places = range(math.prod(feature.shape))
            names += [f"{feature.name}[{at}]" for at in places] if feature.shape else [feature.name]
        return schema((len(names),), tuple(names), tuple(categorical))

    def sentences(self) -> list[str]:
        """One for each column, on how it is read."""
        uses: dict[str, list[str]] = {}
        for role, name in self.roles.items():
            uses.setdefault(name, []).append(ROLES[role] + self._detail(role))
        for feature in self.features:
            uses.setdefault(feature.name, []).append(_describe(feature))
        for target in self.targets[1:]:
            uses.setdefault(target.name, []).append("another of the labels")
        if self.prompt:
            uses.setdefault(self.prompt, []).append("the prompt")
        for name in self.attributes:
            uses.setdefault(name, []).append("an attribute that slices the audit")
        for name, reason in self.left_out.items():
            uses.setdefault(name, []).append(f"not a feature: {reason}")
        return [f"{quoted(name)} is {', and '.join(said)}." for name, said in uses.items()]

    def caveat(self) -> str:
        """What a verdict must say of the columns that privdrift itself left out, if any."""
        names = [n for n, why in self.left_out.items() if why not in _MEANT]
        if not names:
            return ""
        shown = [*map(quoted, names[:_SHOWN])]
        shown += [f"{len(names) - _SHOWN:,} more"] if names[_SHOWN:] else []
        if len(shown) == 1:
            what, them = f"column {shown[0]}", "it"
        else:
            what, them = f"columns {', '.join(shown[:-1])} and {shown[-1]}", "them"
        return (
            f"privdrift left the {what} out of the features, so the verdict does not cover a "
            f"model that reads {them}."
        )

    def state(self) -> dict[str, Any]:
        """JSON values, which `parse` reads back."""
        return seal(FORMAT.write(asdict(self)))

    @staticmethod
    def parse(state: dict[str, Any]) -> "Layout":
        state = load_sealed(state, FORMAT, "the stored layout of the columns")
        fields = {k: tuple(v) if isinstance(v, list) else v for k, v in state.items()}
        for name in ("features", "targets"):
            stored = state.get(name, ())
            fields[name] = tuple(Feature(**f | {"shape": tuple(f["shape"])}) for f in stored)
        return Layout(**fields)  # pyright: ignore[reportArgumentType]

    def _detail(self, role: Role) -> str:
        if role == "time":
            return f", which makes a cohort of each {self.period}"
        target = TASKS[self.task].target
        if role != "label" or target == "text":
            return ""
        if target == "amount":
            return ", an amount with mean {:.4g} and standard deviation {:.4g}".format(*self.scale)
        names = ", ".join(map(quoted, self.classes[:_SHOWN]))
        more = ", ..." if len(self.classes) > _SHOWN else ""
        return f", with {len(self.classes):,} classes ({names}{more})"


def _describe(feature: Feature) -> str:
    if feature.is_image:
        return "an image of {} × {} pixels with {} channels".format(*feature.image_shape)
    if feature.kind == "sparse":
        return "a sparse row"
    if feature.kind == "list":
        return f"a list of {math.prod(feature.shape):,} numbers"
    return f"a number in {quoted(feature.unit)}" if feature.unit else f"a {feature.kind}"
