"""Pictures of what was found."""

import cv2
import numpy as np

from retentate.core.arrays import Integers, Pixels
from retentate.image_analytics.domain.particles import Particles
from retentate.imaging.png import eight_bit

_PANEL_PX = 640
# Okabe and Ito's colours, as blue, green and red.
_COLOURS = (
    (0, 159, 230),
    (233, 180, 86),
    (115, 158, 0),
    (167, 121, 204),
    (0, 94, 213),
    (178, 114, 0),
)


def overlay(pixels: Pixels, particles: Particles, clusters: Integers, diameter_px: float) -> bytes:
    """A JPEG: the image's middle with each particle ringed, beside a map of all its clusters."""
    height, width = pixels.shape
    panel_height = int(np.clip(_PANEL_PX * height / width, 120, 2 * _PANEL_PX))
    fit = min(_PANEL_PX / width, panel_height / height)
    zoom = max(fit, 14 / diameter_px)
    shown = np.minimum(np.rint(np.array([_PANEL_PX, panel_height]) / zoom), (width, height)).astype(
        int
    )
    left, top = (np.array([width, height]) - shown) // 2
    middle = eight_bit(pixels)[top : top + max(shown[1], 1), left : left + max(shown[0], 1)]
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    size = np.clip(np.rint(shown * zoom), 1, (_PANEL_PX, panel_height)).astype(int)
    rings = cv2.cvtColor(cv2.resize(middle, size, interpolation=method), cv2.COLOR_GRAY2BGR)
    dots = np.full((panel_height, _PANEL_PX, 3), 244, np.uint8)
    for centre, diameter, cluster in zip(
        particles.centres + 0.5, particles.diameters_px, clusters, strict=True
    ):
        _circle(rings, (centre - (left, top)) * zoom, diameter / 2 * zoom + 1.5, _COLOURS[0], 1)
        colour = _COLOURS[cluster % len(_COLOURS)] if cluster else (170, 170, 170)
        _circle(dots, centre * fit, max(diameter / 2 * fit, 1.2), colour, -1)
    picture = np.full((panel_height, 2 * _PANEL_PX + 12, 3), 255, np.uint8)
    picture[: size[1], : size[0]], picture[:, -_PANEL_PX:] = rings, dots
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _circle(
    canvas: Pixels, centre: Pixels, radius: float, colour: tuple[int, ...], width: int
) -> None:
    x, y = (round(16 * (value - 0.5)) for value in centre)
    cv2.circle(canvas, (x, y), round(16 * radius), colour, width, cv2.LINE_AA, 4)
