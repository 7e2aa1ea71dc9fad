"""What lets a run on the user's own file do without a config."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from .sections import Config, Table

_EPOCHS = 5


def file_overrides(data: Path | None, flags: Mapping[str, str | None]) -> list[str]:
    """Flags as the values of `--set`, quoted so that any column name stays as it is."""
    keys = {"name": "file", "path": str(data)} if data is not None else {}
    keys |= {key: value for key, value in flags.items() if value is not None}
    return [f"data.{key}={json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]


def default_folder(data: Path) -> Path:
    return Path("runs", data.resolve().name.lstrip(".").partition(".")[0] or "data")


def with_file_defaults(table: Table, config: Config, overrides: Sequence[str]) -> Table:
    """A model that suits the file, and enough epochs to fit it, unless the user chose."""
    from ...streams.datasets.own.file import holds_images

    given = {override.partition("=")[0].strip() for override in overrides}
    learner = dict(table.get("learner", {}))
    if "model" not in learner and "learner.model" not in given:
        learner["model"] = "cnn" if holds_images(config.data) else "mlp"
    if not config.learner.river:
        learner.setdefault("epochs", _EPOCHS)
    return table | {"learner": learner}
