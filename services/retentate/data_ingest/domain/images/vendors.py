"""Pixel size and info bar from microscopes' metadata. A TIFF's own resolution is never the scale."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from retentate.imaging.png import ORIGIN_KEY, PIXEL_SIZE_KEY

_NUMBER = r"(\d{1,15}(?:[.,]\d{0,30})?(?:[eE][-+]?\d{1,3})?)"
_MIN_PIXEL_NM, _MAX_PIXEL_NM = 1e-4, 1e7  # the plausible range, chosen by judgement
_NM_PER_UNIT = {"pm": 1e-3, "nm": 1.0, "mm": 1e6, "cm": 1e7, "m": 1e9}
# Any other letters before the m are one of the many encodings of µ.
_LENGTH = rf"{_NUMBER} ?(pm|nm|mm|cm|m|(?:u|[^\s!-~]{{1,3}}|\?)m)(?![a-z])"


@dataclass(frozen=True)
class Scale:
    """What the metadata says. None means that it does not say."""

    vendor: str = ""
    pixel_size_nm: float | None = None
    info_bar_px: int | None = None


@dataclass(frozen=True)
class _RecordedScale:
    """A scale that holds at the width and the specimen's height that the microscope recorded."""

    pixel_size_nm: float | None
    width_px: float | None = None
    specimen_height_px: float | None = None
    info_bar_px: float | None = None


class Metadata:
    def __init__(self, raw: bytes) -> None:
        # The keys are ASCII, so dropping zero bytes serves for UTF-16 as well.
        self._text = raw.replace(b"\0", b"").decode("latin-1")

    @property
    def origin(self) -> str:
        match = re.search(f"{ORIGIN_KEY}=(simulated|generated)", self._text)
        return match[1] if match else "measured"

    def scale(self, width_px: int, height_px: int) -> Scale:
        for vendor, read in _READERS.items():
            recorded = read(self, width_px)
            if recorded.pixel_size_nm and _MIN_PIXEL_NM < recorded.pixel_size_nm < _MAX_PIXEL_NM:
                return _applied(vendor, recorded, width_px, height_px)
        return Scale()

    def number(self, key: str, factor: float = 1.0) -> float | None:
        match = re.search(key + _NUMBER, self._text, re.ASCII)
        return float(match[1].replace(",", ".")) * factor if match else None

    def length_nm(self, key: str) -> float | None:
        match = re.search(key + _LENGTH, self._text, re.ASCII)
        return (
            float(match[1].replace(",", ".")) * _NM_PER_UNIT.get(match[2], 1e3) if match else None
        )


def _applied(vendor: str, recorded: _RecordedScale, width_px: int, height_px: int) -> Scale:
    shrink = (recorded.width_px or width_px) / width_px
    bar_px = None if recorded.info_bar_px is None else round(recorded.info_bar_px / shrink)
    if recorded.specimen_height_px:
        bar_px = round(height_px - recorded.specimen_height_px / shrink)
    if bar_px is not None and not -1 <= bar_px <= height_px / 4:
        if shrink != 1:  # cropped or resized since, and nothing tells which
            return Scale()
        bar_px = None
    return Scale(vendor, (recorded.pixel_size_nm or 0) * shrink, bar_px and max(bar_px, 0))


def _thermo(text: Metadata, width_px: int) -> _RecordedScale:
    # DatabarHeight can be 0 with a bar present, so the bar is what ResolutionY leaves.
    return _RecordedScale(
        text.number(r"\bPixelWidth ?= ?", 1e9)
        or text.number(r'<PixelSize>\s*<X unit="m"[^>]{0,60}>', 1e9),
        text.number(r"\bResolutionX ?= ?"),
        text.number(r"\bResolutionY ?= ?"),
    )


def _zeiss(text: Metadata, width_px: int) -> _RecordedScale:
    line = r"(?m)^\s?"
    if field_nm := text.length_nm(line + "Width = +"):
        return _RecordedScale(field_nm / width_px)
    if own_nm := text.length_nm(line + "Image Pixel Size = +"):
        return _RecordedScale(own_nm, text.number("Store resolution = +"))
    return _RecordedScale(text.length_nm(line + "Pixel Size = +"), 1024)


def _jeol(text: Metadata, width_px: int) -> _RecordedScale:
    size = r"\$CM_(?:IMAGE|FULL)_SIZE[ =]+"
    width, height = text.number(size), text.number(size + r"\d+ +")
    field_nm = text.length_nm(r"\$CM_FIELD_OF_VIEW[ =]+")
    marker_nm = text.length_nm(r"\$SM_MICRON_MARKER[ =]+")
    marker_px = text.number(r"\$SM_MICRON_BAR[ =]+")
    if field_nm:
        return _RecordedScale(field_nm / (width or width_px), width, height)
    return _RecordedScale(marker_nm / marker_px if marker_nm and marker_px else None, width, height)


def _tescan(text: Metadata, width_px: int) -> _RecordedScale:
    return _RecordedScale(
        text.number("PixelSizeX ?= ?", 1e9), info_bar_px=text.number("ImageStripSize ?= ?")
    )


def _hitachi(text: Metadata, width_px: int) -> _RecordedScale:
    # DataSize takes in the bar, so it says nothing of the bar's height.
    return _RecordedScale(text.number(r"\bPixelSize ?= ?"), text.number(r"\bDataSize ?= ?"))


_READERS: dict[str, Callable[[Metadata, int], _RecordedScale]] = {
    "Retentate": lambda text, _: _RecordedScale(text.number(f"{PIXEL_SIZE_KEY}="), info_bar_px=0),
    "Thermo/FEI": _thermo,
    "Zeiss": _zeiss,
    "JEOL": _jeol,
    "Tescan": _tescan,
    "Hitachi": _hitachi,
}
