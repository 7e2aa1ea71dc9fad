"""A place in a bucket, which is read much like a path on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..errors import InputError
from .s3 import client_of

_PAGE = 1000


class Stored(NamedTuple):
    content: bytes
    tag: str
    """Changes with the content."""


@dataclass(frozen=True)
class BucketPath:
    url: str
    endpoint: str | None
    patient: bool = True
    """Whether a request is repeated while the store is away."""

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "BucketPath":
        return replace(self, url=f"{self.url}/{name}")

    def get(self) -> Stored | None:
        found = self._ask("get_object", Key=self._key)
        return found and Stored(found["Body"], found["ETag"])

    def read_bytes(self) -> bytes:
        if (found := self.get()) is None:
            raise FileNotFoundError(self.url)
        return found.content

    def exists(self) -> bool:
        # Not a HEAD request, whose answer is the same for a missing bucket.
        return next(self._keys(self._key), None) == self._key

    def names(self, start: str = "") -> list[str]:
        """Of the objects below this place that begin with `start`."""
        inside = f"{self._key}/".removeprefix("/")
        return [key.removeprefix(inside) for key in self._keys(inside + start)]

    def put(self, content: bytes) -> None:
        self._ask("put_object", Key=self._key, Body=content)

    def swap(self, content: bytes, tag: str | None) -> str | None:
        """Write only if the object still has `tag`, or without one is absent. Gives the new tag.

        None may also mean that this very write arrived, and only its confirmation was lost.
        """
        condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        written = self._ask("put_object", Key=self._key, Body=content, **condition)
        return written and written["ETag"]

    def delete(self) -> None:
        self._ask("delete_object", Key=self._key)

    def check_conditional_writes(self) -> None:
        """Some stores ignore the condition, and would let two writers in."""
        self.put(b"trial")
        if self.swap(b"trial", None) or self.swap(b"trial", f'"{"0" * 32}"'):
            raise InputError(
                f"the store of {self} ignores If-None-Match or If-Match, which keep a second "
                "writer out. Upgrade it, or choose one that has conditional writes."
            )

    @property
    def _key(self) -> str:
        return self.url.removeprefix("s3://").partition("/")[2]

    def _keys(self, prefix: str) -> Iterator[str]:
        further: dict[str, str] = {}
        while True:
            page = self._ask("list_objects_v2", Prefix=prefix, MaxKeys=_PAGE, **further) or {}
            yield from (entry["Key"] for entry in page.get("Contents", ()))
            if not page.get("IsTruncated"):
                return
            further = {"ContinuationToken": page["NextContinuationToken"]}

    def _ask(self, method: str, **request: Any) -> Any | None:
        request["Bucket"] = self.url.split("/")[2]
        return client_of(self.endpoint).ask(method, self.url, patient=self.patient, **request)
