"""Training scenes: simulated membranes and particles, real backgrounds, and labelled images.

This is domain randomisation. Every range that is drawn from was chosen by judgement.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from retentate.core.arrays import Floats, Integers, Pixels
from retentate.image_analytics.domain.detector.inference import DIAMETER_PX, resized, standardised
from retentate.imaging.points import spaced
from retentate.simulate import textures
from retentate.simulate.beads import BeadStyle, draw_beads

SCENE_PX = 160  # twenty diameters, which is room for clusters
_SHAPE = (SCENE_PX, SCENE_PX)
_MEMBRANES = (*textures.TEXTURES, textures.sponge, textures.sponge, textures.cells)


@dataclass(frozen=True)
class Scene:
    """A standardised image. `labels` is 0 on the background, and `radii[label]` is in pixels.

    `exact` is false for outlines that people drew, which are often loose around small particles.
    """

    image: Pixels
    labels: Pixels
    radii: Floats
    exact: bool = True

    @classmethod
    def of(cls, image: Pixels, labels: Integers, radii: Floats) -> "Scene":
        compact = standardised(image.astype(np.float32)).astype(np.float16)
        return cls(compact, labels.astype(np.int16), np.concatenate([[1.0], radii]))


def simulated_membrane(rng: np.random.Generator) -> Pixels:
    size = np.exp(rng.uniform(np.log(3), np.log(36)))
    image = _MEMBRANES[rng.integers(len(_MEMBRANES))](_SHAPE, size, rng)
    if rng.random() < 0.3:
        other = _MEMBRANES[rng.integers(len(_MEMBRANES))](_SHAPE, rng.uniform(3, 30), rng)
        image = image + rng.uniform(0.2, 0.5) * (other - image)
    return image.astype(np.float32)


def real_background(pixels: Pixels, scale: float, rng: np.random.Generator) -> Pixels:
    """A rotated patch of a real image, enlarged by `scale`, with brightness from about 0.1 to 0.7."""
    side = int(1.5 * SCENE_PX / scale)
    top, left = (rng.integers(max(length - side, 0) + 1) for length in pixels.shape)
    piece = resized(pixels[top : top + side, left : left + side], scale)
    turn = cv2.getRotationMatrix2D(
        (piece.shape[1] / 2, piece.shape[0] / 2), rng.choice([0, rng.uniform(0, 360)]), 1
    )
    turn[:, 2] -= np.subtract(piece.shape[::-1], SCENE_PX) // 2
    piece = cv2.warpAffine(
        piece, turn, _SHAPE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(0.38 + rng.uniform(0.06, 0.17) * standardised(piece).clip(-3, 4))


def beads_on(membrane: Pixels, rng: np.random.Generator) -> Scene:
    """Draws random beads on a membrane, but leaves about a third of the scenes bare."""
    count = 0 if rng.random() < 0.35 else int(np.exp(rng.uniform(np.log(3), np.log(220))))
    radius = DIAMETER_PX / 2 * rng.lognormal(0.06, 0.13)
    centres = _layout(count, radius, rng.uniform(0, 0.7), rng)
    radii = radius * rng.lognormal(0, rng.uniform(0.01, 0.1), len(centres))
    # A bead that is no brighter than its surroundings shows only by its rim.
    lift = max(membrane.std() * rng.uniform(0.9, 3.5), rng.uniform(0.08, 0.4))
    style = replace(bead_style(membrane.mean() + lift, lift, rng), core=0.0, opacity=1.0)
    style = replace(style, lumpiness=style.lumpiness / 3, variation=style.variation / 2)
    image, labels = draw_beads(membrane, centres, radii, style, rng)
    return Scene.of(imaged(image, lift, rng), labels, radii)


def particles_on_film(rng: np.random.Generator) -> Scene:
    """Heaps, rafts and scatterings of any shape, with a figure's lettering."""
    ground = (textures.smooth if rng.random() < 0.8 else textures.relief)(_SHAPE, 20, rng)
    spread = rng.choice([0.04, 0.1, 0.2, 0.33])
    radius = DIAMETER_PX / 2 * rng.lognormal(0.15, 0.14)
    if rng.random() < 0.15:
        centres, spread = _lattice(radius, rng), 0.03
    else:
        count = int(np.exp(rng.uniform(np.log(3), np.log(1500))))
        centres = _layout(count, radius, rng.uniform(0, 0.95), rng)
    radii = radius * rng.lognormal(0, spread, len(centres)).clip(0.35, 2.6)
    if spread > 0.05:
        kept = _apart(centres, radii, rng.uniform(0.6, 1))
        centres, radii = centres[kept], radii[kept]
    lift = max(rng.uniform(0.1, 0.55), 2.5 * ground.std())
    image, labels = draw_beads(
        ground, centres, radii, bead_style(ground.mean() + lift, lift, rng), rng
    )
    if rng.random() < 0.5:
        grain = textures.field(_SHAPE, rng.uniform(0.4, 1.2), rng)
        image = image + (labels > 0) * lift * rng.uniform(0, 0.15) * grain
    for _ in range(rng.integers(0, 5)):
        image, labels = lettered(image, labels, rng)
    return Scene.of(imaged(image, lift, rng), labels, radii)


def labelled_view(pixels: Pixels, labels: Integers, rng: np.random.Generator) -> Scene:
    """A labelled image of bright particles, near the network's scale and a little distorted."""
    areas = np.bincount(labels.ravel())[1:]
    radii = np.sqrt(areas / np.pi)
    scale = DIAMETER_PX / 2 / np.median(radii[areas > 0]) * rng.lognormal(0.16, 0.15)
    stretch = rng.lognormal(0, 0.05)
    size = (round(pixels.shape[1] * scale * stretch), round(pixels.shape[0] * scale / stretch))
    shades = (pixels.astype(np.float32) / 255) ** rng.lognormal(0, 0.3)
    image = cv2.resize(shades, size, interpolation=cv2.INTER_AREA)
    small = cv2.resize(labels.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
    scene = Scene.of(image, small.astype(np.int64), np.maximum(radii * scale, 0.5))
    return replace(scene, exact=False)


def _layout(count: int, radius: float, sticking: float, rng: np.random.Generator) -> Floats:
    points = rng.uniform(-radius, SCENE_PX + radius, (count, 2))
    steps = np.exp(2j * np.pi * rng.random(count)) * 2 * radius * rng.uniform(0.92, 1.1, count)
    for bead in np.flatnonzero(rng.random(count) < sticking):
        if bead:
            points[bead] = points[rng.integers(bead)] + (steps[bead].real, steps[bead].imag)
    return np.asarray(points[spaced(points, 2 * radius * rng.uniform(0.7, 0.95))])


def _lattice(radius: float, rng: np.random.Generator) -> Floats:
    across, along = np.mgrid[-24:24, -24:24].reshape(2, -1)
    turn = np.exp(1j * rng.uniform(0, np.pi)) * 2 * radius * rng.uniform(0.95, 1.15)
    sites = (across + along * np.exp(1j * np.pi / 3)) * turn
    points = np.column_stack([sites.real, sites.imag]) + SCENE_PX / 2
    points += rng.normal(0, rng.uniform(0.1, 0.6), points.shape)
    near = np.all(np.abs(points - SCENE_PX / 2) < SCENE_PX / 2 + radius, axis=1)
    return rng.permutation(points[near & (rng.random(len(points)) > rng.uniform(0, 0.1))])


def _apart(centres: Floats, radii: Floats, share: float) -> list[int]:
    kept: list[int] = []
    for bead, centre in enumerate(centres):
        if np.all(np.hypot(*(centres[kept] - centre).T) > share * (radii[kept] + radii[bead])):
            kept.append(bead)
    return kept


def bead_style(brightness: float, lift: float, rng: np.random.Generator) -> BeadStyle:
    rim = lift * rng.choice([0, rng.uniform(-0.9, 0), rng.uniform(0, 1.1)], p=[0.15, 0.4, 0.45])
    light = rng.normal(0, rng.choice([0.03, 0.22]) * lift, 2)
    return BeadStyle(
        brightness=brightness - 0.35 * rim,
        rim=rim,
        rim_power=rng.uniform(1.5, 6),
        side_light=(light[0], light[1]),
        shadow=rng.choice([0, rng.uniform(0, 0.6)], p=[0.4, 0.6]),
        variation=rng.uniform(0, 0.2) * lift / brightness,
        lumpiness=rng.choice([0, rng.uniform(0, 0.09)]),
        core=lift * rng.uniform(-0.5, 0.9) * (rng.random() < 0.15),
        opacity=1.0 if rng.random() < 0.8 else rng.uniform(0.6, 0.9),
    )


def lettered(image: Pixels, labels: Integers, rng: np.random.Generator) -> tuple[Pixels, Integers]:
    """Adds a panel letter or a scale bar, perhaps in a box."""
    text = rng.choice(["(a)", "b", "C", "d", "e)", "100 nm", "2 um", "0.5 um", "x5,000 SE 8.0mm"])
    ink = np.zeros((3 * SCENE_PX, 3 * SCENE_PX), np.uint8)
    font, size, weight = int(rng.choice([0, 2, 3])), rng.uniform(0.3, 1.5), int(rng.integers(1, 4))
    (width, height), _ = cv2.getTextSize(text, font, size, weight)
    x, y = map(int, rng.integers(0, 3 * SCENE_PX - 20, 2))
    cv2.putText(ink, text, (x, y), font, size, 255, weight, cv2.LINE_AA)
    if len(text) > 3:
        cv2.rectangle(ink, (x, y + 6), (x + width, y + int(rng.integers(7, 14))), 255, -1)
    shade, image, labels = rng.choice([0.0, 1.0], p=[0.35, 0.65]), image.copy(), labels.copy()
    if rng.random() < 0.3:
        box = np.s_[
            max(y - height - 6, 0) // 3 : y // 3 + 6, max(x - 6, 0) // 3 : (x + width) // 3 + 3
        ]
        image[box], labels[box] = 1 - shade, 0
    return image + resized(ink, 1 / 3) / 255 * (shade - image), labels


def imaged(image: Pixels, contrast: float, rng: np.random.Generator) -> Pixels:
    """Adds uneven light, the beam's blur, noise and saturation."""
    shape = (image.shape[0], image.shape[1])
    image = image * (1 + rng.uniform(0, 0.15) * textures.field(shape, 40, rng))
    noise = textures.blurred(rng.standard_normal(shape, dtype=np.float32), rng.choice([0, 0.7]))
    image = textures.blurred(image, rng.choice([0, rng.uniform(0.3, 1.1)], p=[0.25, 0.75]))
    return np.asarray(
        np.clip(
            image + contrast * 0.35 * rng.random() ** 2.5 * noise / noise.std(),
            0,
            rng.uniform(0.9, 1.4),
        )
    )
