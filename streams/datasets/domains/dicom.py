"""A DICOM radiograph as an 8-bit grey image in which bone is white."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from ...columns.limits import MAX_IMAGE_PIXELS
from ...errors import InputError
from ...installation import installing
from ..own.image_files import ClampedFile


def dicom_reader() -> Callable[[Path], Image.Image]:
    """The reader raises `ValueError` for a file that it cannot read."""
    try:
        from pydicom import dcmread
    except ImportError as error:
        raise InputError(
            f"RSNA's X-rays are DICOM files, which need pydicom. {installing('dicom')}."
        ) from error

    def read(path: Path) -> Image.Image:
        try:
            with ClampedFile(path) as stream:
                file = dcmread(stream)
            if file.Rows * file.Columns > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has more pixels than the limit of {MAX_IMAGE_PIXELS:,}")
            kind, frames = file.PhotometricInterpretation, file.get("NumberOfFrames") or 1
            if kind not in ("MONOCHROME1", "MONOCHROME2") or frames != 1:
                raise ValueError("it is not one grey image")
            levels = 2**file.BitsStored
            values = file.pixel_array.astype(np.float32) + file.PixelRepresentation * levels // 2
            if values.ndim != 2:
                raise ValueError("it is not one grey image")
        except Exception as error:  # A damaged file can raise nearly anything.
            raise ValueError(" ".join(str(error).split())) from error
        grey = np.rint(values * (255 / (levels - 1))).clip(0, 255).astype(np.uint8)
        return Image.fromarray(255 - grey if kind == "MONOCHROME1" else grey)

    return read
