"""What a study gives the machinery, and its grid once `--set` and `--only` are applied."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..monitor.readings import Findings
from ..streams.errors import InputError, suggestion
from ..streams.registry import resolve
from . import STUDIES
from .cells import SECTIONS, Cell, Parts, Setup, Step
from .records import Records
from .results import Results
from .sections import Report
from .timing import Seconds

Table = dict[str, Any]
Configure = Callable[[Table, Sequence[str]], Any]
"""Makes a run's config from a table and the values of `--set`."""

_OPTIONAL = ("federation", "dp")


@dataclass(frozen=True)
class Draft:
    """A `Cell` with the table that its settings start from.

    Without `holdout.share`, every record is trained on. `--set` changes `[federation]` and `[dp]`
    only where the table has them.
    """

    name: str
    labels: Mapping[str, str]
    steps: tuple[str, ...]
    table: Table
    seeds: int = 1
    files: str | None = None
    unused: Collection[str] = ()
    """Keys that `--set` leaves alone in this cell, since they are for others."""


@dataclass(frozen=True)
class Study:
    presets: Mapping[str, Callable[[], Iterable[Draft]]]
    refusal: Callable[[str], str | None]
    """Why `--set` may not change a key: the grid varies it, or the study would ignore it."""
    train: Callable[
        [Step, Records, Parts | None, Callable[[float], None]], tuple[Findings, Parts | None]
    ]
    """Goes on from the parent's snapshot, if there is a parent, and tells the share that is done.
    It gives its measurements, and a snapshot if a step may follow."""
    estimate: Callable[[Cell], Seconds]
    """The time of one step."""
    report: Callable[[Results], Report]


def lay_out(
    study: Study,
    preset: str,
    overrides: Sequence[str],
    only: Sequence[str],
    configure: Configure,
    data: Sequence[str] = (),
) -> tuple[list[Cell], list[Cell]]:
    """The whole grid, and the chosen cells.

    A cell that cannot take the overrides, as DP cannot take some, is a fault only if it is chosen.
    """
    if preset not in study.presets:
        raise InputError(f"there is no preset {preset!r}. {suggestion(preset, study.presets)}")
    drafts = list(study.presets[preset]())
    names = _chosen([draft.name for draft in drafts], only)
    keys = [_checked(study, drafts, override, configure) for override in overrides]
    paths, cells, faults = _paths(drafts, data), [], {}
    for draft in drafts:
        own = [each for each, key in zip(overrides, keys, strict=True) if _applies(key, draft)]
        own += paths.get(draft.files, ())
        try:
            config = configure(draft.table, own)
        except InputError as error:
            faults[draft.name] = error
            continue
        if config.learner.river:
            raise InputError(f"studies train torch models, and {config.learner.model} is river's.")
        held_out = "share" in draft.table.get("holdout", {})
        for override in own:
            key, _, value = (part.strip() for part in override.partition("="))
            held_out = bool(value) if key == "holdout.share" else held_out
        setup = Setup(held_out=held_out, **{name: getattr(config, name) for name in SECTIONS})
        cells.append(Cell(draft.name, draft.labels, draft.steps, setup, draft.seeds, draft.files))
    if wrong := [name for name in names if name in faults]:
        if len(wrong) == len(names):
            raise faults[wrong[0]]
        raise InputError(f"in the cell {wrong[0]}: {faults[wrong[0]]} Or choose cells with --only.")
    return cells, [cell for cell in cells if cell.name in names]


def _checked(study: Study, drafts: Sequence[Draft], override: str, configure: Configure) -> str:
    key = override.partition("=")[0].strip()
    section, _, name = key.partition(".")
    model: Any = Setup.model_fields[section].annotation if section in SECTIONS else None
    if model is None or name not in model.model_fields:
        configure({}, [override])  # for a mistyped key, the config has the better words
        reason = f"a study takes keys of the sections {', '.join(SECTIONS)}"
        reason = "choose seeds with --seeds" if key == "seed" else reason
    elif not any(_applies(key, draft) for draft in drafts):
        reason = "no cell of this preset uses it"
    elif (reason := study.refusal(key)) is None:
        return key
    raise InputError(f"--set cannot change {key} here: {reason}.")


def _applies(key: str, draft: Draft) -> bool:
    section = key.partition(".")[0]
    return key not in draft.unused and (section not in _OPTIONAL or section in draft.table)


def _paths(drafts: Sequence[Draft], data: Sequence[str]) -> dict[str | None, list[str]]:
    """The values of `--data` as overrides, by the name of the files that they are for."""
    names, paths = list(dict.fromkeys(draft.files for draft in drafts if draft.files)), {}
    for given in data:
        name, _, path = given.partition("=") if names else (None, "", given)
        if names and not (name in names and path):
            raise InputError(
                f"--data takes NAME=PATH in this study, not {given!r}. The names of this preset "
                f"are {', '.join(names)}."
            )
        # As a TOML string, since a bare path that begins with a bracket would be read as a list.
        paths[name] = [f"data.path={json.dumps(path, ensure_ascii=False)}"]
    return paths


def _chosen(names: Sequence[str], only: Sequence[str]) -> list[str]:
    """Those that have every word of some pattern.

    >>> _chosen(["central/AB", "central/BA", "clients-2/AB", "clients-2/BA"], ["AB/cl*,central"])
    ['central/AB', 'central/BA', 'clients-2/AB']
    """
    found = set() if only else set(names)
    for pattern in (each.strip() for option in only for each in option.split(",")):
        words = pattern.lower().strip("/").split("/")
        matching = [
            name
            for name in names
            if all(any(fnmatchcase(own, w) for own in name.lower().split("/")) for w in words)
        ]
        if not matching:
            known = dict.fromkeys(word for name in names for word in name.split("/"))
            raise InputError(
                f"--only {pattern!r} matches no cell. Cells are named like {names[0]}, from these "
                f"words: {', '.join(known)}."
            )
        found.update(matching)
    return [name for name in names if name in found]


def load_study(name: str) -> Study:
    return resolve(name, STUDIES, "study")
