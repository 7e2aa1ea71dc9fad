"""A model set's snapshots, on disk or in a bucket. Each appears whole or not at all."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...streams.errors import InputError, Outage, RunError
from ...streams.storage.atomic import sync_folder, write_durably
from ...streams.storage.bucket import BucketPath
from .bucket import BucketBackend
from .client_parts import whose_state
from .manifest import Manifest
from .signing import BadSignature

_MANIFEST = "manifest.json"
_DRAFT = ".draft"
_DISCARDED = ".discarded-"


class Damaged(RunError):
    """A snapshot is not what was written. A file that merely cannot be read now is not this."""


class SnapshotStore:
    """The snapshots of one process: the learner's, or those of all its references."""

    def __init__(self, place: Path | BucketBackend) -> None:
        self._backend = DiskBackend(place) if isinstance(place, Path) else place
        self.path = self._backend.path

    def numbers(self) -> list[int]:
        return self._backend.numbers()

    def has(self, number: int) -> bool:
        """Whether anything of the snapshot is there, sound or not."""
        return self._backend.has(number)

    def manifest_file(self, number: int) -> Path | BucketPath:
        return self._backend.manifest_file(number)

    def file(self, manifest: Manifest, name: str) -> Path | BucketPath:
        return self._backend.file(manifest, name)

    def write(self, manifest: Manifest, files: Mapping[str, bytes]) -> Manifest:
        manifest = manifest.holding(files)
        self._backend.put(manifest, files)
        # Clients' state is many times the model's size, and only a restart reads it.
        if manifest.number > 2 and any(whose_state(name.partition(".")[2]) for name in files):
            self._backend.shed(manifest.number - 2)
        return manifest

    def amend(self, manifest: Manifest, files: Mapping[str, bytes]) -> Manifest:
        """Replace some files of a stored snapshot. A bucket keeps the old until `delete_files`."""
        checksums = manifest.checksums | manifest.holding(files).checksums
        self._backend.amend(manifest := replace(manifest, checksums=checksums), files)
        return manifest

    def finish_amending(self) -> None:
        """On disk a crash may fall between a file and its manifest. A bucket commits at once."""
        if isinstance(self._backend, DiskBackend):
            self._backend.finish_amending()

    def delete_files(self, ending: str, kept: Collection[str]) -> list[str]:
        """Delete each file whose name ends so, in a snapshot or not, but for the paths `kept`."""
        return self._backend.delete_files(ending, kept)

    def discard(self, through: int, kept: Collection[int]) -> None:
        """Delete the snapshots up to number `through`, but for those `kept`."""
        self._backend.discard(through, kept)

    def manifest(self, number: int) -> Manifest:
        path = self.manifest_file(number)
        try:
            manifest = Manifest.parse(_content(path), str(path))
        except Damaged:
            if self.has(number):
                raise
            raise Damaged(
                f"snapshot {number} is missing from {self.path}: it was moved, or deleted, perhaps "
                "by retention.snapshots."
            ) from None
        except InputError:
            raise
        except ValueError as error:
            raise _damaged(path, str(error)) from error
        if manifest.number != number:
            raise _damaged(path, f"it is that of snapshot {manifest.number}")
        return manifest

    def read(self, manifest: Manifest, name: str) -> bytes:
        path = self.file(manifest, name)
        content = _content(path)
        if hashlib.sha256(content).hexdigest() != manifest.checksums.get(name):
            raise _damaged(path, "its checksum does not match the manifest")
        return content

    def verify(self, number: int) -> Manifest:
        """The manifest, if every file is as it says."""
        manifest = self.manifest(number)
        for name in manifest.checksums:
            self.read(manifest, name)
        return manifest

    def is_sound(self, number: int) -> bool:
        try:
            self.verify(number)
        except Damaged:
            return False
        return True

    @contextmanager
    def loading(self, manifest: Manifest, model: str) -> Iterator[None]:
        """Name the file if its signature is refused within."""
        try:
            yield
        except BadSignature:
            path = self.file(manifest, manifest.model_file(model))
            raise RunError(
                f"the snapshot file {path} was not loaded, because this run's key did not sign it: "
                "it was altered, or comes from another run. Restore it from a backup."
            ) from None


@dataclass(frozen=True)
class DiskBackend:
    """Each snapshot is a folder of files and a manifest, which is renamed into place."""

    path: Path

    def numbers(self) -> list[int]:
        names = (folder.name for folder in self.path.glob("[0-9]*"))
        return sorted(int(name) for name in names if name.isascii() and name.isdigit())

    def has(self, number: int) -> bool:
        return self.folder(number).exists()

    def folder(self, number: int) -> Path:
        return self.path / f"{number:08d}"

    def manifest_file(self, number: int) -> Path:
        return self.folder(number) / _MANIFEST

    def file(self, manifest: Manifest, name: str) -> Path:
        return self.folder(manifest.number) / name

    def put(self, manifest: Manifest, files: Mapping[str, bytes]) -> None:
        draft = self.path / _DRAFT
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            for name, content in {**files, _MANIFEST: manifest.dump()}.items():
                write_durably(draft / name, content)
            sync_folder(draft)
            if (folder := self.folder(manifest.number)).exists():
                # A damaged one is mended in place: without its folder, the run would seem older.
                _move_files(draft, folder)
            else:
                draft.rename(folder)
            sync_folder(self.path)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            raise RunError(
                f"cannot write snapshot {manifest.number} in {self.path}: {error.strerror}. "
                "Earlier snapshots are intact; mend the cause and run the command again."
            ) from error

    def amend(self, manifest: Manifest, files: Mapping[str, bytes]) -> None:
        self.put(manifest, files)

    def finish_amending(self) -> None:
        draft = self.path / _DRAFT
        # The manifest is written last and moved last, so with a sound one the draft is complete.
        with suppress(FileNotFoundError, ValueError):
            number = Manifest.parse((draft / _MANIFEST).read_bytes(), str(draft)).number
            if self.has(number):
                _move_files(draft, self.folder(number))

    def delete_files(self, ending: str, kept: Collection[str]) -> list[str]:
        files = [file for file in self.path.glob(f"*/*{ending}") if str(file) not in kept]
        for file in files:
            file.unlink()
        return [str(file) for file in files]

    def shed(self, number: int) -> None:
        with suppress(OSError):
            for file in self.folder(number).iterdir():
                if whose_state(file.name.partition(".")[2]):
                    file.unlink()

    def discard(self, through: int, kept: Collection[int]) -> None:
        try:
            # 1. Rename, so that a crash never leaves a part of a snapshot under its number.
            for number in self.numbers():
                if number <= through and number not in kept:
                    self.folder(number).rename(self.path / f"{_DISCARDED}{number}")
            # 2. Delete, along with what a crash has left.
            if folders := list(self.path.glob(f"{_DISCARDED}*")):
                sync_folder(self.path)
            for folder in folders:
                shutil.rmtree(folder)
        except OSError as error:
            raise RunError(
                f"cannot delete old snapshots in {self.path}: {error.strerror or error}. Check "
                "that the monitor may write there."
            ) from error


def _move_files(draft: Path, folder: Path) -> None:
    for file in sorted(draft.iterdir(), key=lambda file: file.name == _MANIFEST):
        file.replace(folder / file.name)
    sync_folder(folder)
    draft.rmdir()


def _content(path: Path | BucketPath) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise _damaged(path, "it is missing") from None
    except OSError as error:
        raise Outage(
            f"cannot read the snapshot file {path}: {error.strerror}. Mend the cause and run the "
            "command again."
        ) from error


def _damaged(path: Path | BucketPath, cause: str) -> Damaged:
    return Damaged(f"the snapshot file {path} is damaged: {cause}.")
