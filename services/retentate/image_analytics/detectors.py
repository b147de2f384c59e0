"""From a request's Detection to the particles in an image."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.declared.options import DetectionOptions
from retentate.image_analytics.domain import beadlike, classical, exports, kinds, shade
from retentate.image_analytics.domain.detector import inference
from retentate.image_analytics.domain.detector.inference import DIAMETER_PX, SHIPPED
from retentate.image_analytics.domain.heaps.inference import find_heaps
from retentate.image_analytics.domain.outlines.inference import outline
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.domain.shapes import Shapes, lie_in, renumbered, specimen_mask
from retentate.imaging.batch import BatchImage, diameter_in_px
from retentate.imaging.png import eight_bit
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_MODEL, Item

if TYPE_CHECKING:
    from retentate.image_analytics.domain.detector.network import Network

WEIGHTS_FILE = "model/weights.safetensors"
_CLASSICAL: dict[str, Callable[[Pixels, float], Particles]] = {
    "hough": classical.hough_circles,
    "threshold": classical.threshold_contours,
}
_MAX_WORKING_PIXELS = 100_000_000  # at the detector's scale, which bounds the memory
DOUBTED_SPOTS = 10  # fewer spots may be false detections on a bare membrane
_CLEAR_OF_GRAINS = 0.93  # the confidence that a bright particle needs on a grainy ground
_TOLD_APART = 0.75  # where outlines fill less of a heap, not all its particles can be told apart
_CAKE_IN_HEAPS = 0.25  # with less than this share in the heaps, a cake is their support
# Replicas and workers share the cores, so a second thread here would only get in their way.
cv2.setNumThreads(1)


@dataclass(frozen=True)
class Hints:
    """What is known of an image and its particles beforehand."""

    diameter_px: float | None = None
    polarity: str = ""
    is_sem: bool = False
    overprinted: Sequence[Sequence[int]] = ()


@dataclass(frozen=True)
class Found:
    """`labels` numbers the particles from 1. `sought_px` is None where no one size was looked for.

    `spot_px` is the median diameter of the dark spots, whether or not they were taken for pores.
    """

    particles: Particles
    shapes: Shapes
    labels: Integers
    specimen: Flags
    sought_px: float | None = None
    cake: Flags | None = None
    taken_for_pores: int = 0
    may_be_pores: int = 0
    is_incomplete: bool = False
    spot_px: float = 0.0


def outlined_particles(pixels: Pixels, hints: Hints) -> Found:
    grey, specimen = eight_bit(pixels), specimen_mask(pixels.shape, hints.overprinted)
    # The network takes dark spots for pores, so an image of known dark particles is inverted.
    shown = ~grey if hints.polarity == "dark" else grey
    found = outline(shown, hints.diameter_px)
    heaps = find_heaps(shown, specimen)
    shapes = Shapes.of_labels(found.labels)
    contrast = shade.contrasts(grey, found.labels) * (clear := lie_in(specimen, shapes.centres))
    # Dark spots beside a heap are pores, but those in it are what it is made of.
    is_beside_heap = heaps is not None and 2 * lie_in(heaps, shapes.centres).sum() < len(clear)
    judged = functools.partial(shade.judged, contrast, shapes, found.confidences, hints.polarity)
    kept, taken_for_pores, may_be_pores = judged(
        expects_pores=bool(hints.is_sem or found.cake.any() or is_beside_heap)
    )
    spot_px = float(np.median(shapes.diameters_px[dark])) if (dark := contrast < 0).any() else 0.0
    if may_be_pores > 1 and shade.have_bright_rims(grey, renumbered(found.labels, dark), spot_px):
        kept, taken_for_pores, may_be_pores = judged(expects_pores=True)
    if may_be_pores > DOUBTED_SPOTS:
        # The dark spots will be counted, so search again for dark particles to outline them well.
        again = outlined_particles(pixels, replace(hints, polarity="dark"))
        return replace(again, may_be_pores=len(again.particles), spot_px=spot_px)
    if found.is_grainy:
        kept &= (found.confidences > _CLEAR_OF_GRAINS) | dark
    kept, cake = kept & clear, found.cake
    if heaps is not None:
        cake = _with_heaps(cake, heaps, renumbered(found.labels, kept) > 0)
    fibres = kinds.fibres_among(grey, specimen, found.labels, shapes)
    kept &= ~fibres
    shapes = shapes.take(kept)
    return Found(
        Particles(shapes.centres, shapes.diameters_px, found.confidences[kept]),
        shapes,
        renumbered(found.labels, kept),
        specimen,
        None,
        cake,
        taken_for_pores,
        may_be_pores,
        found.is_incomplete and not fibres.any(),
        spot_px,
    )


def _with_heaps(cake: Flags, heaps: Flags, outlined: Flags) -> Flags:
    if outlined[heaps].mean() >= _TOLD_APART:
        return cake
    # The outline model sees little at once, so it takes a support that outshines its heap for cake.
    is_support = np.count_nonzero(cake & heaps) < _CAKE_IN_HEAPS * np.count_nonzero(cake)
    return np.asarray((cake & (not is_support)) | (heaps & ~outlined))


@dataclass(frozen=True)
class Detector:
    """`weights_sha256` is empty for the weights that ship."""

    repository: Repository
    method: str = "learned"
    weights_sha256: str = ""

    @classmethod
    def named(
        cls, repository: Repository, detection: DetectionOptions
    ) -> "tuple[Detector, Item | None]":
        """Also returns the stored model, if the name is that of an adapted detector."""
        if detection.detector in ("learned", "outlines", "beads", *_CLASSICAL):
            return cls(repository, detection.detector), None
        model = repository.get(KIND_MODEL, detection.detector, pinned=True)
        if model.type != "detector":
            raise InputError(f"{model.name} is not a detector. Make one with `sem adapt`.")
        return cls(repository, "learned", model.files[WEIGHTS_FILE].sha256), model

    def weights(self) -> bytes:
        return (
            self.repository.read_blob(self.weights_sha256)
            if self.weights_sha256
            else SHIPPED.read_bytes()
        )

    def search(self, pixels: Pixels, hints: Hints) -> Found:
        """Uses the outline model, unless it sees round beads of a known size or another is asked for."""
        is_default = self.method == "learned" and not self.weights_sha256
        if (is_default and not hints.diameter_px) or self.method == "outlines":
            return outlined_particles(pixels, hints)
        dark, specimen = hints.polarity == "dark", specimen_mask(pixels.shape, hints.overprinted)
        sought_px = hints.diameter_px or self.estimate_diameter([pixels], dark=dark)
        found = self.find(pixels, sought_px or DIAMETER_PX, dark=dark)
        found = found.take(lie_in(specimen, found.centres))
        if is_default and not self._are_beads(pixels, hints, found):
            return outlined_particles(pixels, hints)
        shapes, labels = Shapes.of_discs(found, pixels.shape), exports.discs(found, pixels.shape)
        return Found(found, shapes, labels, specimen, sought_px or DIAMETER_PX)

    def _are_beads(self, pixels: Pixels, hints: Hints, found: Particles) -> bool:
        diameter_px, centres = hints.diameter_px or DIAMETER_PX, found.centres
        is_in_doubt = diameter_px > beadlike.SMALL_PX
        if not (hints.polarity or hints.is_sem) and len(found) < DOUBTED_SPOTS:
            dark = self.find(pixels, diameter_px, dark=True)
            if len(dark) > DOUBTED_SPOTS + len(found):
                is_in_doubt, centres = True, dark.centres
        return not is_in_doubt or beadlike.suits_beads(
            eight_bit(~pixels if hints.polarity == "dark" else pixels),
            diameter_px,
            centres,
            may_be_dark=not (hints.polarity or hints.is_sem),
        )

    def find(
        self, pixels: Pixels, diameter_px: float, *, dark: bool, quick: bool = False
    ) -> Particles:
        if self.method == "outlines":
            return outlined_particles(
                pixels, Hints(diameter_px, "dark" if dark else "bright")
            ).particles
        if self.method in _CLASSICAL:
            return _CLASSICAL[self.method](~pixels if dark else pixels, diameter_px)
        # Averaging orientations takes 12 times as long, so it needs a reduced image. An adapted detector
        # always averages, so that its answers never change.
        quick = quick or (diameter_px < beadlike.SMALL_PX and not self.weights_sha256)
        return inference.detect(_network(self), pixels, diameter_px, dark=dark, quick=quick)

    def estimate_diameter(self, images: Sequence[Pixels], *, dark: bool) -> float | None:
        return inference.estimate_diameter(_network(self), images, dark=dark)


@functools.lru_cache(8)
def _network(detector: Detector) -> "Network":
    from retentate.image_analytics.domain.detector.network import Network

    return Network.from_bytes(detector.weights())


def is_dark(image: BatchImage, detection: DetectionOptions) -> bool:
    return (image.polarity or detection.polarity) == "dark"


class UnsuitableError(InputError):
    """This image cannot be searched as asked, though others may. The message follows its name."""


def given_diameter_px(image: BatchImage, detection: DetectionOptions) -> float | None:
    """Returns None if no diameter was given."""
    scale_nm = image.rescaled(detection.pixel_size_nm, detection.scale_bar_nm).pixel_size_nm
    if not (text := image.diameter or str(detection.diameter or "")):
        return None
    diameter_px = diameter_in_px(text, scale_nm, option("diameter"))
    if diameter_px is None:
        raise UnsuitableError(
            f"has no pixel size, so {quoted(text)} cannot be turned into pixels. Give "
            f'{option("pixel_size")}, {option("scale_bar")}, or a diameter such as "8 px".'
        )
    sought = f"would have particles {diameter_px:.3g} pixels across"
    if diameter_px < inference.MIN_DIAMETER_PX:
        raise UnsuitableError(
            f"{sought}, but they must be at least {inference.MIN_DIAMETER_PX:g} pixels across. "
            "Check the diameter and the pixel size."
        )
    if diameter_px > min(image.width_px, image.height_px):
        raise UnsuitableError(
            f"{sought}, which is larger than the image. Check the diameter and the pixel size."
        )
    if image.width_px * image.height_px * (DIAMETER_PX / diameter_px) ** 2 > _MAX_WORKING_PIXELS:
        raise UnsuitableError(
            f"{sought}. The image is too large to search for such small particles. Crop it, "
            "or cut it into parts."
        )
    return diameter_px
