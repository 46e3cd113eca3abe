"""Image files, as a viewer shows them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps

from hw.errors import InputError
from hw.source import Image

SUFFIXES = frozenset({".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_SENSOR_BITS = (8, 10, 12, 16)
_UNREADABLE = (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_image(path: Path) -> Image:
    """Upright, in colour and with 8 bits, whatever the file has."""
    with _opened(path) as stored:
        upright = ImageOps.exif_transpose(stored)
        if upright.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip to white
            upright = PIL.Image.fromarray(_to_8_bits(np.asarray(upright, np.float32)))
        return np.ascontiguousarray(np.asarray(upright.convert("RGB"))[..., ::-1])


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The width and height of the pixels as they are stored, and the EXIF orientation that makes them upright."""
    with _opened(path) as stored:
        orientation = stored.getexif().get(ExifTags.Base.Orientation, 1)
        size = stored.size
        if stored.format == "TIFF" and orientation in range(5, 9):  # Pillow gives these their upright size
            size = size[::-1]
        if orientation not in range(1, 9):
            orientation = 1
        return size, orientation


def _to_8_bits(grey: np.typing.NDArray[np.float32]) -> Image:
    # Industrial cameras put 10 or 12 bits at the bottom of 16, and float images end at 1.
    full_scales = (1, *(2**bits - 1 for bits in _SENSOR_BITS))
    peak = float(np.nanmax(grey))
    full_scale = next((scale for scale in full_scales if peak <= scale), peak)
    return np.rint(np.nan_to_num(grey * (255 / full_scale))).clip(0, 255).astype(np.uint8)


@contextmanager
def _opened(path: Path) -> Iterator[PIL.Image.Image]:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", PIL.Image.DecompressionBombWarning)
        try:
            with PIL.Image.open(file, formats=_FORMATS) as stored:
                yield stored
        except _UNREADABLE as error:
            cause = "empty, or of an unknown kind" if isinstance(error, PIL.UnidentifiedImageError) else error
            raise InputError(f"{path}: not readable as an image ({cause}); export it again or remove it") from error
