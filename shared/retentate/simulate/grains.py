"""Draws particles of any shape and size, and continuous cakes, over an image from 0 to 1."""

from collections.abc import Sequence

import cv2
import numpy as np

from retentate.core.arrays import Floats, Integers, Pixels
from retentate.simulate.beads import BeadStyle
from retentate.simulate.textures import blurred, field

SHAPES = ("sphere", "ellipse", "rod", "block", "grain")
_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)


def outline(shape: str, aspect: float, rng: np.random.Generator) -> Floats:
    """Returns corners (n, 2) at a random heading, which enclose as much as a circle of diameter 1."""
    points = np.exp(1j * _ANGLES)
    if shape == "ellipse":
        points = points.real * np.sqrt(aspect) + 1j * points.imag
    elif shape == "rod":
        points = points + np.sign(points.real) * aspect
    elif shape == "block":
        sides = rng.choice([3, 4, 4, 4, 5, 6])
        points = np.exp(2j * np.pi * (np.arange(sides) + 0.5) / sides)
        points = points.real * rng.choice([1, aspect]) + 1j * points.imag
    elif shape == "shard":
        sides = rng.integers(4, 9)
        points = np.exp(2j * np.pi * (np.arange(sides) + rng.uniform(-0.45, 0.45, sides)) / sides)
        points = (points.real * aspect + 1j * points.imag) * rng.uniform(0.75, 1.1, sides)
    elif shape == "grain":
        waves = (
            rng.normal(0, 0.2 / n) * np.cos(n * _ANGLES + rng.uniform(0, 7)) for n in range(2, 7)
        )
        points = points * np.exp(sum(waves))
    points = points * np.exp(2j * np.pi * rng.random())
    corners = np.column_stack([points.real, points.imag])
    return np.asarray(corners / np.sqrt(4 * cv2.contourArea(corners.astype(np.float32)) / np.pi))


def draw_grains(
    image: Pixels,
    outlines: Sequence[Floats],
    style: BeadStyle,
    overlap: float,
    rng: np.random.Generator,
) -> tuple[Pixels, Integers]:
    """Draws each outline (corners, 2) that would lie on others by at most `overlap` of either's area.

    Returns the image, and 1 + the outline seen at each pixel.
    """
    image, labels = image.astype(np.float32), np.zeros(image.shape, np.int64)
    areas = np.zeros(len(outlines) + 1)
    for number, corners in enumerate(outlines, 1):
        margin = np.ptp(corners, axis=0).min() / 4 + 2
        low = np.floor(corners.min(0) - margin).astype(int)
        high = (corners.max(0) + margin).astype(int)
        start, end = np.maximum(low, 0), np.minimum(high, image.shape[::-1])
        if (end <= start).any():
            continue
        fine = np.zeros(3 * (high - low)[::-1], np.uint8)
        cv2.fillPoly(fine, [((corners - low) * 48 + 16).astype(np.int32)], 255, cv2.LINE_8, 4)
        cover = cv2.resize(fine, high - low, interpolation=cv2.INTER_AREA) / np.float32(255)
        own = np.s_[start[1] - low[1] : end[1] - low[1], start[0] - low[0] : end[0] - low[0]]
        patch, mask = np.s_[start[1] : end[1], start[0] : end[0]], cover > 0.5
        under, hidden = np.unique(labels[patch][mask[own]], return_counts=True)
        areas[number] = mask.sum()
        if (hidden > overlap * np.minimum(areas[under], areas[number]))[under > 0].any():
            continue
        depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)
        radius = max(float(depth.max()), 1)
        paint = style.brightness + style.rim * (1 - depth / radius) ** style.rim_power
        y, x = np.indices(mask.shape, np.float32) / len(mask) * 3 - 1.5
        paint += style.side_light[0] * x * len(mask) / mask.shape[1] + style.side_light[1] * y
        paint = (paint + style.core * (depth > 0.5 * radius)) * rng.normal(1, style.variation)
        if style.shadow:
            image[patch] *= 1 - style.shadow * np.minimum(2 * blurred(cover, margin / 3)[own], 1)
        image[patch] += style.opacity * cover[own] * (paint[own] - image[patch])
        labels[patch][mask[own]] = number
    return image, labels


def draw_pile(
    shape: tuple[int, int], diameter_px: float, rng: np.random.Generator
) -> tuple[Pixels, Integers]:
    """Drops spheres on each other until they hide their support. Deep ones are dark.

    Returns the image, and a number for each sphere of which a quarter or more shows.
    """
    reach = int(diameter_px) + 1
    size = (shape[0] + 4 * reach, shape[1] + 4 * reach)
    height = rng.uniform(0, 0.8) * diameter_px * field(size, 2.5 * diameter_px, rng)
    image, labels = np.zeros(size, np.float32), np.zeros(size, np.int64)
    count = int(rng.uniform(2.2, 3.5) * height.size / diameter_px**2)
    radii = diameter_px / 2 * rng.lognormal(0, rng.choice([0.03, 0.08, 0.2]), count).clip(0.5, 1.9)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1].astype(np.float32)
    rim, fusing, (right, down) = (
        rng.uniform(-0.45, 0.45),
        rng.uniform(0, 0.7),
        rng.normal(0, 0.17, 2),
    )
    for number, radius in enumerate(radii, 1):
        out = np.hypot(x, y) / radius
        dome, inside = radius * np.sqrt(1 - np.minimum(out, 1) ** 2), out < 1
        # Of a few places, a sphere takes the lowest.
        corners = rng.integers(np.subtract(size, 2 * reach), size=(4, 2))
        patches = [np.s_[top : top + len(y), left : left + len(y)] for top, left in corners]
        rests = [(height[patch] + dome)[inside].max() for patch in patches]
        patch, surface = patches[np.argmin(rests)], min(rests) - 2 * fusing * radius + dome
        seen = inside & (surface > height[patch])
        paint = rng.normal(1, 0.05) * (1 + rim * out**3 + (right * x + down * y) / radius)
        height[patch][seen], labels[patch][seen] = surface[seen], number
        image[patch][seen] = paint[seen]
    for sigma in (diameter_px / 5, diameter_px):
        sunk = np.maximum(blurred(height, sigma) - height, -0.2 * diameter_px) / diameter_px
        image *= np.exp(-rng.uniform(0.3, 1.2) * sunk)
    labels *= (np.bincount(labels.ravel(), minlength=count + 1) > np.r_[0, np.pi * radii**2 / 4])[
        labels
    ]
    within = np.s_[2 * reach : -2 * reach, 2 * reach : -2 * reach]
    return blurred(0.05 + rng.uniform(0.3, 0.5) * image, 0.5)[within], labels[within]


def draw_cake(image: Pixels, share: float, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    """Covers a share of the image with a rough, brighter layer. Returns the image and the layer's mask."""
    shape = (image.shape[0], image.shape[1])
    height = field(shape, min(shape) * rng.uniform(0.06, 0.2), rng)
    height += rng.choice([0, rng.uniform(0, 0.2)]) * field(shape, rng.uniform(2, 8), rng)
    mask = height > np.quantile(height, 1 - share)
    cover = blurred(mask.astype(np.float32), rng.uniform(0.5, 1.5))
    grain = field(shape, rng.uniform(0.7, 3), rng) + rng.uniform(0, 0.7) * field(shape, 8, rng)
    layer = image.mean() + rng.uniform(0.15, 0.45) + rng.uniform(0.02, 0.1) * grain
    layer += rng.choice([0, rng.uniform(0, 0.4)]) * (1 - blurred(cover, 3))
    return image + cover * (layer - image), mask
