"""NIH ChestX-ray14, CheXpert and the RSNA Pneumonia Detection Challenge, as they are published."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from PIL import Image

from ...columns.cells import as_piece, canonical, header_rows, numbers
from ...errors import InputError
from ...tables.names import fold
from ...tables.reader import read_table
from ...tables.source import Source, quoted
from ..own.image_files import FAULTS, read_image
from .dicom import dicom_reader
from .xray_stream import Site, Xray

_DEPTH = 3
_NIH_SIDE = 224
_CHEXPERT_PATH = re.compile(r"(?:^|/)((patient\d+)/study\d+/[\w-]+\.\w+)$")


def read_nih(root: Path) -> Site:
    """Every view is frontal. A report that does not find pneumonia counts against it."""
    table = _find(root, "NIH", "Data_Entry_2017*.csv", "images*")
    columns = "Image Index", "Finding Labels", "Patient ID"
    rows = []
    for row, (name, findings, patient) in _rows(table, *columns):
        if findings:
            ill = "pneumonia" in map(fold, findings.split("|"))
            rows.append((row, Xray(name, patient, int(ill))))
    patterns = "images*/*.png", "images*/images/*.png"
    files = {file.name: file for pattern in patterns for file in table.parent.glob(pattern)}

    def read(file: Path) -> Image.Image:
        return read_image(file, "L").resize((_NIH_SIDE, _NIH_SIDE), Image.Resampling.BILINEAR)

    return _site(table, rows, files, read, shift=45 / _NIH_SIDE)


def read_chexpert(root: Path) -> Site:
    """A blank label is one that the report does not mention, and -1 an uncertain one."""
    table = _find(root, "CheXpert", "train.csv", "train/patient*")
    rows, files = [], {}
    for row, (path, view, cell) in _rows(table, "Path", "Frontal/Lateral", "Pneumonia"):
        if cell and fold(view) != "lateral" and (label := _label(table, row, cell, -1)) >= 0:
            found = _CHEXPERT_PATH.search(path.replace("\\", "/"))
            if not found or fold(view) != "frontal":
                cause = "expected a frontal or lateral view at a path like patient1/study1/a.jpg."
                raise _fault(table, row, cause)
            rows.append((row, Xray(found[1], found[2], label)))
            if (file := table.parent / "train" / found[1]).is_file():
                files[found[1]] = file
    # The small release's shorter side has 320 pixels.
    return _site(table, rows, files, lambda file: read_image(file, "L"), shift=35 / 320)


def read_rsna(root: Path) -> Site:
    """A patient has one image, and a row for each opacity on it."""
    table = _find(root, "RSNA", "stage_2_train_labels.csv", "stage_2_train_images")
    read = dicom_reader()
    rows = [
        (row, Xray(patient, patient, _label(table, row, cell, 0)))
        for row, (patient, cell) in _rows(table, "patientId", "Target")
        if cell
    ]
    files = {file.stem: file for file in table.parent.glob("stage_2_train_images/*.dcm")}
    return _site(table, rows, files, read, shift=15 / 1024)


def _find(root: Path, title: str, table: str, images: str) -> Path:
    """The table that lies beside its images, in `root` or up to two folders below it."""
    for depth in range(_DEPTH):
        found = sorted(t for t in root.glob("*/" * depth + table) if any(t.parent.glob(images)))
        if len({each.parent.resolve() for each in found}) > 1:
            raise InputError(
                f"{title} is in both {found[0].parent} and {found[-1].parent}. Set data.path to a "
                "folder that has, or links to, one copy of each site."
            )
        if found:
            return found[-1]  # NIH's revision of 2020 sorts after the original
    raise InputError(
        f"{title} is not in {root}: found no {table} beside {images}. Unpack it into a folder "
        "there, or name only the other sites in data.sources and data.targets."
    )


def _rows(table: Path, *columns: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and cells, with "" for a missing one."""
    for piece in read_table(table, expect=columns):
        cells, kept = [], ~header_rows(piece)
        for column in columns:
            if (name := piece.find(column)) is None:
                cause = f"there is no column {quoted(column)}. Use the publisher's own table."
                raise piece.source.fault(cause)
            cells.append(canonical(piece.columns[name].filter(kept)).fill_null("").to_pylist())
        for row, *values in zip(piece.rows[kept].tolist(), *cells, strict=True):
            yield row, values


def _label(table: Path, row: int, cell: str, lowest: int) -> int:
    if (value := _number(cell)) not in range(lowest, 2):
        raise _fault(table, row, f"the label is {quoted(cell)}, and not one of {lowest} to 1.")
    return int(value)


@lru_cache(maxsize=32)
def _number(cell: str) -> float:
    """In any notation that a spreadsheet may have saved it in, or NaN."""
    values, _ = numbers(as_piece(pa.table({"label": [cell.replace(",", ".")]})), "label")
    return float(values[0])


def _fault(table: Path, row: int, cause: str) -> InputError:
    return Source(str(table)).fault(f"{cause} Use the publisher's own table.", row)


def _site(
    table: Path,
    rows: Iterable[tuple[int, Xray]],
    files: Mapping[str, Path],
    read: Callable[[Path], Image.Image],
    shift: float,
) -> Site:
    listed: dict[str, Xray] = {}
    for row, xray in rows:
        if not (xray.name and xray.patient):
            raise _fault(table, row, "the image or its patient is missing.")
        if listed.setdefault(xray.name, xray) != xray:
            raise _fault(table, row, f"an earlier row says otherwise of {quoted(xray.name)}.")
    present = [xray for name, xray in listed.items() if name in files]
    if not present:
        raise InputError(f"no labelled image of {table} is in its folder. Unpack them there.")

    def read_named(name: str) -> Image.Image:
        try:
            return read(files[name])
        except FAULTS as error:
            raise InputError(f"cannot read {files[name]} ({error}). Unpack it again.") from error

    note = (
        f"Only {len(present):,} of the {len(listed):,} X-rays that {table.name} labels were found."
    )
    return Site(present, read_named, shift, note if len(present) < len(listed) else "")
