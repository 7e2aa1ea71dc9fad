"""Writing tables that hold records: whole or not at all, and for their owner's eyes only."""

import csv
import gzip
import io
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ..batch import Array
from ..errors import InputError, RunError
from ..storage.atomic import write_atomically
from .formulas import defuse

_ROWS_AT_ONCE = 4096


def write_table(path: str | Path, columns: Mapping[str, Array]) -> None:
    """Write .parquet, .csv or .csv.gz, as the name says. `read_table` gives the values back."""
    path = Path(path)
    if not path.name.lower().endswith((".parquet", ".csv", ".csv.gz")):
        raise InputError(f"cannot write {path}: end its name with .parquet, .csv or .csv.gz.")
    _write(pa.table(dict(columns)), content := io.BytesIO(), path.suffix.lower())
    try:
        write_atomically(path, content.getvalue())
    except OSError as error:
        raise RunError(
            f"cannot write {path} ({error.strerror or error}). Check that its folder exists, is "
            "writable and has room."
        ) from None


def _write(table: pa.Table, stream: IO[bytes], suffix: str) -> None:
    if suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(table, stream)
    elif suffix == ".gz":
        with gzip.GzipFile("", "wb", fileobj=stream) as zipped:
            _write_csv(table, zipped)
    else:
        _write_csv(table, stream)


def _write_csv(table: pa.Table, stream: Any) -> None:
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(defuse, table.column_names))
    for batch in table.to_batches(_ROWS_AT_ONCE):
        cells = [
            map(defuse, column.to_pylist()) if column.type == pa.string() else column.to_pylist()
            for column in batch.columns
        ]
        writer.writerows(zip(*cells, strict=True))
    text.detach()
