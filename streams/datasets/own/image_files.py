"""Image files, read as a viewer shows them."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ...columns.limits import MAX_IMAGE_PIXELS
from ...tables.names import tidy

FAULTS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
"""What a broken image raises."""
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def name_text(name: str | Path) -> str:
    """A file's name may not be Unicode."""
    return tidy(os.fsencode(name).decode(errors="backslashreplace"))


class ClampedFile(io.BufferedReader):
    """A plain file's `read` first allocates all that it is asked for, and damage can ask for GB."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size = os.fstat(self.fileno()).st_size

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._size))


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Only its header is read so far."""
    if not path.is_file():
        raise OSError("it is not a file")
    with ClampedFile(path) as file:
        try:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has more pixels than the limit of {MAX_IMAGE_PIXELS:,}")
            yield image
        except Image.UnidentifiedImageError:
            raise ValueError(f"it is none of {', '.join(_FORMATS)}") from None
        except (*FAULTS, MemoryError):
            raise
        except Exception as error:  # A damaged tag can raise nearly anything.
            raise ValueError(f"it is damaged: {error}") from error


def read_image(path: Path, mode: str, enough: int | None = None) -> Image.Image:
    """Upright, in 8 bits, and on white. It may come smaller, but with sides of `enough` or more."""
    with open_image(path) as image:
        if enough:
            image.draft(None, (enough, enough))  # a JPEG decodes far faster at a smaller scale
        image.load()
        # Pillow's `exif_transpose` also rewrites the other tags, and fails on any that is odd.
        if (turn := _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
            image = image.transpose(turn)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(mode)
