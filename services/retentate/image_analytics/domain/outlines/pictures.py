"""Whole training images, drawn at random. Every range that is drawn from was chosen by judgement."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from retentate.core.arrays import Floats, Integers, Pixels
from retentate.image_analytics.domain.detector import scenes
from retentate.image_analytics.domain.outlines.model import levels
from retentate.simulate import grains, textures
from retentate.simulate.ceramics import CERAMICS

_SIDE_PX = 256  # twice a training crop, so that crops vary
_SHAPE = (_SIDE_PX, _SIDE_PX)
_MEMBRANES = (
    *textures.TEXTURES,
    textures.sponge,
    textures.cells,
    textures.foam,
    textures.nodules,
    textures.nodules,
    textures.smooth,
    textures.slits,
)


@dataclass(frozen=True)
class Picture:
    """An 8-bit image. `labels` is 0 on the background, and -1 under a cake."""

    pixels: Pixels
    labels: Pixels
    diameters_px: Floats
    levels: tuple[float, float]

    @classmethod
    def of(cls, pixels: Pixels, labels: Integers) -> "Picture":
        areas = np.bincount(np.maximum(labels, 0).ravel())
        areas[0] = 0
        return cls(pixels, labels.astype(np.int16), np.sqrt(4 * areas / np.pi), levels(pixels))


@dataclass(frozen=True)
class Shares:
    """How often to add each of the membranes whose own parts are the most like particles."""

    sponge: float = 0
    relief: float = 0
    ceramic: float = 0
    real: float = 0


def _between(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def on_membrane(backgrounds: list[Pixels], shares: Shares, rng: np.random.Generator) -> Picture:
    """A simulated or real membrane: bare, with particles, or partly under a cake."""
    texture, fate = _MEMBRANES[rng.integers(len(_MEMBRANES))], rng.random()
    if shares.relief and rng.random() < shares.relief:
        texture = textures.relief
    if shares.real and rng.random() < shares.real:
        texture = textures.smooth
        membrane = _patch(backgrounds[rng.integers(len(backgrounds))], rng)
    elif shares.ceramic and rng.random() < shares.ceramic:
        texture = CERAMICS[rng.choice(len(CERAMICS), p=[0.35, 0.35, 0.18, 0.12])]
        membrane = texture(_SHAPE, _between(5, 60, rng), rng)
    elif shares.sponge and rng.random() < shares.sponge:
        texture = textures.sponge
        membrane = texture(
            _SHAPE, _between(5, 36, rng), rng, rng.uniform(-1, 0.3) if rng.random() < 0.4 else None
        )
    elif rng.random() < 0.25:
        texture = textures.smooth
        membrane = _patch(backgrounds[rng.integers(len(backgrounds))], rng)
    else:
        membrane = texture(_SHAPE, _between(4, 70, rng), rng).astype(np.float32)
    labels, lift = np.zeros(_SHAPE, np.int64), max(rng.uniform(0.12, 0.45), 1.8 * membrane.std())
    # Round holes look like dark particles, unless bright ones are there to compare with.
    if fate < 0.4 or texture is textures.track_etched:
        membrane, labels = _deposit(membrane, lift, rng.uniform(0.04, 0.3), rng)
    elif fate < 0.55:
        membrane, labels = _caked(membrane, rng)
    return _finished(membrane, labels, lift, rng)


def on_film(rng: np.random.Generator) -> Picture:
    """Bright or dark particles on a plain ground, from a few to a heap."""
    ground = textures.smooth(_SHAPE, 20, rng)
    if rng.random() < 0.12:
        return _finished(*_caked(ground, rng), 0.3, rng)
    if rng.random() < 0.25:
        return _finished(*grains.draw_pile(_SHAPE, _between(9, 50, rng), rng), 0.2, rng)
    if rng.random() < 0.35:
        return _finished(*_shards(ground, rng), 0.1, rng)
    lift = rng.uniform(0.15, 0.55)
    image, labels = _deposit(ground, lift, _between(0.02, 2.5, rng), rng)
    return _finished(1 - image if rng.random() < 0.3 else image, labels, lift, rng)


def _shards(ground: Pixels, rng: np.random.Generator) -> tuple[Pixels, Integers]:
    """Flat, angular and faint. They differ from a ceramic's grains in that they lie apart."""
    median = _between(10, 60, rng)
    count = int(rng.uniform(0.2, 2) * ground.size / median**2) + 2
    sizes = np.sort(median * rng.lognormal(0, rng.uniform(0.1, 0.45), count))[::-1]
    outlines = [
        rng.uniform(0, _SIDE_PX, 2) + size * grains.outline("shard", rng.uniform(1, 2.5), rng)
        for size in sizes
    ]
    lift = rng.uniform(0.06, 0.3)
    style = replace(scenes.bead_style(ground.mean() + lift, lift / 3, rng), shadow=0, core=0)
    image, labels = grains.draw_grains(ground, outlines, style, 0, rng)
    edges = np.hypot(*np.gradient(textures.blurred((labels > 0).astype(np.float32), 0.6)))
    glow = rng.uniform(0, 0.6) * (0.5 + textures.field(_SHAPE, 8, rng)).clip(-0.3)
    return image + edges * glow, labels


def _caked(ground: Pixels, rng: np.random.Generator) -> tuple[Pixels, Integers]:
    image, mask = grains.draw_cake(ground, rng.uniform(0.2, 0.85), rng)
    return image, -mask.astype(np.int64)


def _patch(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    side = min(int(_SIDE_PX / _between(0.35, 2.2, rng)), *pixels.shape)
    top, left = (rng.integers(length - side + 1) for length in pixels.shape)
    centre, spread = levels(pixels)
    piece = (pixels[top : top + side, left : left + side].astype(np.float32) - centre) / spread
    how = cv2.INTER_AREA if side > _SIDE_PX else cv2.INTER_CUBIC
    return np.asarray(0.4 + 0.16 * cv2.resize(piece, _SHAPE, interpolation=how))


def _deposit(
    ground: Pixels, lift: float, load: float, rng: np.random.Generator
) -> tuple[Pixels, Integers]:
    """`load` is the particles' area over the image's, before those that overlap too much are dropped."""
    median = _between(10 if load > 0.5 else 5, 60, rng)
    count = int(np.clip(load * ground.size / median**2, 2, 450))
    sizes = median * rng.lognormal(0, rng.choice([0.03, 0.1, 0.25, 0.5]), count)
    if rng.random() < 0.3:  # fines beside large particles
        others = (
            _between(4.5, 9, rng) * np.ones(100)
            if median > 14
            else _between(25, 70, rng) * np.ones(4)
        )
        sizes = np.concatenate([sizes, others * rng.lognormal(0, 0.08, len(others))])
    sizes = np.sort(sizes.clip(3.5, 130))[::-1]
    centres, sticking = rng.uniform(-5, _SIDE_PX + 5, (len(sizes), 2)), rng.uniform(-0.4, 0.9)
    for number in np.flatnonzero(rng.random(len(sizes) - 1) < sticking) + 1:
        other, angle = rng.integers(number), rng.uniform(0, 2 * np.pi)
        reach = (sizes[other] + sizes[number]) / 2 * rng.uniform(0.85, 1.08)
        centres[number] = centres[other] + reach * np.array([np.cos(angle), np.sin(angle)])
    shape, aspect = rng.choice(["sphere", "sphere", "grain", *grains.SHAPES]), rng.uniform(1.2, 4)
    outlines = [
        c + d * grains.outline(shape, aspect, rng) for c, d in zip(centres, sizes, strict=True)
    ]
    style = scenes.bead_style(ground.mean() + lift, lift, rng)
    if load > 0.5:  # in a heap, only shading tells one grain from the next
        style = replace(style, shadow=max(style.shadow, 0.25), opacity=1.0)
    image, labels = grains.draw_grains(ground, outlines, style, rng.choice([0, 0.1, 0.25]), rng)
    roughness = rng.choice([0, rng.uniform(0, 0.15)]) * textures.field(
        _SHAPE, rng.uniform(0.5, 2), rng
    )
    return image + (labels > 0) * lift * roughness, labels


def _finished(image: Pixels, labels: Integers, lift: float, rng: np.random.Generator) -> Picture:
    shown = scenes.imaged(image.astype(np.float32), 0.7 * lift, rng)
    return Picture.of(np.rint(255 * shown.clip(0, 1)).astype(np.uint8), labels)
