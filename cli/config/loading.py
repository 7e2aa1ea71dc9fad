"""A config, read from TOML and `--set`, with its faults in the user's terms."""

import io
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ...learners.model_names import HUGGING_FACE
from ...monitor.settings import check_retention
from ...streams.errors import InputError, suggestion
from ...streams.tables.decoding import NARROW, encoding_of
from .conflicts import refuse_conflicts, settle_topic
from .sections import Config, Table

LARGEST_FILE = 1 << 20


def read_config(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}.") from error
    if len(content) > LARGEST_FILE:
        raise InputError(f"{path} is over 1 MB, too large for a config. Name a TOML file.")
    text = content.decode(encoding_of(content, [*NARROW, "utf-16"]) or "utf-8", errors="replace")
    try:
        return tomllib.loads(io.StringIO(text.removeprefix("\ufeff"), newline=None).read())
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise InputError(f"the config {path} is not valid TOML: {error}.") from error


def build_config(table: Table, overrides: Sequence[str] = ()) -> Config:
    """`overrides` are the values of `--set`. Paths become absolute, from the working directory."""
    table = {key: dict(value) if isinstance(value, dict) else value for key, value in table.items()}
    for override in overrides:
        _override(table, override)
    try:
        config = settle_topic(Config.model_validate(table))
    except ValidationError as error:
        raise InputError(" ".join(map(_explain, error.errors()))) from None
    refuse_conflicts(config)
    check_retention(config.retention)
    table = _absolute(config.model_dump())
    if config.learner.weights not in (None, "imagenet"):
        table["learner"]["weights"] = str(_absolute(Path(table["learner"]["weights"])))
    if (model := config.learner.model).startswith((f"{HUGGING_FACE}.", f"{HUGGING_FACE}~")):
        folder = _absolute(Path(model.removeprefix(HUGGING_FACE)))
        table["learner"]["model"] = f"{HUGGING_FACE}{folder}"
    return Config.model_validate(table)


def _override(table: Table, override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    section, _, name = key.rpartition(".")
    if not equals or not name:
        raise InputError(f"--set takes KEY=VALUE, such as learner.epochs=4, not {key!r}.")
    target = table.setdefault(section, {}) if section else table
    if not isinstance(target, dict):
        raise InputError(f"{section} is not a section, so there is no key {key}.")
    field = _fields([section] if section else []).get(name)
    if not text and field:
        target.pop(name, None)
    elif text.startswith(("[", '"', "'")) and text.endswith(("]", '"', "'")):
        try:
            target[name] = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
            raise InputError(f"the value of --set {key} is not valid TOML: {error}.") from error
    elif field and isinstance(field.default, tuple):
        target[name] = [item.strip() for item in text.split(",")]
    else:
        target[name] = text  # the key's own type decides whether "12" is a number or a name


def _fields(sections: Sequence[str | int]) -> dict[str, Any]:
    model: Any = Config
    for section in sections:
        model = getattr(model.model_fields.get(str(section)), "annotation", None)
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return {}
    return model.model_fields


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        cause = "it must be a section" if error["type"] == "model_type" else cause
        cause += "" if cause.endswith("?") else "."
        return f"config key {key}: {cause[0].lower()}{cause[1:]}" if key else cause
    *sections, name = error["loc"]
    if name in Config.model_fields and not _fields([name]):
        return f"unknown config key {key}. Put {name} at the top, before any section."
    if homes := [section for section in Config.model_fields if name in _fields([section])]:
        return f"unknown config key {key}. Did you mean {f'{homes[0]}.{name}'!r}?"
    return f"unknown config key {key}. {suggestion(str(name), _fields(sections))}"


def _absolute(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _absolute(item) for key, item in value.items()}
    if not isinstance(value, Path):
        return value
    if "\0" in str(value):
        raise InputError(f"the path {str(value)!r} has a null character. Remove it.")
    try:
        return value.expanduser().absolute()
    except RuntimeError:
        raise InputError(
            f"the path {str(value)!r} starts with a home folder that is not known. Write ~/ for "
            "your own, or give the whole path."
        ) from None
