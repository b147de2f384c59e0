"""An image file's grey pixels, and the raw text of its metadata."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.etree.ElementTree import ParseError

import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError

from retentate.core.arrays import Flags, Pixels
from retentate.core.errors import InputError

MAX_PIXELS = 80_000_000  # in an image, which is above any microscope's frame
MAX_PAGES = 500  # in a TIFF, which bounds the time
MAX_FILE_PIXELS = 400_000_000  # in all of a file's pages, which bounds the memory
MIN_SIDE_PX = 16  # nothing can be measured in less
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DESCRIPTION = 270  # the tag's number in the TIFF standard
_ORIENTATION = 274  # the tag's number in the TIFF standard
_FIRST_PRIVATE_TAG = 32768  # makers' own tags start here
_EXIF = 34665  # the tag that holds the EXIF block
# A damaged file is reported by name, which says more than tifffile's own warnings.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is lower


@dataclass(frozen=True)
class Calibration:
    """A pixel's width and height as a program saved them, and the image's width then, if it says."""

    source: str
    across: float
    down: float
    unit: str
    width_px: float | None = None


@dataclass(frozen=True)
class Page:
    """`missing` marks the pixels that have no value, as in the corners of an aligned stack."""

    pixels: Pixels
    metadata: bytes
    missing: Flags | None = None
    calibration: Calibration | None = None


def pages_of(data: bytes) -> Iterator[Page]:
    """Raises InputError with a reason that follows the file's name."""
    try:
        yield from _tiff_pages(data) if data.startswith(_TIFF_SIGNATURES) else [_picture(data)]
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise InputError("is not a TIFF, PNG, JPEG or BMP image.") from None
    except Image.DecompressionBombError:
        raise InputError(f"has over {MAX_PIXELS // 10**6} megapixels.") from None
    except Exception:  # the decoders raise many types
        raise InputError("is damaged or cut short.") from None


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"has over {MAX_PIXELS // 10**6} megapixels.")
    if min(width, height) < MIN_SIDE_PX:
        raise InputError(f"is under {MIN_SIDE_PX} pixels across.")


def _picture(data: bytes) -> Page:
    with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "BMP")) as image:
        _check_size(*image.size)
        ImageOps.exif_transpose(image, in_place=True)
        # Pillow's conversion would clip 16 bits to white.
        if image.mode == "L" or image.mode.startswith("I"):
            pixels = np.asarray(image)
        else:
            opaque = image.convert("RGBA") if image.has_transparency_data else image
            pixels = np.asarray(opaque.convert("L"))
        notes = [
            f"{key}={value}".encode(errors="replace") if isinstance(value, str) else value
            for key, value in image.info.items()
            if isinstance(value, str | bytes)
        ]
        return Page(pixels, b"\n".join(notes))


def _tiff_pages(data: bytes) -> Iterator[Page]:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        first = tiff.pages.first
        if len(tiff.pages) > MAX_PAGES:
            raise InputError(f"has over {MAX_PAGES} pages.")
        every = [page.aspage() for page in tiff.pages]
        widest = max(page.imagewidth for page in every)
        pages = [
            p
            for p in every
            if p.imagewidth == widest or not (p.is_reduced or 4 * p.imagewidth < widest)
        ]
        if sum(page.size for page in pages) > MAX_FILE_PIXELS:
            raise InputError(
                f"has over {MAX_FILE_PIXELS // 10**6} million pixel values in all. Split its pages."
            )
        calibration = _calibration(tiff)
        for page in pages:
            _check_size(page.imagewidth, page.imagelength)
            pixels, missing = _grey(page)
            yield Page(
                _upright(pixels, page),
                _tags(page, data) + _tags(first, data) * (page is not first),
                None if missing is None else _upright(missing, page),
                calibration,
            )


def _calibration(tiff: tifffile.TiffFile) -> Calibration | None:
    """A TIFF's resolution is a scale only to ImageJ. Faulty metadata does not spoil the image."""
    with suppress(ValueError, LookupError, TypeError, ZeroDivisionError, ParseError):
        if tiff.imagej_metadata and "XResolution" in tiff.pages.first.tags:
            across, down = tiff.pages.first.get_resolution()
            return Calibration("ImageJ", 1 / across, 1 / down, str(tiff.imagej_metadata["unit"]))
        if tiff.ome_metadata:
            images = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
            pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
            across = float(pixels["PhysicalSizeX"])
            down = float(pixels.get("PhysicalSizeY", across))
            unit = pixels.get("PhysicalSizeXUnit", "um")
            return Calibration("OME", across, down, str(unit), float(pixels["SizeX"]))
    return None


def _grey(page: tifffile.TiffPage) -> tuple[Pixels, Flags | None]:
    pixels, missing = page.asarray(maxworkers=1), None
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        shades = _LUMA @ page.colormap
        if pixels.dtype == np.uint8 and shades.max() > 255:
            shades /= 257
        return np.asarray(np.rint(shades).astype(pixels.dtype)[pixels]), None
    if "S" in page.axes:
        samples = np.moveaxis(pixels, page.axes.index("S"), -1)
        grey = samples[..., :3] @ _LUMA if samples.shape[-1] > 2 else samples[..., 0]
        pixels = (grey if samples.dtype.kind == "f" else np.rint(grey)).astype(samples.dtype)
    if pixels.ndim != 2:
        raise InputError("holds a 3D volume. Save it as 2D images.")
    if pixels.dtype not in (np.uint8, np.uint16):
        values = pixels.astype(np.float32)
        if not (known := np.isfinite(values)).all():
            if known.mean() < 0.1:
                raise InputError("has no value in nearly all of its pixels.")
            missing, values = ~known, np.where(known, values, np.median(values[known]))
        pixels = np.rint((values - values.min()) / (np.ptp(values) or 1) * 65535).astype(np.uint16)
    return ~pixels if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else pixels, missing


def _upright(pixels: Pixels, page: tifffile.TiffPage) -> Pixels:
    turn = int(page.tags.valueof(_ORIENTATION, 1))
    pixels = pixels.T if turn > 4 else pixels
    down, across = (-1 if turn in turns else 1 for turns in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(pixels[::down, ::across])


def _tags(page: tifffile.TiffPage, data: bytes) -> bytes:
    """Vendors keep their text in the description, in private tags and in the EXIF maker's note."""
    parts = []
    for tag in page.tags.values():
        if tag.code == _EXIF and isinstance(tag.value, dict):
            note = tag.value.get("MakerNote", b"")
            parts.append(note.encode() if isinstance(note, str) else bytes(note))
        elif tag.code == _DESCRIPTION or tag.code >= _FIRST_PRIVATE_TAG:
            parts.append(data[tag.valueoffset : tag.valueoffset + tag.valuebytecount])
    return b"\n" + b"\n".join(parts)
