"""Grey PNG files that say whether they were measured."""

import io

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from retentate.core.arrays import Pixels

ORIGIN_KEY, PIXEL_SIZE_KEY = "retentate_origin", "retentate_pixel_size_nm"


def png_bytes(
    pixels: Pixels, origin: str = "measured", pixel_size_nm: float | None = None
) -> bytes:
    """`origin` is measured, simulated or generated."""
    notes = PngInfo()
    notes.add_text(ORIGIN_KEY, origin)
    if origin != "measured":
        notes.add_text("Disclaimer", f"Synthetic image, {origin} by Retentate. Not a measurement.")
    if pixel_size_nm:
        notes.add_text(PIXEL_SIZE_KEY, repr(float(pixel_size_nm)))
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", pnginfo=notes, compress_level=1)
    return file.getvalue()


def eight_bit(pixels: Pixels) -> Pixels:
    """Deeper images are stretched, since many use only 12 of their 16 bits."""
    if pixels.dtype == np.uint8:
        return pixels
    low, span = float(pixels.min()), float(np.ptp(pixels)) or 1.0
    return np.asarray(np.rint((pixels - np.float32(low)) * np.float32(255 / span)).astype(np.uint8))
