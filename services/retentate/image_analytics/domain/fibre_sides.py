"""Moves the ends of chords from where the shade is steepest to where the fibre ends.

A round fibre may darken towards its sides, and then its shade is steepest well inside it. Its outline is
still the sharpest feature, whether it is a step, a kink or a valley. Local energy has its peak at all of
these (Perona and Malik, 1990).
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy import fft

from retentate.core.arrays import Floats, Pixels
from retentate.image_analytics.domain.fibres import Fibres

RESOLVED_PX = 8  # blur runs the two sides of a thinner fibre together
_SAMPLES = 128  # along each line across a fibre
_LINES = np.linspace(-1.5, 1.5, 7)  # in radii along the fibre, which averages the noise away


def to_the_sides(
    grey: Pixels,
    fibres: Fibres,
    *,
    most_chords: int = 2_000,
    widening: tuple[float, float] = (0.85, 1.65),
    crowding: float = 1.4,
) -> Fibres:
    """Returns an even sample of the chords, each as long as its fibre is wide, and weighted without bias.

    Args:
        most_chords: The size of the sample, which bounds the time.
        widening: The least and the most by which a chord's length is multiplied.
        crowding: How steeply a chord's weight rises with its length. It was tuned on drawn mats.
    """
    count = len(fibres.weights)
    own = fibres.only(np.arange(count) % (count // most_chords + 1) == 0)
    radii_px = own.diameters_px[:, None] / 2
    middles, normals = own.ends_px.mean(axis=1), np.diff(own.ends_px, axis=1)[:, 0] / 2 / radii_px
    across_px, energy = _local_energy(grey, middles, normals, radii_px)
    before, here, after = energy[:, :-2], energy[:, 1:-1], energy[:, 2:]
    shares = across_px[:, 1:-1] / radii_px
    is_peak = (here > before) & (here >= after) & (shares > widening[0]) & (shares < widening[1])
    summits = (before - after) / 2 / np.minimum(before - 2 * here + after, -1e-9)
    sides_px = across_px[:, 1:-1] + summits * np.diff(across_px[:, :2])
    highest = np.take_along_axis(sides_px, (here * is_peak).argmax(axis=1)[:, None], axis=1)
    radii_px = np.where(is_peak.any(axis=1, keepdims=True), highest, radii_px)
    ends_px = middles[:, None] + (radii_px * [-1, 1])[..., None] * normals[:, None]
    # A chord needs a stretch that no other fibre crosses. In a crowded mat, where few edges are paired,
    # a thick fibre has far fewer such stretches than a thin one.
    weights = own.weights * np.maximum(2 * radii_px[:, 0], RESOLVED_PX) ** (
        crowding * (1 - fibres.paired)
    )
    return replace(own, ends_px=ends_px, diameters_px=2 * radii_px[:, 0], weights=weights)


def _local_energy(
    grey: Pixels, middles: Floats, normals: Floats, radii_px: Floats
) -> tuple[Floats, Floats]:
    """Returns distances (n, m) from each fibre's axis, and the energy there on both sides together."""
    blur_px = np.maximum(0.08 * radii_px, 0.7)
    across_px = (2 * radii_px + 6 * blur_px) * np.linspace(-1, 1, _SAMPLES)
    along_px = _LINES[:, None, None] * np.maximum(radii_px, 4)
    places = (middles @ [1, 1j])[:, None] + (normals @ [1, 1j])[:, None] * (
        across_px + 1j * along_px
    )
    x, y = (part.astype(np.float32).reshape(-1, _SAMPLES) for part in (places.real, places.imag))
    shades = cv2.remap(
        grey.astype(np.float32), x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    ).reshape(places.shape)
    # The transform joins a line's two ends, so they must have one shade.
    shades -= np.linspace(shades[..., 0], shades[..., -1], _SAMPLES, axis=-1)
    # A Gaussian's third derivative ignores a dome. Keeping one side of the spectrum adds its quadrature.
    waves = (2 * np.pi * fft.fftfreq(_SAMPLES) * blur_px / np.diff(across_px[:, :2])).clip(0)
    band = (waves**3 * np.exp(-(waves**2) / 2)).astype(np.float32)
    energy = np.abs(fft.ifft(fft.fft(shades) * band)).mean(axis=0)
    return across_px[:, _SAMPLES // 2 :], (energy + energy[:, ::-1])[:, _SAMPLES // 2 :]
