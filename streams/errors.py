"""The two kinds of fault that reach a user. A message names the fault, the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, setting or argument is wrong. Commands exit with status 2."""


class RunError(RuntimeError):
    """Work on sound input could not go on. Commands exit with status 1."""


class Outage(RunError):
    """A store or a log cannot be used for now. What it holds is not known to be damaged."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them if none is near."""
    choices = sorted(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
