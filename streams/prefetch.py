"""Reads and decodes the next item on a thread while the caller works on this one."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def prefetched(items: Generator[T], cancel: Callable[[], None]) -> Iterator[Iterator[T]]:
    """Stay one item ahead. On leaving, `cancel` must make a waiting `items` give up."""

    def ahead(thread: ThreadPoolExecutor) -> Iterator[T]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with ThreadPoolExecutor(1, thread_name_prefix="prefetch") as thread:
        try:
            yield ahead(thread)
        finally:
            cancel()
            thread.submit(items.close)
