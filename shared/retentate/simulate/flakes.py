"""Draws heaps of crumpled flakes and lumps over an image from 0 to 1."""

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.simulate.grains import outline
from retentate.simulate.textures import Shape, blurred, field


def draw_flakes(ground: Pixels, rng: np.random.Generator) -> tuple[Pixels, Flags]:
    """Returns the image, and the pixels that flakes cover. They may be as bright as their support."""
    shape = (ground.shape[0], ground.shape[1])
    image, covered, side = ground.astype(np.float32), np.zeros(shape, bool), min(shape)
    count = rng.choice([1, 2, 3, 5, 8, 14])
    widths = side * rng.uniform(0.3, 1.25) / count**0.25 * rng.lognormal(0, 0.4, count)
    small = side * rng.uniform(0.06, 0.2, rng.integers(2) * rng.integers(8))
    middle, scatter = rng.uniform(0.25, 0.75, 2), rng.uniform(0.12, 0.4)
    light = np.exp(2j * np.pi * rng.random()) * rng.uniform(0, 1)
    shade = float(np.clip(ground.mean() + rng.normal(0.04, 0.17), 0.22, 0.85))
    shadow, glow, relief = rng.uniform([-0.2, -0.15, 0.03], [0.7, 0.35, 0.16]).clip(0)
    stains = rng.uniform(0.004, 0.035)
    # The side that faces away from the detector lies in a long, soft shadow.
    length = rng.choice([0.12, 0.4])
    for width in (*small, *widths):
        place = (middle + scatter * rng.standard_normal(2)).clip(-0.05, 1.05) * shape[::-1]
        cover = torn(shape, place, width, rng)
        shift = -light * width * rng.uniform(0, length)
        cast = cv2.warpAffine(
            cover,
            np.array([[1, 0, shift.real], [0, 1, shift.imag]]),
            shape[::-1],
            borderMode=cv2.BORDER_REPLICATE,
        )
        reach = 2 * int(width * rng.uniform(0.02, 0.05 + 0.6 * length)) + 1
        image *= 1 - shadow * cv2.blur(cv2.blur(cast, (reach, reach)), (reach, reach))
        lying = rng.uniform(0.45, 1) if width in small else 1  # a flat scrap is often dark
        paint = shade * lying * rng.lognormal(0, 0.15) + relief * _crumpled(
            cover, width, light, rng
        )
        rim = 2 * (1 - blurred(cover, side * rng.uniform(0.003, 0.012)))
        paint += glow * rim * (1 + 0.7 * field(shape, side / 10, rng))
        paint += stains * field(shape, side * rng.uniform(0.003, 0.02), rng)
        image += cover * (paint - image)
        covered |= cover > 0.5
    return image, covered


def torn(shape: Shape, place: Pixels, width: float, rng: np.random.Generator) -> Pixels:
    """Returns the share of each pixel that a sheet with a ragged outline covers."""
    corners = outline("grain", 1, rng)
    if rng.random() < 0.65:
        corners = (
            corners[np.sort(rng.choice(len(corners), rng.integers(5, 11), replace=False))] * 1.15
        )
    stretch = np.sqrt(rng.choice([1, rng.uniform(1, 3), rng.uniform(3, 12)], p=[0.4, 0.5, 0.1]))
    points = width * corners @ [stretch, 1j / stretch] * np.exp(2j * np.pi * rng.random())
    ragged = rng.uniform(0.03, 0.22)
    for _ in range(4):
        steps = np.roll(points, -1) - points
        halfway = points + steps * (0.5 + 1j * rng.normal(0, ragged, len(points)))
        points = np.column_stack([points, halfway]).ravel()
    mask = np.zeros(shape, np.uint8)
    polygon = 16 * (np.column_stack([points.real, points.imag]) + place)
    cv2.fillPoly(mask, [polygon.astype(np.int32)], 255, cv2.LINE_AA, 4)
    return mask / np.float32(255)


def wrinkles(cover: Pixels, width: float, rng: np.random.Generator) -> Pixels:
    """Returns the height in pixels of a domed, folded and wrinkled sheet."""
    shape = (cover.shape[0], cover.shape[1])
    depth = cv2.distanceTransform((cover > 0.5).view(np.uint8), cv2.DIST_L2, 5)
    height = rng.choice([0, rng.uniform(0, 1.5)]) * np.sqrt(width * np.minimum(depth, width) / 4)
    sigma, steepness, fading = width / 4, 1.0, rng.uniform(0.6, 1.1)
    while sigma > 0.6:
        wave = field(shape, sigma, rng, rng.uniform(1, 3))
        height += (
            steepness * sigma * (rng.choice([-1, 1]) * np.abs(wave) if rng.random() < 0.5 else wave)
        )
        sigma, steepness = sigma / 2.5, steepness * fading
    return np.asarray(height, np.float32)


def _crumpled(cover: Pixels, width: float, light: complex, rng: np.random.Generator) -> Pixels:
    """Returns the shading of a wrinkled sheet, with a spread of about 1."""
    down, across = np.gradient(wrinkles(cover, width, rng))
    shading = light.real * across + light.imag * down + rng.uniform(0.2, 1) * np.hypot(across, down)
    return np.asarray((shading - shading.mean()) / (shading.std() + 1e-6)).clip(-3.5, 3.5)
