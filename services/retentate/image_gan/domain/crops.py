"""Training examples, drawn from a few images at a time so that memory does not grow with the batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from retentate.core.arrays import Floats, Pixels
from retentate.imaging import paper
from retentate.imaging.tiles import tiles_of

_POOL_PATCHES = 192  # held at once, which bounds the memory
_PATCH_PX = 192  # about a tile's side, since a patch's texture is later asked of a whole tile
_TEXTURE_SIGMAS_PX = (1, 3, 9)  # the blurs that divide fine detail from coarse
TEXTURE_MEASURES = 1 + len(_TEXTURE_SIGMAS_PX)
DOME_WIDTH = 1.38  # of a particle's dome in a layout, in diameters


@dataclass(frozen=True)
class SourceImage:
    """A real image. `read` fetches its pixels, and `particles` has rows of x, y and diameter."""

    condition: float
    particles: Floats
    read: Callable[[], Pixels]


def layout_map(particles: Floats, left: int, top: int, side: int) -> Pixels:
    """A square map with a dome over each of `particles` (n, 3); all in pixels."""
    canvas = np.zeros((side, side), np.float32)
    shifted = particles * (1, 1, DOME_WIDTH / 2) - (left, top, 0)
    near = np.all(np.abs(shifted[:, :2] - side / 2) < side / 2 + shifted[:, 2:] - 1, axis=1)
    for x, y, reach in shifted[near]:
        rows, columns = (
            np.arange(max(int(v - reach), 0), min(int(v + reach) + 2, side)) for v in (y, x)
        )
        patch = np.ix_(rows, columns)
        dome = 1 - ((columns - x) ** 2 + (rows[:, None] - y) ** 2) / reach**2
        canvas[patch] = np.maximum(canvas[patch], dome)
    return canvas


def paper_tiles(pixels: Pixels, particles: Floats) -> list[Pixels]:
    """The paper's tiles: equalised, marked with black dots, cut 4 by 4, and resized to 200 pixels."""
    marked = paper.marked(paper.equalised(pixels), particles[:, :2], particles[:, 2])
    return [paper.squared(tile) for tile in tiles_of(marked)]


def texture(pixels: Pixels, layout: Pixels) -> list[float]:
    """The membrane's mean grey level, and the logarithm of its contrast at three scales.

    Particles are left out, so that any texture can be drawn with any layout.
    """
    covered = cv2.dilate((layout > 0).astype(np.float32), np.ones((3, 3)))
    weights, shades = 1.001 - np.asarray(covered, np.float32), pixels.astype(np.float32)
    measures = [float(np.average(shades, weights=weights))]
    for sigma in _TEXTURE_SIGMAS_PX:
        total, weight = (cv2.GaussianBlur(a, (0, 0), sigma) for a in (shades * weights, weights))
        blurred = np.asarray(total / weight, np.float32)
        # A tenth of a grey level keeps the logarithm of a flat patch finite.
        measures.append(float(np.log(np.average(abs(shades - blurred), weights=weights) + 0.1)))
        shades = blurred
    return measures


# A picture, its layout, and its condition followed by its texture if the model takes one.
Patch = tuple[Pixels, Pixels, list[float]]


def undistorted_patches(source: SourceImage, rng: np.random.Generator) -> list[Patch]:
    count = 8  # taken from each image that is decoded, since decoding is slow
    pixels, patches = source.read(), []
    side = min(_PATCH_PX, *pixels.shape)
    for top, left in rng.integers(np.subtract(pixels.shape, side) + 1, size=(count, 2)):
        picture = pixels[top : top + side, left : left + side].copy()
        layout = layout_map(source.particles, left, top, side)
        patches.append((picture, layout, [source.condition, *texture(picture, layout)]))
    return patches


class PatchPool:
    """A shuffle buffer of image patches. Each `refresh` replaces the oldest with another image's."""

    def __init__(
        self,
        sources: Sequence[SourceImage],
        cut: Callable[[SourceImage], list[Patch]],
        rng: np.random.Generator,
    ) -> None:
        self._sources, self._cut, self._rng = sources, cut, rng
        self._patches: list[Patch] = []
        self._unread: list[int] = []
        while len(self._patches) < _POOL_PATCHES:
            self.refresh()

    def refresh(self) -> None:
        self._unread = self._unread or self._rng.permutation(len(self._sources)).tolist()
        self._patches = self._patches[-_POOL_PATCHES:] + self._cut(
            self._sources[self._unread.pop()]
        )

    def batch(self, count: int, crop_px: int) -> tuple[Pixels, Pixels, Pixels]:
        """Returns pictures and layouts, each (count, 1, rows, columns), and rows of conditions."""
        pictures, layouts, conditions = [], [], []
        for index in self._rng.integers(len(self._patches), size=count):
            picture, layout, condition = self._patches[index]
            top, left = self._rng.integers(len(picture) - crop_px + 1, size=2)
            pictures.append(picture[top : top + crop_px, left : left + crop_px])
            layouts.append(layout[top : top + crop_px, left : left + crop_px])
            conditions.append(condition)
        return (
            np.array(pictures, np.float32)[:, None],
            np.array(layouts, np.float32)[:, None],
            np.array(conditions),
        )
