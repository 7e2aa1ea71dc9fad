"""The base of every section of the config file, and what their validators share."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable, and strict about unknown keys, so that a typo never passes for a default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """A config's values by `section.key`. One outside any section keeps its name."""
    keys = {}
    for name, each in table.items():
        keys |= {f"{name}.{k}": v for k, v in each.items()} if type(each) is dict else {name: each}
    return keys


def as_text(values: object) -> object:
    """A list's numbers and truth values, spelled as the records' are read.

    >>> as_text([1, 1.0, 0.5, True, "1.0"])
    ['1', '1', '0.5', 'true', '1.0']
    """
    if not isinstance(values, list | tuple):
        return values
    return [_spelled(value) for value in values]


def _spelled(value: object) -> object:
    if isinstance(value, float):
        # Here, since the readers import the settings.
        import pyarrow as pa

        from .columns.cells import canonical

        return canonical(pa.array([value]))[0].as_py()
    return str(value).lower() if isinstance(value, int) else value
