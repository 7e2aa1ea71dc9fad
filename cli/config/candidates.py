"""The values of `--vary`, as the overrides of each candidate."""

import math
import re
from collections.abc import Sequence
from itertools import product

from ...streams.errors import InputError, suggestion
from ...streams.settings import dotted
from .sections import Config

MOST_CANDIDATES = 64
_OF_TRAINING = ("learner.", "objective.", "dp.", "federation.")
_COMMA = re.compile(r",(?![^\[\]]*\])")
"""One that is not within a list."""


def candidates_of(varied: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Every combination, by its name.

    >>> list(candidates_of(["dp.epsilon=,8", "learner.epochs=2"]))
    ['dp.epsilon= learner.epochs=2', 'dp.epsilon=8 learner.epochs=2']
    """
    known, choices = dotted(Config.model_validate({}).model_dump()), {}
    for each in varied:
        key, equals, values = (part.strip() for part in each.partition("="))
        if not equals:
            raise InputError(f"--vary takes KEY=A,B, such as learner.epochs=2,8, not {each!r}.")
        if key not in known:
            raise InputError(f"unknown config key {key}. {suggestion(key, known)[:300]}")
        if not key.startswith(_OF_TRAINING):
            raise InputError(
                f"{key} cannot vary, since the candidates must be audited alike on the same "
                "records. Vary keys of [learner], [objective], [dp] or [federation]."
            )
        if key in choices:
            raise InputError(f"--vary names {key} twice. List all of its values in one.")
        choices[key] = dict.fromkeys(f"{key}={value.strip()}" for value in _COMMA.split(values))
    if (count := math.prod(map(len, choices.values()))) > MOST_CANDIDATES:
        raise InputError(f"that makes {count:,} candidates, and the limit is {MOST_CANDIDATES}.")
    return {" ".join(overrides): overrides for overrides in product(*choices.values())}


def kept_local() -> list[str]:
    """Overrides by which a candidate shares no topic, bucket or port with the run beside it."""
    keys = dotted(Config.model_validate({}).model_dump(include={"log", "storage", "replay", "name"}))
    return [*(f"{key}=" for key in keys if key != "log.partitions"), "monitor.port=0"]
