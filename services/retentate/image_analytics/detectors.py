"""From a request's Detection to the particles in an image."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import torch

from retentate.core.arrays import Pixels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.declared.options import DetectionOptions
from retentate.image_analytics.domain import classical
from retentate.image_analytics.domain.detector import inference
from retentate.image_analytics.domain.detector.network import DIAMETER_PX, SHIPPED, Network
from retentate.image_analytics.domain.particles import Particles
from retentate.imaging.batch import BatchImage, diameter_in_px
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import KIND_MODEL, Item

WEIGHTS_FILE = "model/weights.safetensors"
_CLASSICAL = {"hough": classical.hough_circles, "threshold": classical.threshold_contours}
_MAX_WORKING_PIXELS = 100_000_000  # bounds memory; chosen by judgement
# Replicas and workers share the cores, so a second thread here would only get in their way.
cv2.setNumThreads(1)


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
        if detection.detector in ("learned", *_CLASSICAL):
            return cls(repository, detection.detector), None
        model = repository.get(KIND_MODEL, detection.detector, pinned=True)
        if model.type != "detector":
            raise InputError(f"{model.name} is not a detector. `sem adapt` makes one.")
        return cls(repository, "learned", model.files[WEIGHTS_FILE].sha256), model

    def weights(self) -> bytes:
        return (
            self.repository.read_blob(self.weights_sha256)
            if self.weights_sha256
            else SHIPPED.read_bytes()
        )

    def find(
        self, pixels: Pixels, diameter_px: float, *, dark: bool, quick: bool = False
    ) -> Particles:
        if self.method in _CLASSICAL:
            return _CLASSICAL[self.method](~pixels if dark else pixels, diameter_px)
        torch.set_num_threads(1)
        return inference.detect(_network(self), pixels, diameter_px, dark=dark, quick=quick)

    def estimate_diameter(self, images: Sequence[Pixels], *, dark: bool) -> float | None:
        torch.set_num_threads(1)
        return inference.estimate_diameter(_network(self), images, dark=dark)


@functools.lru_cache(8)
def _network(detector: Detector) -> Network:
    return Network.from_bytes(detector.weights())


def is_dark(image: BatchImage, detection: DetectionOptions) -> bool:
    return (image.polarity or detection.polarity) == "dark"


class UnsuitableError(InputError):
    """This image cannot be searched as asked, though others may. The message follows its name."""


def given_diameter_px(image: BatchImage, detection: DetectionOptions) -> float | None:
    """Returns None if no diameter was given."""
    scale_nm = image.scale_nm(detection.pixel_size_nm)
    if not (text := image.diameter or str(detection.diameter or "")):
        return None
    diameter_px = diameter_in_px(text, scale_nm, option("diameter"))
    if diameter_px is None:
        raise UnsuitableError(
            f"has no pixel size, so {quoted(text)} cannot be turned into pixels. Give "
            f'{option("pixel_size")}, or a diameter such as "8 px".'
        )
    sought = f"would have particles {diameter_px:.3g} pixels across"
    if diameter_px < inference.MIN_DIAMETER_PX:
        raise UnsuitableError(
            f"{sought}, and {inference.MIN_DIAMETER_PX:g} are needed. Check the diameter and the pixel size."
        )
    if diameter_px > min(image.width_px, image.height_px):
        raise UnsuitableError(
            f"{sought}, which is more than the image. Check the diameter and the pixel size."
        )
    if image.width_px * image.height_px * (DIAMETER_PX / diameter_px) ** 2 > _MAX_WORKING_PIXELS:
        raise UnsuitableError(f"{sought}, and is too large to search for ones so small.")
    return diameter_px
