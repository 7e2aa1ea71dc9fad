"""The names of the clients' parts within a snapshot."""

import re
from collections.abc import Iterable

from ..interfaces import WEIGHTS

_MODEL = re.compile(rf"client-(\d+)\.{WEIGHTS}")
_STATE = re.compile(r"client-(\d+)\.state\.(.+)")


def model_part(client: int) -> str:
    return f"client-{client}.{WEIGHTS}"


def state_part(client: int, part: str) -> str:
    return f"client-{client}.state.{part}"


def whose_state(part: str) -> tuple[int, str] | None:
    """
    >>> whose_state(state_part(3, "buffer.safetensors")), whose_state(model_part(3))
    ((3, 'buffer.safetensors'), None)
    """
    match = _STATE.fullmatch(part)
    return (int(match[1]), match[2]) if match else None


def own_models(names: Iterable[str], prefix: str = "") -> dict[int, str]:
    """Those of `names` that are `prefix` and a client's own model, by client."""
    matches = {n: _MODEL.fullmatch(n[len(prefix) :]) for n in names if n.startswith(prefix)}
    return dict(sorted((int(match[1]), name) for name, match in matches.items() if match))
