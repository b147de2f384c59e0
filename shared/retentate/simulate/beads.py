"""Draws shaded particles over an image."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats, Integers, Pixels


@dataclass(frozen=True)
class BeadStyle:
    """How particles look. Brightness runs from 0 to 1.

    Attributes:
        brightness: At the centre.
        rim: Added at the edge, as in secondary electrons. Negative gives a dome.
        rim_power: The higher, the thinner the rim.
        side_light: Added on the side (x, y) that faces the detector.
        shadow: How much the surroundings darken.
        variation: The relative spread of brightness between particles.
        lumpiness: The relative departure from a circle.
        core: Added within the inner 40% of the radius.
        opacity: Below 1 the background shows through, as in transmission.
    """

    brightness: float = 0.72
    rim: float = 0.2
    rim_power: float = 3.0
    side_light: tuple[float, float] = (-0.04, -0.06)
    shadow: float = 0.3
    variation: float = 0.05
    lumpiness: float = 0.0
    core: float = 0.0
    opacity: float = 1.0


def draw_beads(
    image: Pixels, centres: Floats, radii: Floats, style: BeadStyle, rng: np.random.Generator
) -> tuple[Pixels, Integers]:
    """Draws each bead over the earlier ones. Returns the image, and 1 + the bead seen at each pixel."""
    reach = int(np.ceil(1.6 * radii.max(initial=1))) + 1
    pad = 2 * reach + 1
    canvas = np.pad(image.astype(np.float32), pad)
    labels = np.zeros(canvas.shape, np.int64)
    inside = np.all((centres > -reach) & (centres < np.add(image.shape[::-1], reach - 1)), axis=1)
    corners = np.rint(centres).astype(int)
    kept, painted, seen = _sprites(centres - corners, radii, reach, style, rng)
    for bead in np.flatnonzero(inside):
        column, row = corners[bead] + pad - reach
        patch = np.s_[row : row + pad, column : column + pad]
        canvas[patch] = canvas[patch] * kept[bead] + painted[bead]
        labels[patch][seen[bead]] = bead + 1
    return canvas[pad:-pad, pad:-pad], labels[pad:-pad, pad:-pad]


def _sprites(
    offsets: Floats, radii: Floats, reach: int, style: BeadStyle, rng: np.random.Generator
) -> tuple[Pixels, Pixels, Pixels]:
    """Returns, for each bead's patch, the share of the background kept, the paint, and the mask."""

    def each(values: Floats) -> Pixels:
        return values.astype(np.float32)[:, None, None]

    grid = np.arange(-reach, reach + 1, dtype=np.float32)
    x, y = grid[None, None, :] - each(offsets[:, 0]), grid[None, :, None] - each(offsets[:, 1])
    distance, outline = np.hypot(x, y), each(radii)
    if style.lumpiness:
        angle = np.arctan2(y, x)
        for lobes in (2, 3, 4, 5):
            depth = each(rng.normal(0, style.lumpiness * 2 / lobes, len(radii)))
            phase = each(rng.uniform(0, 2 * np.pi, len(radii)))
            outline = outline * (1 + depth * np.cos(lobes * angle + phase))
    cover = np.clip(outline - distance + 0.5, 0, 1)
    out = np.minimum(distance / outline, 1)
    paint = style.brightness + style.rim * out**style.rim_power
    paint += (style.side_light[0] * x + style.side_light[1] * y) / outline
    if style.core:
        paint += style.core * np.clip(0.4 * outline - distance + 0.5, 0, 1)
    paint *= each(rng.normal(1, style.variation, len(radii)))
    shade = 1 - style.shadow * np.clip(1 - (distance - outline) / (0.5 * outline), 0, 1) ** 2
    alpha = style.opacity * cover
    return shade * (1 - alpha), alpha * paint, cover > 0.5
