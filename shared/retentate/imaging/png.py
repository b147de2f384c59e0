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
    """Deeper images are stretched, since many use only 12 of their 16 bits. A hot pixel sets no range."""
    if pixels.dtype == np.uint8:
        return pixels
    beside = pixels[:, 1:], pixels[:, :-1]
    low = float(np.maximum(*beside).min(initial=pixels.max()))
    high = float(np.minimum(*beside).max(initial=low))
    stretched = (pixels - np.float32(low)) * np.float32(255 / (high - low or 1))
    return np.asarray(np.rint(stretched.clip(0, 255)).astype(np.uint8))
