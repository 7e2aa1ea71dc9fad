"""Names in the config, turned into code: a built-in name, or `module:name` of the user's own."""

import importlib
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from .errors import InputError, suggestion


def check_name(name: str, known: Collection[str], what: str) -> str:
    """Refuse a name that is neither built in nor of the form `module:name`. Imports nothing."""
    if name not in known and ":" not in name:
        raise InputError(
            f"there is no {what} {name!r}. {suggestion(name, known)} Your own is named as "
            "'module:name'."
        )
    return name


def resolve(name: str, builtin: Mapping[str, str], what: str) -> Any:
    """Import what `name` stands for. `builtin` maps short names to `module:name`."""
    module, _, attribute = builtin.get(check_name(name, builtin, what), name).partition(":")
    # A console script does not search the working directory, where users keep their modules.
    if name not in builtin and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        if name in builtin:
            raise
        raise InputError(
            f"cannot load the {what} {name!r}: {type(error).__name__}: {error}. Its module must be "
            "installed, or lie in the working directory."
        ) from error
