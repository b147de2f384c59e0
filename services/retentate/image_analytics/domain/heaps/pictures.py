"""Training pictures for the heap model: whole micrographs, shown small.

Every range that is drawn from was chosen by judgement.
"""

from dataclasses import replace

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.image_analytics.domain.detector import scenes
from retentate.image_analytics.domain.heaps.inference import SIDE_PX
from retentate.image_analytics.domain.outlines.model import levels
from retentate.simulate import grains, structures, textures
from retentate.simulate.ceramics import CERAMICS, embedded, macrovoids, mottled, sintered, voids
from retentate.simulate.debris import draw_debris
from retentate.simulate.flakes import draw_flakes
from retentate.simulate.textures import blurred, field

_SIDE_PX = 208  # a little more than the network sees, so that crops vary
_SHAPE, _FINE = (_SIDE_PX,) * 2, (2 * _SIDE_PX,) * 2
MEMBRANES = (*textures.TEXTURES, *CERAMICS, textures.foam, textures.nodules, textures.slits)


def drawn(
    backgrounds: list[Pixels], rng: np.random.Generator, heap_share: float = 0.62
) -> tuple[Pixels, Flags]:
    """Returns an image from 0 to 1, and its heaps. `backgrounds` are real images with none."""
    has_heaps, heaps = rng.random() < heap_share, np.zeros(_SHAPE, bool)
    if is_plain := rng.random() < (0.48 if has_heaps else 0.15):
        image = _support(rng)
    elif rng.random() < 0.2:
        image = _patch(backgrounds[rng.integers(len(backgrounds))], rng)
    elif not has_heaps and rng.random() < 0.38:
        cavities, least_px = ((voids, 8), (voids, 16), (macrovoids, 35))[rng.integers(3)]
        image = _shrunk(cavities(_FINE, least_px * 6 ** rng.random(), rng))
    elif not has_heaps and rng.random() < 0.2:
        draw = structures.section if rng.random() < 0.6 else structures.mat
        pixels = draw(int(rng.integers(10**4, 10**9)), _SHAPE).pixels
        image = _patch(pixels, rng) if rng.random() < 0.5 else pixels / np.float32(255)
    elif not has_heaps and rng.random() < 0.5:
        # These are the most like a heap. They are drawn finely, since their thin lines tell them apart.
        grainy = (sintered, sintered, embedded, mottled, *[textures.relief] * 3)[rng.integers(7)]
        image = _shrunk(grainy(_FINE, 7 * 8 ** rng.random(), rng))
    else:
        size_px = 2.5 * (5 if has_heaps else 36) ** rng.random()
        texture = MEMBRANES[rng.integers(len(MEMBRANES))]
        if size_px < 12 and rng.random() < 0.5:
            image = _shrunk(texture(_FINE, 1.6 * size_px, rng))
        else:
            image = blurred(texture(_SHAPE, size_px, rng), 0.6)
        image = image.mean() + rng.uniform(0.3, 1.2) * (image - image.mean())
    if rng.random() < (0.15 * (not is_plain) if has_heaps else 0.5):
        image = _marked(image, rng)
    image = _specked(image, rng)
    if has_heaps and rng.random() < 0.55:
        image, heaps = draw_debris(image, rng)
    elif has_heaps:
        image, heaps = (draw_flakes, _clumps, _cake)[rng.choice(3, p=[0.55, 0.15, 0.3])](image, rng)
        if heaps.mean() > 0.9:  # with no support in view, these are like a rough surface
            return drawn(backgrounds, rng, heap_share)
    # Real textures and specks lie on heaps too, or the network would take them for signs of the support.
    if has_heaps and rng.random() < (0.65 if is_plain else 0.15):
        skin = _patch(backgrounds[rng.integers(len(backgrounds))], rng)
        skin = np.rot90(skin - blurred(skin, rng.uniform(2, 10)), int(rng.integers(4)))
        image = image * np.exp(heaps * rng.uniform(0.03, 0.22) * skin / (skin.std() + 1e-3))
    if has_heaps:
        image = np.where(heaps, _specked(image, rng), image)
    # On a plain support, a heap may have any shade.
    if is_plain and has_heaps and rng.random() < 0.15:
        image = 1 - image
    if rng.random() < 0.15:  # too much contrast clips the shades
        black, white = np.quantile(image, rng.uniform([0, 0.88], [0.25, 1]))
        image = ((image - black) / max(white - black, 0.2)).clip(0, 1)
    streaks = rng.choice([0, 0.04 * rng.random() ** 2]) * field(_SHAPE, 0.7, rng, 100)
    return scenes.imaged((image + streaks).astype(np.float32), 0.15, rng), heaps


def view(image: Pixels, heaps: Flags, rng: np.random.Generator) -> Pixels:
    """Returns most of an image from 0 to 1 and its heaps (2, rows, columns), as the network sees them."""
    sides = np.minimum(
        min(image.shape) * rng.uniform([0.75, 0.75], [1.1, 1.1]), image.shape
    ).astype(int)
    top, left = rng.integers(image.shape - sides + 1)
    shades, shares = (
        cv2.resize(
            part[top : top + sides[0], left : left + sides[1]].astype(np.float32),
            (SIDE_PX, SIDE_PX),
            interpolation=cv2.INTER_AREA,
        )
        for part in (image, heaps)
    )
    shades = shades.clip(0, 1) ** rng.lognormal(0, 0.25)
    shades *= np.exp(0.3 * rng.random() ** 2 * field((SIDE_PX, SIDE_PX), 50, rng))
    shades += 0.06 * rng.random() ** 4 * rng.standard_normal(shades.shape, np.float32)
    if rng.random() < 0.2:
        shades = scenes.lettered(shades, np.zeros(shades.shape, np.int64), rng)[0]
    centre, spread = levels(255 * shades)
    both = np.rot90(
        np.array([(255 * shades - centre) / spread, shares]), int(rng.integers(4)), (1, 2)
    )
    return np.asarray(both[..., :: rng.choice([1, -1])], np.float32)


def _support(rng: np.random.Generator) -> Pixels:
    shade = rng.uniform(0.08, 1) * (1 + rng.uniform(0, 0.25) * field(_SHAPE, 70, rng))
    return np.asarray(shade + 0.03 * rng.random() ** 3 * field(_SHAPE, rng.uniform(0.5, 7), rng))


def _patch(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    side = int(min(pixels.shape) * rng.uniform(0.3, 1))
    top, left = (rng.integers(length - side + 1) for length in pixels.shape)
    return _shrunk(pixels[top : top + side, left : left + side] / np.float32(255))


def _shrunk(image: Pixels) -> Pixels:
    return cv2.resize(image.astype(np.float32), _SHAPE, interpolation=cv2.INTER_AREA)


def _marked(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Adds what belongs to a surface and may look like a heap: holes, pits, cracks, stains and glow."""
    marks, size_px = np.zeros(_SHAPE, np.uint8), 4 * 14 ** rng.random()
    if rng.random() < 0.15:
        marks[
            np.abs(field(_SHAPE, 45, rng) + 0.08 * field(_SHAPE, 4, rng)) < rng.uniform(0.02, 0.12)
        ] = 1
    else:
        form = rng.choice(["sphere", "grain", "grain"])
        for _ in range(int(rng.uniform(0.02, 0.3) * marks.size / size_px**2) + 1):
            corners = grains.outline(form, 1, rng) * size_px * rng.lognormal(0, 0.3)
            cv2.fillPoly(marks, [(corners + rng.uniform(0, _SIDE_PX, 2)).astype(np.int32)], 1)
    share = blurred(marks.astype(np.float32), rng.choice([0.6, 1.2, size_px / 6]))
    halo = np.minimum(3 * blurred(share, rng.uniform(1, 2 + size_px / 2)), 1)
    rough = field(_SHAPE, rng.uniform(0.7, 3), rng) * rng.choice([0, rng.uniform(0, 0.12)])
    image = image + halo * (rng.choice([0, rng.uniform(0, 0.45)]) + rough)
    image *= 1 - rng.uniform(0.25, 1) * share
    stains = np.tanh(field(_SHAPE, rng.uniform(8, 30), rng) * rng.uniform(0.5, 2))
    return np.asarray(image * (1 + rng.uniform(0, 0.25) * stains))


def _specked(image: Pixels, rng: np.random.Generator) -> Pixels:
    """May add small grains, and the flat specks that a solution leaves in patches as it dries."""
    if rng.random() < 0.4:
        middles = rng.choice(rng.uniform(0, _SIDE_PX, (rng.choice([3, 200]), 2)), rng.integers(200))
        specks = rng.normal(middles, rng.uniform(8, 30))
        image = _strewn(image, specks, 1.2, rng.choice([2, 6]), rng)[0]
    if rng.random() < 0.3:
        level = field(_SHAPE, rng.uniform(0.5, 1.4), rng) + field(_SHAPE, rng.uniform(8, 40), rng)
        image = image * (
            1 + rng.uniform(-0.45, 0.25) * np.clip(2 * level - rng.uniform(2.4, 6), 0, 1)
        )
    return image


def _cake(image: Pixels, rng: np.random.Generator) -> tuple[Pixels, Flags]:
    shape = rng.choice([1, 2, 3]) * np.array(_SHAPE)
    image, cake = grains.draw_cake(cv2.resize(image, shape), rng.uniform(0.05, 0.92), rng)
    return _shrunk(image), _shrunk(cake) > 0.5


def _strewn(
    image: Pixels, centres: Pixels, low_px: float, high_px: float, rng: np.random.Generator
) -> tuple[Pixels, Flags]:
    sizes_px = rng.uniform(low_px, high_px) * rng.lognormal(0, 0.3, len(centres))
    form, is_heaped = rng.choice(grains.SHAPES), low_px > 2
    forms = [grains.outline(form, 2, rng) for _ in range(8)]
    lift = rng.uniform(0.12 if is_heaped else -0.3, 0.4)
    style = scenes.bead_style(max(image.mean() + lift, 0.1), max(abs(lift), 0.2), rng)
    outlines = [c + sizes_px[n] * forms[n % 8] for n, c in enumerate(centres)]
    style = replace(style, opacity=1, shadow=max(style.shadow, 0.25 * is_heaped))
    image, labels = grains.draw_grains(image, outlines, style, 1, rng)
    return image, labels > 0


def _clumps(image: Pixels, rng: np.random.Generator) -> tuple[Pixels, Flags]:
    """Heaps of grains that lie on each other."""
    level = field(_SHAPE, rng.uniform(18, 40), rng)
    places = np.argwhere(level > np.quantile(level, rng.uniform(0.35, 0.9)))[:, ::-1]
    size_px = np.sqrt(len(places) / 300) * 1.5
    image, heaps = _strewn(image, rng.choice(places, 400), size_px, 1.3 * size_px, rng)
    return image, cv2.morphologyEx(heaps.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5))) > 0
