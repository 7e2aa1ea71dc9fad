"""CIFAR-100 as its publisher ships it: the Python or the binary version, packed or unpacked."""

import gzip
import io
import pickle
import pickletools
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...batch import Array
from ..downloads import cache_folder, fetch
from .split import Split, not_cifar, record_ids

PYTHON_FILES = ("train", "test", "meta")
BINARY_FILES = ("train.bin", "test.bin", "fine_label_names.txt", "coarse_label_names.txt")
PIXELS = 3 * 32 * 32
# The largest real file has 155 MB.
LARGEST_FILE = 200_000_000


def read_archive(path: Path) -> tuple[Split, Split]:
    """The training and test splits of a `.tar.gz` or a folder. Nothing is written to disk."""
    try:
        files = _read_folder(path) if path.is_dir() else _read_tar(path)
        binary = any(name in files for name in BINARY_FILES)
        for name in BINARY_FILES if binary else PYTHON_FILES:
            if name not in files:
                raise ValueError(f"it has no file {name!r}")
        read = _binary_split if binary else _python_split
        return read(files, "train"), read(files, "test")
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        raise not_cifar(path, error) from error


def download() -> Path:
    """The publisher's archive in the user's cache, fetched through torchvision the first time."""
    archive = cache_folder() / "cifar-100-python.tar.gz"
    if not archive.exists():
        from torchvision.datasets import CIFAR100

        fetch("CIFAR-100", [CIFAR100.url], CIFAR100.tgz_md5, archive)
    return archive


def _read_folder(folder: Path) -> dict[str, bytes]:
    files = {}
    for name in PYTHON_FILES + BINARY_FILES:
        if (file := folder / name).is_file():
            _check_size(name, file.stat().st_size)
            files[name] = file.read_bytes()
    return files


class _Unzipped(gzip.GzipFile):
    """tarfile reads an extended header whole, whatever size it claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= LARGEST_FILE:
            raise ValueError("a header in the archive is damaged")
        return super().read(size)


def _read_tar(path: Path) -> dict[str, bytes]:
    files = {}
    with _Unzipped(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            _check_size(member.name, member.size)
            name = PurePosixPath(member.name).name
            wanted = member.isfile() and name in PYTHON_FILES + BINARY_FILES
            if wanted and (file := archive.extractfile(member)):
                files[name] = file.read()
        # gzip compares its checksum only at the very end.
        while stream.read(1 << 20):
            pass
    return files


def _check_size(name: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise ValueError(f"{name!r} has {size} bytes, more than any file of CIFAR-100")


def _binary_split(files: dict[str, bytes], split: str) -> Split:
    content = np.frombuffer(files[f"{split}.bin"], np.uint8)
    if len(content) % (2 + PIXELS):
        raise ValueError(f"'{split}.bin' ends in the middle of a record")
    rows = content.reshape(-1, 2 + PIXELS)
    names = [files[name].split() for name in BINARY_FILES[2:]]
    return _split(split, rows[:, 2:], [None] * len(rows), rows[:, 1], rows[:, 0], names)


def _python_split(files: dict[str, bytes], split: str) -> Split:
    try:
        meta, entry = _unpickle(files["meta"]), _unpickle(files.pop(split))
        _, shape, dtype, fortran, content = entry[b"data"].state
        if dtype.arguments[0] not in (b"u1", "u1") or shape != (len(entry[b"filenames"]), PIXELS):
            raise ValueError("the images are not 32×32 in 8-bit colour")
        return _split(
            split,
            np.frombuffer(content, np.uint8).reshape(shape, order="F" if fortran else "C"),
            [name.decode() for name in entry[b"filenames"]],
            np.array(entry[b"fine_labels"]),
            np.array(entry[b"coarse_labels"]),
            [meta[b"fine_label_names"], meta[b"coarse_label_names"]],
        )
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ValueError(f"'meta' or {split!r} is damaged or of another kind ({error})") from error


def _split(
    split: str,
    planes: Array,
    file_names: Sequence[str | None],
    fine: Array,
    coarse: Array,
    class_names: Sequence[Sequence[bytes]],
) -> Split:
    def images(rows: Array) -> Array:
        return np.ascontiguousarray(planes[rows].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))

    fine_names, coarse_names = (tuple(name.decode() for name in names) for names in class_names)
    ids = record_ids(split, fine, file_names, (row.tobytes() for row in planes))
    return Split(ids, fine, coarse, fine_names, coarse_names, images)


class _Inert:
    """Stands in for numpy's array and dtype, and only keeps what the pickle gives it."""

    __slots__ = ("arguments", "state")

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        self.state = state


class _PlainUnpickler(pickle.Unpickler):
    """Imports and runs nothing, numpy included: its own unpickling trusts the file."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            # A new function each time, so that a file cannot alter the class itself.
            return lambda *arguments: _Inert(*arguments)
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _unpickle(content: bytes) -> Any:
    # The unpickler allocates whatever a length or a memo's index asks for. `genops` checks lengths.
    for count, (opcode, index, _) in enumerate(pickletools.genops(content)):
        if opcode.name.endswith("PUT") and (index or 0) > count:
            raise pickle.UnpicklingError(f"it numbers an object {index}, out of turn")
    return _PlainUnpickler(io.BytesIO(content), encoding="bytes").load()
