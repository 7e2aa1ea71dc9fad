"""Small files of random images in each of CIFAR-100's layouts."""

import io
import json
import pickle
import struct
import tarfile
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

FINE_NAMES = [f"fine_{number}" for number in range(100)]
COARSE_NAMES = [f"coarse_{number}" for number in range(20)]
PER_CLASS = {"train": 8, "test": 4}


def records(split):
    """Images, fine labels, superclass labels and file names."""
    fine = np.tile(np.arange(100), PER_CLASS[split])
    random = np.random.default_rng(len(fine))
    images = random.integers(256, size=(len(fine), 32, 32, 3), dtype=np.uint8)
    # As in the real data, two images share a name and two others are equal.
    images[3] = images[2]
    return images, fine, fine % 20, [f"{split}_{max(row, 1)}.png" for row in range(len(fine))]


def planes(images):
    """Rows of 1,024 red, then green, then blue values."""
    return np.hstack([images[..., channel].reshape(len(images), -1) for channel in range(3)])


class Python2Pickler(pickle._Pickler):
    """Writes text and bytes as Python 2 wrote its strings."""

    def save_string(self, value):
        data = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    dispatch: ClassVar = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


def dump(value, path):
    content = io.BytesIO()
    Python2Pickler(content, 2).dump(value)
    path.write_bytes(content.getvalue().replace(b"numpy._core.", b"numpy.core."))


def write_python(parent):
    folder = parent / "cifar-100-python"
    folder.mkdir()
    dump({"fine_label_names": FINE_NAMES, "coarse_label_names": COARSE_NAMES}, folder / "meta")
    for split in PER_CLASS:
        images, fine, coarse, names = records(split)
        labels = {"fine_labels": fine.tolist(), "coarse_labels": coarse.tolist()}
        dump({"data": planes(images), "filenames": names, **labels}, folder / split)
    return folder


def write_binary(parent):
    folder = parent / "cifar-100-binary"
    folder.mkdir()
    (folder / "fine_label_names.txt").write_text("\n".join(FINE_NAMES) + "\n")
    (folder / "coarse_label_names.txt").write_text("\n".join(COARSE_NAMES) + "\n")
    for split in PER_CLASS:
        images, fine, coarse, _ = records(split)
        np.column_stack([coarse, fine, planes(images)]).astype("u1").tofile(folder / f"{split}.bin")
    return folder


def pack(folder):
    archive = folder.with_suffix(".tar.gz")
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(folder, folder.name)
    return archive


def png(image):
    content = io.BytesIO()
    Image.fromarray(image).save(content, "PNG", compress_level=0)
    return content.getvalue()


def write_parquet(parent, *, named=True, shuffle=0):
    folder = parent / "cifar100"
    folder.mkdir()
    features = {"fine_label": {"names": FINE_NAMES}, "coarse_label": {"names": COARSE_NAMES}}
    for split in PER_CLASS:
        images, fine, coarse, names = records(split)
        cells = [
            {"bytes": png(image), "path": name if named else None}
            for image, name in zip(images, names, strict=True)
        ]
        table = pa.table(
            {"img": cells, "fine_label": fine, "coarse_label": coarse},
            metadata={"huggingface": json.dumps({"info": {"features": features}})},
        )
        rows = np.random.default_rng(shuffle).permutation(len(table))
        for shard, part in enumerate(np.array_split(rows, 2)):
            pq.write_table(table.take(part), folder / f"{split}-0000{shard}-of-00002.parquet")
    return folder
