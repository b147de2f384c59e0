"""Bare surfaces that are made of grains, bubbles or voids, which are easily taken for particles.

Each function returns a float32 image from about 0 to 1. `size` is a typical grain's width in pixels.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

from retentate.core.arrays import Pixels
from retentate.imaging.points import spaced
from retentate.simulate.grains import outline
from retentate.simulate.textures import Shape, Texture, blurred, field, nodules, sponge


def _lit(height: Pixels, rng: np.random.Generator) -> Pixels:
    """Slopes that face the detector are bright, and so are all steep ones. Hollows are dark."""
    down, across = np.gradient(blurred(height, rng.uniform(0.4, 1)))
    angle = rng.uniform(0, 2 * np.pi)
    parts = (
        np.cos(angle) * across + np.sin(angle) * down,
        np.hypot(across, down),
        height - blurred(height, rng.uniform(1, 5)),
    )
    weights = rng.uniform([0, 0, 0.3], [1, 0.8, 1.2])
    shading = sum(
        w * (p - p.mean()) / (p.std() + 1e-6) for w, p in zip(weights, parts, strict=True)
    )
    return np.asarray(shading / np.linalg.norm(weights), np.float32)


def _pitted(image: Pixels, size: float, rng: np.random.Generator) -> Pixels:
    """Adds a few deep holes to half of the images."""
    holes = np.zeros(image.shape, np.uint8)
    for _ in range(rng.integers(2) * rng.integers(1, 9)):
        corners = outline("grain", 1, rng) * min(size * rng.uniform(0.5, 5), 70)
        cv2.fillPoly(holes, [(corners + rng.random(2) * image.shape[::-1]).astype(np.int32)], 1)
    share = blurred(holes.astype(np.float32), rng.uniform(0.6, 2))
    glow = rng.uniform(0, 0.6) * blurred(share, rng.uniform(1.5, 6))
    return np.asarray((image + glow) * (1 - share) + 0.05 * share, np.float32)


def sintered(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """Fused grains with grooves between them, and pores where some of them meet."""
    size = max(size, 7)
    count = int(shape[0] * shape[1] / size**2) + 4
    seeds = rng.random((3 * count, 2)) * shape
    seeds = seeds[spaced(seeds, rng.uniform(0.1, 0.6) * size)][:count]
    bends = np.dstack([field(shape, size / 2, rng) for _ in range(2)]) * size * rng.uniform(0, 0.12)
    places = np.indices(shape).transpose(1, 2, 0) + bends
    distance, index = map(np.asarray, KDTree(seeds).query(places, k=3))
    gap, corner = (distance[..., 1:] - distance[..., :1]).astype(np.float32).transpose(2, 0, 1)
    own = index[..., 0]
    shades = rng.normal(0, rng.uniform(0.005, 0.09), len(seeds))[own]
    tilts = rng.normal(0, rng.uniform(0, 0.08), (len(seeds), 2))[own]
    shades += (tilts * (places - seeds[own])).sum(axis=2) / size
    height = 1 - np.exp(-gap / rng.uniform(0.8, 1.5 + size / 5))
    image = 0.48 + shades + rng.uniform(0.01, 0.07) * _lit(height, rng)
    image *= 1 - rng.uniform(0, 0.75) * np.exp(-((gap / rng.uniform(1, 2.5)) ** 2))
    opening = size * (rng.uniform(-0.3, 0.25) + 0.2 * field(shape, size / 2, rng))
    image *= 1 - 0.8 * np.clip(opening - corner, 0, 2) / 2
    return _pitted(image + rng.uniform(0, 0.03) * field(shape, 1, rng), size, rng)


def embedded(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """Angular grains of many sizes that stand a little out of the matrix which binds them."""
    size = min(size, 30)
    height, shades = np.zeros((2, *shape), np.float32)
    count = min(int(rng.uniform(1.5, 3) * height.size / size**2), height.size // 18)
    forms = [outline(rng.choice(["shard", "grain"]), rng.uniform(1, 2), rng) for _ in range(40)]
    wear = 0.25 * rng.choice([0, 1, 2])
    for number, width in enumerate(np.sort(size * rng.lognormal(-0.3, 0.55, count))[::-1]):
        corners = rng.random(2) * shape[::-1] + width * forms[number % 40]
        polygon = [corners.astype(np.int32)]
        cv2.fillPoly(height, polygon, rng.uniform(0.3, 1))
        cv2.fillPoly(shades, polygon, rng.normal(0.7, 0.7))
    height, shades = (blurred(part, rng.uniform(0.3, 1)) for part in (height, shades))
    # The matrix covers the grains in places.
    showing = np.clip(1 + wear * field(shape, 2 * size, rng), 0, 1.3)
    height = height * showing + rng.uniform(0.02, 0.2) * field(shape, rng.uniform(0.7, 2), rng)
    image = 0.38 + rng.uniform(0.04, 0.12) * _lit(height, rng)
    return _pitted(image + rng.uniform(0, 0.09) * showing * shades, size, rng)


def mottled(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """A polished face of two or three phases, which are mixed in winding patches."""
    image, sigma = np.full(shape, 0.35, np.float32), max(min(size, 40) / 4, 1.2)
    for _ in range(rng.integers(1, 3)):
        level = field(shape, sigma, rng) + rng.uniform(0, 0.5) * field(shape, sigma / 2, rng)
        image += rng.uniform(0.05, 0.2) * np.clip(4 * (level - rng.uniform(-0.6, 0.15)), 0, 1)
    return _pitted(image, 2 * size, rng)


def bubbles(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """An open foam: round bowls of many sizes, with bright rims."""
    size = max(size, 12)
    image = np.full(shape, rng.uniform(0.3, 0.55), np.float32)
    floor, rim, rim_px = rng.uniform([0.05, 0.15, 0.8], [0.25, 0.45, 2.5])
    y, x = np.indices(shape, np.float32)
    room, closeness = np.full(shape, size, np.float32), rng.uniform(0.75, 1.05)
    for row, column in rng.integers(shape, size=(min(int(8 * image.size / size**2), 4000), 2)):
        radius = closeness * min(room[row, column], size * rng.uniform(0.3, 0.8))
        if radius > max(size / 10, 2):
            reach = int(radius + size)
            near = np.s_[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach]
            outside = np.hypot(y[near] - row, x[near] - column) - radius
            room[near] = np.minimum(room[near], outside)
            bowl = floor + 0.2 * np.minimum(1 + outside / radius, 1) ** 3
            image[near] += np.clip(-outside, 0, 1) * (bowl - image[near])
    return np.asarray(image + rim * np.exp(-((room / rim_px) ** 2)), np.float32)


def voids(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """Long cavities that were broken open, as in a cross-section. Their floors lie in their walls' shade."""
    stretch = rng.uniform(2, 9)
    down, across = np.indices(shape, float)
    # The cavities widen toward one side.
    widening = 1 + 8 * rng.random() ** 2 * (across / shape[1]) ** 2
    down = (down - shape[0] / 2 + rng.normal(0, 0.12) * across) / widening
    bends = rng.uniform(0, 0.2) * size * field(shape, size, rng, stretch)
    places = np.dstack([down + bends + rng.uniform(0, 1) * field(shape, 2, rng), across / stretch])
    low, high = places.min((0, 1)) - size, places.max((0, 1)) + size
    seeds = rng.uniform(low, high, (int(np.prod(high - low) / size**2), 2))
    distance, index = map(np.asarray, KDTree(seeds).query(places, k=2))
    gap, own = distance[..., 1] - distance[..., 0], index[..., 0]
    slopes = rng.normal(rng.normal(0, 0.6), 0.4, len(seeds))[own]
    floor = rng.uniform(0.1, 0.4) * rng.lognormal(0, rng.uniform(0.1, 0.5), len(seeds))[own]
    floor *= np.exp(
        slopes * (places[..., 0] - seeds[own, 0]) / size + rng.uniform(-1, 0.3) * gap / size
    )
    floor *= 1 + rng.uniform(0, 0.2) * field(shape, rng.uniform(0.7, 2), rng)
    wall_px = rng.uniform(1, 2 + size / 6) * np.exp(0.5 * field(shape, size / 2, rng))
    wall = rng.uniform(0.5, 0.9) + rng.uniform(0, 0.2) * field(shape, 1, rng)
    return np.asarray(floor + np.clip(wall_px - gap, 0, 1) * (wall - floor), np.float32)


def macrovoids(shape: Shape, size: float, rng: np.random.Generator) -> Pixels:
    """A few round-ended cavities with glowing rims, in a fine sponge that was broken open."""
    down, across = np.indices(shape, np.float32)
    down += rng.uniform(0, 0.12) * size * field(shape, 1.5 * size, rng, 2)
    down += rng.normal(0, 0.35) * (across - shape[1] / 2)
    inside, row = np.zeros(shape, bool), rng.uniform(-0.5, 0.3) * size
    spacing, stretch = rng.uniform(0.05, 0.9), rng.uniform(2, 9)
    while row < shape[0]:
        radius = size / 2 * rng.lognormal(0, 0.25)
        along = (across - rng.uniform(0.15, 0.85) * shape[1]) / (stretch * radius)
        aside = (down - row - radius) / radius + rng.normal(0, 0.3) * along
        inside |= np.abs(along) ** rng.uniform(2, 6) + aside**2 < 1 + 0.3 * along
        row += 2 * radius + spacing * size * rng.uniform(0.3, 1.7)
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5)
    hole = blurred(inside.astype(np.float32), 1) + rng.uniform(0, 0.12) * field(shape, 2, rng)
    hole = np.clip(3 * hole - 1, 0, 1)
    solid = (sponge, nodules)[rng.integers(2)](shape, 3 + size / 6 * rng.random() ** 2, rng)
    solid = rng.uniform(0.35, 0.7) + rng.uniform(0.06, 0.3) * (solid - solid.mean()) / solid.std()
    solid += rng.uniform(0, 0.1) * field(shape, rng.uniform(2, 8), rng)
    floor = 0.4 * rng.random() ** 2 * np.exp(rng.uniform(0, 0.5) * field(shape, size, rng, 3))
    floor *= 1 - rng.choice([0, 0.4]) * (field(shape, 1 + size / 50, rng) > rng.uniform(1.4, 2.4))
    floor = 0.8 * solid.mean() * np.tanh(floor / solid.mean())
    # A cavity's steep sides are bright, which makes it look like a rounded lump.
    reach_px = rng.uniform(0.02, 0.12) * size * np.exp(0.5 * field(shape, size / 2, rng, 2))
    floor += rng.uniform(0, 1.1) * np.exp(-depth / reach_px)
    glow = rng.uniform(0, 1.5) * blurred(hole, rng.uniform(1, 3 + size / 20))
    return np.asarray((solid + glow) * (1 - hole) + floor * hole, np.float32).clip(0, 1)


CERAMICS: tuple[Texture, ...] = (sintered, embedded, mottled, bubbles)
