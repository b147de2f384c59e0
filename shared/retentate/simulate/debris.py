"""Piles up solid lumps and folded sheets, and shades them as a detector at one side sees them."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.simulate.flakes import torn, wrinkles
from retentate.simulate.textures import blurred, field

_HEADINGS = 8  # in which each point's horizon is sought


def draw_debris(ground: Pixels, rng: np.random.Generator) -> tuple[Pixels, Flags]:
    """Returns an image from 0 to 1, and the pixels that the debris covers.

    Tall pieces shade their support on one side and brighten it on the other.
    """
    shape, side = (ground.shape[0], ground.shape[1]), min(ground.shape)
    height, shades = np.zeros(shape, np.float32), ground.astype(np.float32).clip(0.02)
    covered, count = np.zeros(shape, bool), rng.choice([1, 1, 2, 3, 5, 8, 14])
    widths = side * rng.uniform(0.3, 1.15) / count**0.3 * rng.lognormal(0, 0.35, count)
    scraps = side * rng.uniform(0.04, 0.22, rng.integers(2) * rng.integers(16))
    middle, scatter = rng.uniform(0.25, 0.75, 2), rng.uniform(0.15, 0.45)
    shade = float(ground.mean() * rng.lognormal(-0.05, 0.25))
    steepness, roughness, stains = rng.uniform([0.3, 0.04, 0.005], [1.4, 0.4, 0.05])
    crumbs = side * rng.uniform(0.03, 0.15, rng.integers(6))
    for width in (*scraps, *widths, *crumbs):
        place = (middle + scatter * rng.standard_normal(2)).clip(-0.05, 1.05) * shape[::-1]
        if not (inside := (cover := torn(shape, place, width, rng)) > 0.5).any():
            continue
        is_flat = width in scraps and rng.random() < 0.6
        top = _faces(inside, place, width, rng) * (0.1 if is_flat else steepness)
        top += roughness * rng.lognormal(0, 0.4) * wrinkles(cover, width, rng)
        top += rng.uniform(0, 0.08) * width * field(shape, width / 5, rng)
        top += rng.uniform(0.01, 0.08 if is_flat else 0.35) * width - top[inside].min()
        top += rng.uniform(0.5, 1) * np.maximum(height - top, 0)[inside].max()
        cover *= top > height
        paint = shade * rng.lognormal(0, 0.15) * (rng.uniform(0.45, 1) if is_flat else 1)
        paint *= 1 + stains * field(shape, side * rng.uniform(0.003, 0.015), rng, rng.uniform(1, 2))
        shades += cover * (paint - shades)
        height, covered = np.where(cover > 0.5, top, height), covered | inside
    shades *= _collected(height, covered, rng)
    # The operator sets the gain so that little is white.
    return (shades / np.quantile(shades, rng.uniform(0.9, 1))) ** rng.uniform(0.6, 1.1), covered


def _faces(inside: Flags, place: Pixels, width: float, rng: np.random.Generator) -> Pixels:
    """Returns the height of a tilted piece, with straight folds and perhaps rounded sides."""
    down, across = np.indices(inside.shape, np.float32)
    top = np.zeros(inside.shape, np.float32)
    for fold in range(rng.integers(1, 7)):
        (x, y), (right, below) = rng.normal(place, width / 4), rng.normal(0, 0.5, 2)
        slope = float(right) * (across - float(x)) + float(below) * (down - float(y))
        top += (
            rng.choice([-1, -1, 1]) * np.hypot(slope, rng.choice([0, width / 20]))
            if fold
            else slope
        )
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5)
    rounding = width * rng.choice([0.01, rng.uniform(0.03, 0.3)])
    return np.asarray(top - rounding * np.exp(-blurred(depth, 1) / rounding), np.float32)


def _collected(height: Pixels, covered: Flags, rng: np.random.Generator) -> Pixels:
    """Returns the signal from each point, as a multiple of that from open, level ground."""
    toward = rng.uniform(0, 2 * np.pi)
    sidedness, hiding, bounce, glow = rng.uniform([0.1, 0.4, -0.1, -0.1], [1.6, 1.4, 0.9, 0.25])
    distances_px = np.geomspace(1.5, min(height.shape) / 2, 9)
    # Far walls are blurred, or the few headings would show as rays.
    walls = [cv2.blur(cv2.blur(height, (n := int(d / 3) * 2 + 1, n)), (n, n)) for d in distances_px]
    signal = np.zeros(height.shape, np.float32)
    for heading in np.linspace(0, 2 * np.pi, _HEADINGS, endpoint=False):
        rise = np.zeros(height.shape, np.float32)
        for distance_px, wall in zip(distances_px, walls, strict=True):
            move = np.c_[np.eye(2), -distance_px * np.array([np.cos(heading), np.sin(heading)])]
            ahead = cv2.warpAffine(wall, move, height.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            rise = np.maximum(rise, (ahead - height) / float(distance_px))
        facing = np.cos(heading + toward)
        # A wall hides the detector, or throws electrons toward it from behind.
        loss = hiding * max(0.7 + sidedness * facing, 0) - 2 * bounce * max(-facing, 0)
        signal -= float(loss) * rise / np.hypot(1, rise) / _HEADINGS
    down, across = np.gradient(blurred(height, 0.5))
    steep = np.hypot(across, down)
    lit = (np.sin(toward) * down - np.cos(toward) * across) / np.hypot(1, steep)
    signal += covered * (0.25 * sidedness * lit + max(glow, 0) * np.minimum(steep, 2.5))
    return np.asarray(np.exp(1.3 * signal), np.float32)
