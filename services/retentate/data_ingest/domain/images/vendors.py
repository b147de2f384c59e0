"""Pixel size and info bar from microscopes' metadata."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from retentate.data_ingest.domain.images.decoding import Calibration
from retentate.imaging.png import ORIGIN_KEY, PIXEL_SIZE_KEY

_NUMBER = r"(\d{1,15}(?:[.,]\d{0,30})?(?:[eE][-+]?\d{1,3})?)"
_MIN_PIXEL_NM = 1e-4  # no microscope resolves less
_MAX_PIXEL_NM = 1e7  # a larger pixel belongs to a printed page, not to a micrograph
_SCREEN_PIXELS_NM = (25.4e6 / 96, 25.4e6 / 72)  # what programs write when they know no scale
_NM_PER_UNIT = {"pm": 1e-3, "nm": 1.0, "mm": 1e6, "cm": 1e7, "m": 1e9}
# Any other letters before the m are one of the many encodings of µ.
_LENGTH = rf"{_NUMBER} ?(pm|nm|mm|cm|m|(?:u|[^\s!-~]{{1,3}}|\?)m)(?![a-z])"


OWN = "Retentate"
CALIBRATIONS = ("ImageJ", "OME")
# These keys tell a microscope's sidecar from a user's note that has the same name as the image.
_SIDECAR = re.compile(
    rb"\[SemImageFile\]|InstructName ?=|\$CM_|\[MAIN\]|\[SEM\]|\[E?Scan\]|AP_PIXEL_SIZE"
)
_XL_SHAPE = 712 / 484  # the columns and rows in which it stores a screen
_HITACHI_PRINT_NM = 127e6  # its magnification is for a print five inches wide


@dataclass(frozen=True)
class RecordedScale:
    """A scale that holds at the size that the microscope recorded. None means that it does not say.

    Attributes:
        height_px: The specimen's, or with `bar_is_within` the whole picture's.
        stretch: A pixel's height over its width, where the microscope's pixels are known to be oblong.
    """

    pixel_size_nm: float | None
    width_px: float | None = None
    height_px: float | None = None
    info_bar_px: float | None = None
    bar_is_within: bool = False
    source: str = ""
    in_sidecar: bool = False
    is_sem: bool = False
    is_square: bool = True
    stretch: float = 1.0

    def bar_rows(self, height_px: int, width_px: int) -> int:
        """Returns the info bar's height in an image of this size, or 0 if that is not known."""
        rows = self.info_bar_px or 0
        if self.height_px and not self.bar_is_within:
            rows = height_px - self.height_px
        return round(rows) if self.width_px in (None, width_px) and 0 < rows <= height_px / 4 else 0

    def has_shape(self, height_px: int, width_px: int, bar_px: int) -> bool:
        if not (self.width_px and self.height_px):
            return True
        rows = height_px if self.bar_is_within else height_px - bar_px
        return abs(rows - self.height_px * width_px / self.width_px) < 3


def recorded_scale(
    own: bytes, sidecars: list[bytes], width_px: int, calibration: Calibration | None = None
) -> RecordedScale | None:
    """A calibration that a user made wins over a vendor's header, and a header over a sidecar."""
    texts = [own, *(text for text in sidecars if _SIDECAR.search(text.replace(b"\0", b"")))]
    found = [_calibrated(calibration)] if calibration else []
    found += [
        replace(read(text, width_px), source=source, in_sidecar=bool(place))
        for place, text in enumerate(map(Metadata, texts))
        for source, read in _READERS.items()
    ]
    found = [scale for scale in found if _MIN_PIXEL_NM < (scale.pixel_size_nm or 0) < _MAX_PIXEL_NM]
    is_sem = any(scale.source not in (OWN, *CALIBRATIONS) for scale in found)
    return replace(found[0], is_sem=is_sem) if found else None


class Metadata:
    def __init__(self, raw: bytes) -> None:
        # The keys are ASCII, so dropping zero bytes serves for UTF-16 as well.
        self._text = raw.replace(b"\0", b"").decode("latin-1")

    @property
    def origin(self) -> str:
        match = re.search(f"{ORIGIN_KEY}=(simulated|generated)", self._text)
        return match[1] if match else "measured"

    def word(self, pattern: str) -> str:
        match = re.search(pattern, self._text, re.ASCII)
        return match[1] if match else ""

    def number(self, key: str, factor: float = 1.0) -> float | None:
        match = re.search(key + _NUMBER, self._text, re.ASCII)
        return float(match[1].replace(",", ".")) * factor if match else None

    def length_nm(self, key: str) -> float | None:
        match = re.search(key + _LENGTH, self._text, re.ASCII)
        return (
            float(match[1].replace(",", ".")) * _NM_PER_UNIT.get(match[2], 1e3) if match else None
        )


def _nm_in(unit: str) -> float:
    """Returns 0 for a unit that is a printer's, such as the inch or centimetre."""
    is_micro = re.fullmatch(r"microns?|(u|\\u(?i:00B5|03BC)|&#\w+;|[^!-~]{1,3})m", unit)
    return 1e3 if is_micro else {"pm": 1e-3, "nm": 1.0, "mm": 1e6}.get(unit, 0.0)


def _calibrated(given: Calibration) -> RecordedScale:
    is_square = abs(given.across - given.down) < 0.02 * given.down
    size_nm = given.across * _nm_in(given.unit)
    if any(abs(size_nm / screen_nm - 1) < 0.005 for screen_nm in _SCREEN_PIXELS_NM):
        return RecordedScale(None)
    return RecordedScale(size_nm, given.width_px, source=given.source, is_square=is_square)


def _phenom(text: Metadata, width_px: int) -> RecordedScale:
    unit_nm = _nm_in(text.word(r'<pixelWidth unit="([^"]{1,9})"'))
    size_nm = text.number(r"<pixelWidth [^>]{1,30}>", unit_nm)
    return RecordedScale(size_nm, info_bar_px=text.number("<databarHeight>"))


def _older_fei(text: Metadata, width_px: int) -> RecordedScale:
    """The XL series magnifies to a screen whose height and shape it records. It does not record pixels."""
    height_mm, ratio = text.number(r"\nSizeY = "), text.number(r"\nRatioXY = ")
    times = text.number(r"\nMagnification = ")
    if not (height_mm and ratio and times):
        return RecordedScale(None)
    stored_px = 1424 if width_px > 712 else 712
    size_nm = 1e6 * height_mm * ratio / times / stored_px
    return RecordedScale(
        size_nm, stored_px, stretch=_XL_SHAPE / ratio if width_px == stored_px else 1
    )


def _thermo(text: Metadata, width_px: int) -> RecordedScale:
    # DatabarHeight can be 0 with a bar present, so the bar is what ResolutionY leaves.
    return RecordedScale(
        text.number(r"\bPixelWidth ?= ?", 1e9)
        or text.number(r'<PixelSize>\s*<X unit="m"[^>]{0,60}>', 1e9),
        text.number(r"\bResolutionX ?= ?"),
        text.number(r"\bResolutionY ?= ?"),
    )


def _zeiss(text: Metadata, width_px: int) -> RecordedScale:
    line, stored = r"(?m)^\s?", "Store resolution = +"
    width, height = text.number(stored), text.number(stored + r"\d+ \* ")
    # The older `Pixel Size` is for 1,024 pixels across, whatever was stored.
    field_nm = text.length_nm(line + "Width = +")
    own_nm = None if field_nm else text.length_nm(line + "Image Pixel Size = +")
    field_nm = field_nm or 1024 * (text.length_nm(line + "Pixel Size = +") or 0)
    return RecordedScale(
        own_nm or field_nm / (width or width_px), width, height, bar_is_within=True
    )


def _jeol(text: Metadata, width_px: int) -> RecordedScale:
    size = r"\$CM_(?:IMAGE|FULL)_SIZE[ =]+"
    width, height = text.number(size), text.number(size + r"\d+ +")
    field_nm = text.length_nm(r"\$CM_FIELD_OF_VIEW[ =]+")
    marker_nm = text.length_nm(r"\$SM_MICRON_MARKER[ =]+")
    marker_px = text.number(r"\$SM_MICRON_BAR[ =]+")
    if field_nm:
        return RecordedScale(field_nm / (width or width_px), width, height)
    return RecordedScale(marker_nm / marker_px if marker_nm and marker_px else None, width, height)


def _tescan(text: Metadata, width_px: int) -> RecordedScale:
    return RecordedScale(
        text.number("PixelSizeX ?= ?", 1e9), info_bar_px=text.number("ImageStripSize ?= ?")
    )


def _hitachi(text: Metadata, width_px: int) -> RecordedScale:
    width, height = text.number(r"\bDataSize ?= ?"), text.number(r"\bDataSize ?= ?\d+x")
    times = text.number(r"\bMagnification ?= ?")
    printed_nm = _HITACHI_PRINT_NM / times / width if times and width else None
    size_nm = text.number(r"\bPixelSize ?= ?") or printed_nm
    return RecordedScale(size_nm, width, height, bar_is_within=True)


_READERS: dict[str, Callable[[Metadata, int], RecordedScale]] = {
    OWN: lambda text, _: RecordedScale(text.number(f"{PIXEL_SIZE_KEY}=")),
    "Phenom": _phenom,
    "FEI XL": _older_fei,
    "Thermo/FEI": _thermo,
    "Zeiss": _zeiss,
    "JEOL": _jeol,
    "Tescan": _tescan,
    "Hitachi": _hitachi,
}
