"""Bare membranes as an SEM shows them. Each function returns a float32 image from about 0 to 1.

`size` is the width in pixels of a typical pore, cell or ridge.
"""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.spatial import KDTree

from retentate.core.arrays import Pixels
from retentate.imaging.points import spaced

Shape = tuple[int, int]
Texture = Callable[[Shape, float, np.random.Generator], Pixels]


def blurred(image: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.05 else image


def field(shape: Shape, sigma: float, rng: np.random.Generator, stretch: float = 1.0) -> Pixels:
    """A smooth Gaussian field of unit variance, drawn coarsely and enlarged."""
    step = max(sigma / 1.5, 1.0)
    coarse = (int(shape[0] / step) + 14, int(shape[1] / step / stretch) + 14)
    noise = blurred(rng.standard_normal(coarse, dtype=np.float32), sigma / step)
    noise *= max(2 * np.sqrt(np.pi) * sigma / step, 1)
    to_coarse = np.array([[1 / step / stretch, 0, 6], [0, 1 / step, 6]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(noise, to_coarse, shape[::-1], flags=flags)


def _step(values: Pixels, softness: float) -> Pixels:
    return np.clip(values / softness + 0.5, 0, 1)


def _edges(solid: Pixels, sigma: float) -> Pixels:
    """Thin parts and rims shed more secondary electrons."""
    return np.asarray(solid * (1 - blurred(solid, sigma)))


def sponge(
    shape: Shape, size: float, rng: np.random.Generator, openness: float | None = None
) -> Pixels:
    """Phase-inversion polymer: layers of struts, darker with depth."""
    fixed = openness is not None
    openness = rng.uniform(-1.3, 0.5) if openness is None else openness
    lacy, stretch, glow = (
        (False, 1.0, 0.45)
        if fixed
        else (rng.random() < 0.5, rng.choice([1, rng.uniform(1, 2.5)]), rng.uniform(0, 0.8))
    )
    image = np.full(shape, 0.08, np.float32)
    for brightness in (0.2, 0.33, 0.5):
        level = field(shape, size / 3, rng, stretch) + 0.35 * field(shape, size / 7, rng)
        solid = _step((0.45 - 0.35 * openness - np.abs(level)) if lacy else level - openness, 0.35)
        image *= 1 - 0.5 * blurred(solid, size / 5)
        surface = brightness * (1 + 0.1 * field(shape, size / 2, rng))
        image += solid * (surface - image) + glow * 2 * brightness * _edges(solid, 1.3)
    return image


def cells(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """A foam in cross-section: bright walls around cells of different depths."""
    stretch = rng.uniform(1, 2.5)
    rows, columns = np.indices(shape, dtype=np.float32)
    bend = size * rng.uniform(0.03, 0.2)
    x = (columns + bend * field(shape, size / 3, rng)) / stretch
    y = rows + bend * field(shape, size / 3, rng)
    count = int(shape[0] * shape[1] / stretch / size**2) + 3
    seeds = rng.random((count, 2)) * (shape[1] / stretch, shape[0])
    distance, index = map(np.asarray, KDTree(seeds).query(np.dstack([x, y]), k=2))
    gap = (distance[..., 1] - distance[..., 0]).astype(np.float32)
    floor = rng.uniform(0.1, 0.45, count).astype(np.float32)[index[..., 0]]
    wall = np.exp(-gap / rng.uniform(0.7, 1 + size / 4))
    return np.asarray(floor + wall * (0.45 + 0.17 * field(shape, rng.uniform(1.5, 6), rng)))


def fibres(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """An electrospun mat or a stretched film."""
    image = np.full(shape, 0.05, np.float32)
    reach, spread, heading = max(shape), rng.choice([0.25, 3]), rng.uniform(0, np.pi)
    along = np.linspace(-1, 1, 24)[:, None]
    glow = rng.uniform(-0.3, 0.9)
    for brightness in np.linspace(0.15, 0.6, 5):
        mask = np.zeros(shape, np.uint8)
        for _ in range(int(rng.uniform(0.05, 0.3) * reach / np.sqrt(size)) + 1):
            angle = heading + spread * rng.standard_normal()
            tangent = np.array([np.cos(angle), np.sin(angle)])
            bow = rng.normal(0, 0.3) * along**2 * (-tangent[1], tangent[0])
            path = rng.random(2) * shape[::-1] + reach * (along * tangent + bow)
            width = max(round(size * rng.lognormal(-1, 0.35)), 1)
            cv2.polylines(mask, [(path * 16).astype(np.int32)], False, 255, width, cv2.LINE_AA, 4)
        solid = mask.astype(np.float32) / 255
        image += solid * (brightness - image) + glow * brightness * _edges(solid, 1.5)
    return image


def track_etched(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """Round holes, often with bright rims, in a smooth film."""
    holes = np.zeros(shape, np.uint8)
    for x, y in rng.random((int(rng.uniform(0.02, 0.5) * holes.size / size**2), 2)) * shape[::-1]:
        radius = int(8 * size * rng.lognormal(0, 0.12))
        cv2.circle(holes, (int(16 * x), int(16 * y)), radius, 255, -1, cv2.LINE_AA, 4)
    solid = 1 - holes.astype(np.float32) / 255
    film = 0.45 + 0.03 * field(shape, rng.uniform(1, 8), rng)
    return np.asarray(0.08 + solid * film + rng.uniform(0, 1.1) * _edges(solid, rng.uniform(1, 2)))


def ridges(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """The ridges and valleys of a polyamide skin."""
    image = np.full(shape, 0.2, np.float32)
    for _ in range(rng.integers(1, 4)):
        crest = np.exp(-((field(shape, size / 3, rng) / rng.uniform(0.15, 0.5)) ** 2))
        image += 0.35 * crest * _step(field(shape, size / 2, rng), 2)
    return image


def relief(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """A rough dense skin, lit from the detector's side."""
    roughness = rng.uniform(0.5, 1.3)
    height = sum(
        0.5 ** (octave * roughness) * field(shape, size / 2**octave, rng) for octave in range(4)
    )
    down, across = np.gradient(np.abs(height) if rng.random() < 0.5 else height)
    shading = rng.uniform(0, 1) * across + rng.uniform(0, 1.5) * np.hypot(down, across)
    return np.asarray(0.4 + rng.uniform(0.03, 0.14) * (shading - shading.mean()) / shading.std())


def smooth(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """A film whose pores are too small to see."""
    grain = rng.uniform(0, 0.03) * field(shape, rng.uniform(0.5, 1.5), rng)
    return np.asarray(
        rng.uniform(0.1, 0.4) + rng.uniform(0, 0.04) * field(shape, size, rng) + grain
    )


def foam(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """Closed cells, with flat floors and straight, even walls."""
    count = int(shape[0] * shape[1] / max(size, 9) ** 2) + 3
    seeds = rng.random((3 * count, 2)) * shape
    seeds = seeds[spaced(seeds, rng.uniform(0.1, 0.7) * max(size, 9))][:count]
    distance, index = map(
        np.asarray, KDTree(seeds).query(np.indices(shape).transpose(1, 2, 0), k=2)
    )
    gap = (distance[..., 1] - distance[..., 0]).astype(np.float32)
    floor = rng.normal(rng.uniform(0.15, 0.45), rng.uniform(0, 0.08), len(seeds))[index[..., 0]]
    wall = _step(rng.uniform(1.5, 2 + size / 6) - gap, 2)
    return np.asarray(floor + wall * (rng.uniform(0.55, 0.85) - floor), np.float32)


def nodules(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """A skin of fused polymer nodules, with dark gaps between them."""
    sigma = min(size, 20) / 4
    height = field(shape, sigma, rng)
    height -= blurred(height, 2 * sigma)
    return np.asarray(0.38 + rng.uniform(0.05, 0.14) * np.tanh(height / height.std() / 1.5 + 0.4))


def slits(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """Long or ragged pores in a stretched or cast film."""
    level = field(shape, max(size / 8, 0.9), rng, rng.uniform(1.5, 6))
    solid = _step(rng.uniform(0.3, 1.6) - level, 0.4)
    return np.asarray(0.1 + 0.4 * solid + rng.uniform(0, 0.7) * _edges(solid, 1.5))


TEXTURES: tuple[Texture, ...] = (sponge, cells, fibres, track_etched, ridges, relief, smooth)
