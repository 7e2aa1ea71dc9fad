"""Waiting for a broker or a store that is away."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
_FIRST_PAUSE = 0.1


def retry(
    request: Callable[[], Result],
    worth_repeating: Callable[[Exception, float], bool],
    longest_pause: float,
    sleep: Callable[[float], object] = time.sleep,
) -> Result:
    """`worth_repeating` gets each fault, and the seconds since the first try began."""
    began, pause = time.monotonic(), _FIRST_PAUSE
    while True:
        try:
            return request()
        except Exception as error:
            if not worth_repeating(error, time.monotonic() - began):
                raise
        sleep(pause)
        pause = min(2 * pause, longest_pause)
