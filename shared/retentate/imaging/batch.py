"""The index of a stored batch."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.names import find_column, quoted
from retentate.core.units import positive_quantity, split_quantity

INDEX_FILE = "images.json"
CONCENTRATION = "concentration_mg_l"
PRINTED_BAR, DRAWN = "printed bar", "drawn by hand"


@dataclass(frozen=True)
class BatchImage:
    """One image, less its info bar.

    Attributes:
        file: Its path in the batch; a TIFF's second page is `name.tif#2`.
        shard: The address of its tiles.
        scale_source: The vendor whose metadata gave the pixel size, PRINTED_BAR, or `batch.csv`.
        origin: measured, simulated or generated.
        diameter: As `batch.csv` gives it, with its unit.
        own_count: The user's own count of its particles.
        scale_note: What to know about its scale, in words that follow its name.
        scale_bar_px, scale_picture: The printed bar's length, and the address of a picture of it.
        is_sem: Whether its metadata or its writing is a scanning microscope's.
        overprinted: The left, top, right and bottom of each label and bar on the specimen.
        info_picture: The address of a picture of the info bar that was cropped.
    """

    file: str
    shard: str
    width_px: int
    height_px: int
    info_bar_px: int = 0
    pixel_size_nm: float | None = None
    scale_source: str = ""
    origin: str = "measured"
    diameter: str = ""
    polarity: str = ""
    own_count: float | None = None
    conditions: dict[str, float | str] = field(default_factory=dict)
    scale_note: str = ""
    scale_bar_px: float | None = None
    scale_picture: str = ""
    is_sem: bool = False
    overprinted: Sequence[Sequence[int]] = ()
    info_picture: str = ""

    def rescaled(self, pixel_size_nm: float | None, bar_nm: float | None) -> "BatchImage":
        """Applies the user's pixel size, or the length that they read on its bar if it has no metadata."""
        if pixel_size_nm and self.scale_source not in ("batch.csv", DRAWN):
            return replace(self, pixel_size_nm=pixel_size_nm, scale_source="given", scale_note="")
        if not bar_nm or self.scale_source not in ("", PRINTED_BAR):
            return self
        if not self.scale_bar_px:
            return replace(
                self, scale_note="has no scale bar that could be measured, so it has no scale."
            )
        size_nm = bar_nm / self.scale_bar_px
        read_nm = (self.pixel_size_nm or size_nm) * self.scale_bar_px
        note = f"has a scale bar that was read as {read_nm:.4g} nm, but the length that you gave was used."
        note *= abs(read_nm / bar_nm - 1) > 0.01
        return replace(self, pixel_size_nm=size_nm, scale_source="given bar", scale_note=note)


@dataclass(frozen=True)
class Batch:
    """`units` has an entry for each condition, and `skipped` a reason for each unusable file."""

    images: Sequence[BatchImage]
    units: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def condition(self, wanted: str) -> str:
        if not self.units:
            raise InputError(
                f"The batch has no conditions, so {quoted(wanted)} cannot be used. Give conditions in "
                "batch.csv, or in folder names such as `5 mg_L`."
            )
        # As a header's bracketed unit is optional, so is that of concentration_mg_l.
        names = [name for name in self.units if name.lower().startswith(f"{wanted.lower()}_")]
        exact = len(names) != 1 or wanted in self.units
        return (
            find_column(wanted, list(self.units), "the batch's conditions") if exact else names[0]
        )

    def rescaled(self, pixel_size_nm: float | None, bar_nm: float | None) -> "Batch":
        return replace(
            self, images=[image.rescaled(pixel_size_nm, bar_nm) for image in self.images]
        )

    def to_json(self) -> bytes:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Batch":
        fields = json.loads(data)
        images = [BatchImage(**image) for image in fields["images"]]
        return cls(images, fields["units"], fields["skipped"])


def diameter_in_px(diameter: str, pixel_size_nm: float | None, what: str) -> float | None:
    """Reads `8 px` or `0.5 um`. Returns None for a length when there is no scale."""
    number, unit = split_quantity(diameter, what)
    if re.fullmatch(r"(?i)px|pixels?", unit) and number > 0:
        return number
    if not unit or number <= 0:
        raise InputError(
            f'{what} {quoted(diameter)} must be above zero and have a unit, as in "0.5 um" or "8 px".'
        )
    length_nm = positive_quantity(diameter, "nm", what)
    return length_nm / pixel_size_nm if pixel_size_nm else None
