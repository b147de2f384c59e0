"""Derives a generator's configuration from real images, and chooses the images to withhold."""

from collections.abc import Sequence

import numpy as np

from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.progress import Progress
from retentate.image_gan.domain.crops import SourceImage, undistorted_patches
from retentate.image_gan.domain.denoiser import CELL_PX
from retentate.image_gan.domain.generator import GeneratorConfig
from retentate.image_gan.domain.layout import Pattern, fit_layout

# A blank has less than this share of the highest density.
_BLANK_SHARE = 0.1
_CROP_PX = 96  # or less, if the images are smaller
_LEAST_CROP_PX = 64  # a smaller one is nearly all edge
_TEXTURE_IMAGES = 64  # whose patches give the textures that tiles can have


def withheld(conditions: Floats, seed: int, *, withheld_every: int = 7) -> Flags:
    """One image in seven, and one of every condition that has three, but never a condition's last.

    Args:
        withheld_every: One image in this many is kept for the checks.
    """
    chosen, rng = np.zeros(len(conditions), dtype=bool), np.random.default_rng(seed)
    values, counts = np.unique(conditions, return_counts=True)
    for value, count in zip(values, counts, strict=True):
        number = max(round(count / withheld_every), int(count >= 3))
        chosen[rng.choice(np.flatnonzero(conditions == value), number, replace=False)] = True
    if not chosen.any() and len(values) >= withheld_every:  # each image has a value of its own
        chosen[np.argsort(conditions)[withheld_every // 2 : -1 : withheld_every]] = True
    return chosen


def configure(
    preset: str,
    sources: Sequence[SourceImage],
    shapes: Sequence[tuple[int, int]],
    sought_px: float,
    seed: int,
    progress: Progress,
    *,
    most_classes: int = 20,
) -> GeneratorConfig:
    """`sought_px` stands in for the particles' diameter if none was found.

    Args:
        most_classes: More values than this are a range, and cannot be treated as classes.
    """
    values = sorted({source.condition for source in sources})
    if len(values) < 2:
        raise InputError("The images must have at least two different values of the condition.")
    diameters = np.concatenate([source.particles[:, 2] for source in sources])
    quantiles = np.quantile(
        diameters if len(diameters) else [sought_px], np.linspace(0.03, 0.97, 33)
    ).tolist()
    if preset == "paper":
        if len(values) > most_classes:
            raise InputError(
                f"The paper's model takes at most {most_classes} different conditions."
            )
        return GeneratorConfig(preset, values, (127.5, 127.5), 255, quantiles)

    if (smallest := min(map(min, shapes))) < _LEAST_CROP_PX:
        raise InputError(
            f"Every image must be at least {_LEAST_CROP_PX} pixels across, but one is only {smallest}."
        )
    if len({source.read().dtype for source in sources}) > 1:
        raise InputError("The batch mixes 8-bit and 16-bit images. Train on one kind.")
    sample = [source.read()[::4, ::4] for source in sources[:: len(sources) // 16 + 1]]
    shades, diameter = np.concatenate([pixels.ravel() for pixels in sample]), np.median(quantiles)
    if not shades.std():
        raise InputError("The images are all one shade, so there is nothing to learn.")
    patterns = [
        Pattern.inside(source.particles, shape, float(diameter), source.condition)
        for source, shape in zip(sources, shapes, strict=True)
    ]
    layout = fit_layout(patterns, seed, progress)
    blank = values[0] == 0 and layout.densities[0] < _BLANK_SHARE * max(layout.densities)
    grey = (float(shades.mean()), float(shades.std()))
    rng, ordered = np.random.default_rng(seed), sorted(sources, key=lambda s: s.condition)
    textures = [
        measures
        for index in np.linspace(0, len(ordered) - 1, _TEXTURE_IMAGES).round().astype(int)
        for _, _, measures in undistorted_patches(ordered[index], rng)
    ]
    return GeneratorConfig(
        preset,
        values,
        grey,
        int(np.iinfo(shades.dtype).max),
        quantiles,
        layout,
        blank=blank,
        textures=np.round(textures, 4).tolist(),
        crop_px=min(_CROP_PX, smallest - smallest % CELL_PX),
    )
