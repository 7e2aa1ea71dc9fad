"""How a long job tells its caller where it is."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: float, total: int | None, status: str = "") -> None:
        """`done` and `total` count records of the stream."""
        ...


def silent(done: float, total: int | None, status: str = "") -> None:
    """Progress that nobody watches."""
