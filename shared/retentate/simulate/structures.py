"""Drawn fibre mats and cross-sections whose sizes are known."""

from dataclasses import dataclass

import cv2
import numpy as np

from retentate.core.arrays import Pixels
from retentate.simulate.textures import Shape, blurred, field


@dataclass(frozen=True)
class Drawn:
    """`size_px` is the fibres' median diameter, or the section's thickness. `porosity` is a mat's."""

    pixels: Pixels
    size_px: float
    porosity: float = float("nan")


def _photographed(image: Pixels, rng: np.random.Generator) -> Pixels:
    noisy = blurred(image.astype(np.float32), 0.7) + rng.normal(
        0, rng.uniform(0.005, 0.03), image.shape
    )
    return np.asarray(np.rint(255 * noisy.clip(0, 1)).astype(np.uint8))


def mat(
    seed: int, shape: Shape = (480, 640), spread_deg: float = 90.0, dimming: float = 0.0
) -> Drawn:
    """Round fibres in layers, dimmer with depth.

    Args:
        spread_deg: They lie within this of 30° from the horizontal.
        dimming: This share of their shade follows Lambert's law, and so fades towards their sides.
    """
    rng = np.random.default_rng(seed)
    median_px, rim = np.exp(rng.uniform(np.log(6), np.log(40))), rng.uniform(-0.25, 0.25)
    count = int(rng.uniform(0.8, 2) * min(shape) / median_px)
    y, x = np.indices(shape, dtype=np.float32)
    image, gaps = np.full(shape, rng.uniform(0.03, 0.15), np.float32), np.ones(shape, np.float32)
    for shade in np.linspace(0.35, 0.75, count):
        angle = np.radians(30 + rng.uniform(-spread_deg, spread_deg))
        right, down = x - rng.uniform(0, shape[1]), y - rng.uniform(0, shape[0])
        along = right * np.cos(angle) - down * np.sin(angle)
        across = np.abs(
            right * np.sin(angle) + down * np.cos(angle) + rng.normal(0, 2e-4) * along**2
        )
        radius = median_px / 2 * rng.lognormal(0, 0.1)
        share = np.clip(radius - across + 0.5, 0, 1)
        out = np.minimum(across / radius, 1) ** 2
        image += share * (shade * (1 + rim * out) * (1 - dimming * (1 - np.sqrt(1 - out))) - image)
        gaps *= 1 - share
    return Drawn(_photographed(image, rng), float(median_px), float(gaps.mean()))


def section(seed: int, shape: Shape = (480, 640)) -> Drawn:
    """A tilted and bowed sponge under a dense skin, often with finger voids, on any ground."""
    rng = np.random.default_rng(seed)
    thickness_px, angle = rng.uniform(0.2, 0.6) * shape[0], np.radians(rng.uniform(-15, 15))
    y, x = np.indices(shape, dtype=np.float32) - np.reshape(shape, (2, 1, 1)) / 2
    along = x * np.cos(angle) + y * np.sin(angle)
    depth = (
        y * np.cos(angle) - x * np.sin(angle) + rng.normal(0, 5e-5) * along**2
    ) / thickness_px + 0.5
    image = 0.55 + 0.13 * field(shape, rng.uniform(1, 3), rng) * (depth > rng.uniform(0, 0.08))
    if rng.random() < 0.7:
        phase = np.sin(np.pi * along / rng.uniform(20, 60) + 0.3 * field(shape, 40, rng))
        image = np.where((phase / 0.8) ** 2 + ((depth - 0.42) / 0.3) ** 2 < 1, 0.08, image)
    above, below = rng.choice([0.03, 0.15, 0.3, 0.85, 1.0], 2)
    image = np.where(depth < 0, above, np.where(depth > 1, below, image))
    return Drawn(_photographed(cv2.GaussianBlur(image, (0, 0), 0.3), rng), float(thickness_px))
