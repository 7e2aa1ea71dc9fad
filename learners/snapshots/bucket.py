"""Snapshots in a bucket, which has no rename: the files go first, and the manifest commits them.

A file's name holds its checksum, so no upload, however late, can change a committed snapshot.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...streams.storage.bucket import BucketPath
from ...streams.storage.lease import held
from .client_parts import whose_state
from .ledger_copies import copy_ledgers
from .manifest import Manifest

_MANIFEST = re.compile(r"([0-9]{8,18})\.json")
_FILE = re.compile(r"([0-9]{8,18})\.[0-9a-f]{16}\.[^.]+\.(.+)")


@dataclass(frozen=True)
class BucketBackend:
    root: BucketPath
    model_set: str
    folder: Path
    """This process's run folder."""

    @property
    def path(self) -> BucketPath:
        return self.root / "snapshots" / self.model_set

    def numbers(self) -> list[int]:
        matches = map(_MANIFEST.fullmatch, (self.path / "manifests").names())
        return sorted(int(match[1]) for match in matches if match)

    def has(self, number: int) -> bool:
        return self.manifest_file(number).exists() or bool(self._names(number))

    def manifest_file(self, number: int) -> BucketPath:
        return self.path / "manifests" / f"{number:08d}.json"

    def file(self, manifest: Manifest, name: str) -> BucketPath:
        return self._files / _name(manifest, name)

    def put(self, manifest: Manifest, files: Mapping[str, bytes]) -> None:
        lease, number = held(self.folder, self.model_set), manifest.number
        # 1. Charge. Weights in the bucket are released, also if no manifest ever follows them.
        copy_ledgers(self.folder, self.model_set, lease)
        # 2. Clear away what an earlier attempt has left.
        self._delete(set(self._names(number)) - {_name(manifest, name) for name in files})
        self.amend(manifest, files)

    def amend(self, manifest: Manifest, files: Mapping[str, bytes]) -> None:
        # 3. Upload. Nobody looks for these files yet.
        for name, content in files.items():
            self.file(manifest, name).put(content)
        # 4. Commit, unless another process has taken over.
        name = self.manifest_file(manifest.number).url.removeprefix(f"{self.root}/")
        held(self.folder, self.model_set).write(name, manifest.dump().decode())

    def delete_files(self, ending: str, kept: Collection[str]) -> list[str]:
        paths = {name: str(self._files / name) for name in self._files.names()}
        doomed = {n: path for n, path in paths.items() if n.endswith(ending) and path not in kept}
        self._delete(doomed)
        return list(doomed.values())

    def shed(self, number: int) -> None:
        matches = map(_FILE.fullmatch, self._names(number))
        self._delete([match[0] for match in matches if match and whose_state(match[2])])

    def discard(self, through: int, kept: Collection[int]) -> None:
        def due(number: int) -> bool:
            return number <= through and number not in kept

        # 1. The manifests, so that a crash never leaves a part of a snapshot under its number.
        for number in filter(due, self.numbers()):
            self._confirm()
            self.manifest_file(number).delete()
        # 2. The files, along with what a crash has left.
        matches = map(_FILE.fullmatch, self._files.names())
        self._delete([match[0] for match in matches if match and due(int(match[1]))])

    @property
    def _files(self) -> BucketPath:
        return self.path / "files"

    def _names(self, number: int) -> list[str]:
        return self._files.names(f"{number:08d}.")

    def _delete(self, names: Collection[str]) -> None:
        """They are listed before the lease is confirmed, so none is a successor's."""
        for name in names:
            self._confirm()
            (self._files / name).delete()

    def _confirm(self) -> None:
        held(self.folder, self.model_set, "monitor").confirm()


def _name(manifest: Manifest, name: str) -> str:
    return f"{manifest.number:08d}.{manifest.checksums.get(name, '')[:16]}.{name}"
