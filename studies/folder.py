"""A study's folder: what it was started with, and that only one command writes to it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from ..streams.errors import InputError
from ..streams.formats import Format
from ..streams.storage.atomic import write_atomically
from ..streams.storage.checksums import dump_sealed, load_sealed, naming_damage
from . import STUDIES
from .cells import Cell, Setup
from .records import fingerprint
from .store import StepStore

FORMAT = Format()
_FILE = "study.json"
_LOCK = "study.lock"


@dataclass(frozen=True)
class Plan:
    study: str
    preset: str
    cells: Sequence[Cell]
    """The whole grid, whichever cells were chosen."""
    seeds: int
    """The most that `--seeds` has asked for. They count from 1."""
    data: Mapping[str, str]
    """The fingerprint of each data set that was used, by its settings."""

    def seeds_of(self, cell: Cell) -> range:
        return range(1, max(self.seeds, cell.seeds) + 1)


def draw_plan(
    study: str, preset: str, cells: Sequence[Cell], chosen: Sequence[Cell], seeds: int
) -> Plan:
    data = {}
    for each, files in {cell.setup.data: cell.files for cell in chosen}.items():
        try:
            data[each.model_dump_json(exclude={"path"}, exclude_defaults=True)] = fingerprint(each)
        except InputError as error:
            if files is None or "data.path" not in str(error):
                raise
            raise InputError(
                f"{error} In this study that is --data {files}=PATH. Or leave these cells out "
                "with --only."
            ) from error
    return Plan(study, preset, cells, seeds, data)


def read_plan(path: Path) -> Plan:
    file = path / _FILE
    if not file.is_file():
        raise InputError(
            f"{path} is not a study's folder: it has no {_FILE}. Name the folder that a study's "
            "--out named."
        )
    with naming_damage(file, "Restore it from a backup.", InputError):
        stored = load_sealed(file.read_bytes(), FORMAT, str(file))
    if stored["study"] not in STUDIES:
        raise InputError(f"{file} is of an unknown study. Upgrade privdrift.")
    try:
        cells = [
            Cell(**c | {"steps": tuple(c["steps"]), "setup": Setup.model_validate(c["setup"])})
            for c in stored["cells"]
        ]
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{file} has an unknown setting, {key}. Upgrade privdrift.") from error
    return Plan(stored["study"], stored["preset"], cells, stored["seeds"], stored["data"])


def agree(path: Path, plan: Plan) -> Plan:
    """`plan` joined with what the folder holds. It must not differ once there are results."""
    if not (path / _FILE).is_file():
        ours = (path / _LOCK).exists()
        if path.exists() and not ours and (not path.is_dir() or any(path.iterdir())):
            raise InputError(
                f"{path} holds something else and is not a study's folder. Choose a new or empty "
                "folder with --out."
            )
        return plan
    if not StepStore(path).has_results():
        return plan
    old = read_plan(path)
    if differences := _differences(old, plan):
        raise InputError(
            f"{path} holds results from other settings: {'; '.join(differences)}. Repeat the "
            f"command that started it (study {old.study}, preset {old.preset}), or choose another "
            "folder with --out."
        )
    return replace(plan, seeds=max(old.seeds, plan.seeds), data={**old.data, **plan.data})


@contextmanager
def claim(path: Path, plan: Plan) -> Iterator[Plan]:
    """Make or reopen the folder, as its only writer. The system frees it if the process dies."""
    agree(path, plan)
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        locked = FileLock(path / _LOCK).acquire(timeout=0.5)
    except Timeout:
        raise InputError(
            f"another command is running the study in {path}. Wait for it, since one command runs "
            "cells in parallel with --workers, or choose another folder with --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot make the folder {path}: {error.strerror}. Choose another with --out."
        ) from error
    with locked:
        plan = agree(path, plan)  # another command may have had the lock meanwhile
        cells = [vars(cell) | {"setup": cell.setup.model_dump(mode="json")} for cell in plan.cells]
        write_atomically(path / _FILE, dump_sealed(vars(plan) | {"cells": cells}, FORMAT, indent=1))
        StepStore(path).prepare()
        yield plan


def _differences(old: Plan, new: Plan) -> list[str]:
    if old.study != new.study:
        return [f"the study was {old.study}"]
    before, changed = {cell.name: cell.setup.fixed() for cell in old.cells}, {}
    shared = [cell for cell in new.cells if cell.name in before]
    for cell in shared:
        for key, value in cell.setup.fixed().items():
            if (was := before[cell.name][key]) != value:
                changed.setdefault(key, f"{key} was {was!r}, not {value!r}")
    if changed:
        return list(changed.values())
    if old.preset != new.preset or not shared:
        return [f"the preset was {old.preset}"]
    if any(old.data.get(name, found) != found for name, found in new.data.items()):
        return ["the data had other records than those at data.path"]
    return []
