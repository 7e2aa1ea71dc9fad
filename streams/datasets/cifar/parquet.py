"""CIFAR-100 as Parquet, with the columns of the Hugging Face copy."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ...batch import Array
from .split import SHAPE, Split, not_cifar, record_ids

COLUMNS = ["img", "fine_label", "coarse_label"]


def read_parquet(folder: Path, split: str) -> Split:
    """Images stay encoded until they are asked for."""
    files = _shards(folder, split)
    tables, names = zip(*map(_read, files), strict=True)
    if len(set(names)) > 1:
        raise not_cifar(folder, f"the {split} files name different classes")
    table = pa.concat_tables(tables)
    encoded = table["image"]
    ends = np.cumsum([len(part) for part in tables])

    def images(rows: Array) -> Array:
        decoded = np.empty((len(rows), *SHAPE), np.uint8)
        for place, row in enumerate(rows.tolist()):
            try:
                decoded[place] = _decode(encoded[row].as_py())
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
                shard = int(np.searchsorted(ends, row, side="right"))
                number = row - ends[shard] + len(tables[shard]) + 1
                fault = f"row {number} is not a whole 32×32 PNG, WebP or JPEG image"
                raise not_cifar(files[shard], fault) from error
        return decoded

    # A sample from each file, so that images of another kind are refused at once.
    images(ends - 1)
    fine = table["fine"].to_numpy()
    return Split(
        record_ids(split, fine, table["name"].to_pylist(), (image.as_py() for image in encoded)),
        fine,
        table["coarse"].to_numpy(),
        *names[0],
        images=images,
    )


def _shards(folder: Path, split: str) -> list[Path]:
    files = sorted(folder.glob(f"{split}*.parquet"))
    if not files:
        raise not_cifar(folder, f"it has no {split}*.parquet")
    for file in files:
        numbered = re.match(rf"{split}-\d+-of-(\d+)", file.name)
        if numbered and int(numbered[1]) != len(files):
            raise not_cifar(folder, f"it has {len(files)} {split} files, not {int(numbered[1])}")
    return files


def _read(file: Path) -> tuple[pa.Table, tuple[tuple[str, ...], ...]]:
    """A file's rows, and the names of its fine classes and superclasses."""
    try:
        with pq.ParquetFile(file, pre_buffer=False) as parquet:
            schema = parquet.schema_arrow
            if missing := [name for name in COLUMNS if name not in schema.names]:
                raise ValueError(f"it has no column {missing[0]!r}")
            stored = parquet.read(COLUMNS, use_threads=False).flatten()
        if "img.bytes" not in stored.column_names:
            raise ValueError("column 'img' has no field 'bytes'")
        has_names = "img.path" in stored.column_names
        table = pa.table(
            {
                "image": stored["img.bytes"].cast(pa.binary()),
                "name": (stored["img.path"] if has_names else pa.nulls(len(stored))).cast("string"),
                "fine": stored["fine_label"].cast(pa.int64()),
                "coarse": stored["coarse_label"].cast(pa.int64()),
            }
        )
        table.validate(full=True)
        if not len(table) or any(table[name].null_count for name in ("image", "fine", "coarse")):
            raise ValueError("images or labels are missing")
    except (pa.ArrowException, OSError, ValueError) as error:
        raise not_cifar(file, error) from error
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return table, tuple(tuple(map(str, features[name]["names"])) for name in COLUMNS[1:])
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise not_cifar(file, "its 'huggingface' metadata does not name the classes") from error


def _decode(content: bytes) -> Array:
    with Image.open(io.BytesIO(content), formats=("PNG", "WEBP", "JPEG")) as image:
        if image.size != SHAPE[:2]:
            raise ValueError(f"size {image.size}")
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
