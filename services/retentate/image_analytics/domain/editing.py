"""What adding, removing, splitting and merging by hand do to an image's outlines.

The workbench's `outlines.js` does the same, to show the count before anything is saved.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.image_analytics.domain import exports
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.domain.shapes import Shapes, lie_in, renumbered

_REACH_PX = 2.0  # a click may miss by this much
_Window = tuple[slice, slice]


@dataclass(frozen=True)
class Edit:
    """One correction. With `may_miss`, the outlines have changed since, so it may find nothing."""

    action: str
    numbers: Sequence[float]
    may_miss: bool = False

    @property
    def places(self) -> Floats:
        """The points by which it names its regions."""
        points = np.reshape(self.numbers[: len(self.numbers) // 2 * 2], (-1, 2))
        return points.mean(axis=0, keepdims=True) if self.action == "split" else points


@dataclass(frozen=True)
class Edited:
    """`origins` has each region's place among those that were found, or -1 if it was made by hand."""

    labels: Integers
    shapes: Shapes
    origins: Integers


def edited(labels: Integers, shapes: Shapes, specimen: Flags, edits: Sequence[Edit]) -> Edited:
    """Applies the edits in order. One whose place was left out of the specimen does nothing."""
    regions = _Regions(labels, shapes, room=2 * len(edits))
    for edit in edits:
        if not lie_in(specimen, edit.places).all():
            continue
        if (fault := getattr(regions, edit.action)(*edit.numbers)) and not edit.may_miss:
            raise InputError(f"{option('corrections')} {fault}.")
    return regions.result()


class _Regions:
    """Regions keep their numbers until the end, so that an edit touches only its own part of the image.

    An edit returns why it could not be made, if it could not.
    """

    def __init__(self, labels: Integers, shapes: Shapes, room: int) -> None:
        self._labels = labels.copy()
        self._found = self._count = len(shapes.area_px2)
        self._columns = {
            name: np.concatenate([own, np.zeros((room, *own.shape[1:]))])
            for name, own in asdict(shapes).items()
        }
        self._shapes = Shapes(**self._columns)
        self._kept = np.arange(self._count + room) < self._count
        # An added disc is drawn last, on the pixels that are free by then.
        self._undrawn = np.zeros_like(self._kept)
        self._windows: dict[int, tuple[slice, ...]] = {
            number: box for number, box in enumerate(ndimage.find_objects(labels)) if box
        }

    def add(self, x: float, y: float, diameter_px: float) -> None:
        """A disc replaces a region of about its size and place, which another detector may have found."""
        sizes_px = self._shapes.diameters_px
        smaller, larger = np.minimum(sizes_px, diameter_px), np.maximum(sizes_px, diameter_px)
        self._kept &= (self._gaps_px(x, y) > smaller / 3) | (larger > 2 * smaller)
        disc = Particles(np.array([[x, y]]), np.array([diameter_px]), np.ones(1))
        self._undrawn[self._append(Shapes.of_discs(disc, self._labels.shape))] = True

    def remove(self, x: float, y: float) -> str | None:
        if (number := self._at(x, y)) is None:
            return f"removes something at {x:g} {y:g}, where nothing was found"
        self._kept[number] = False
        return None

    def split(self, x: float, y: float, x2: float, y2: float) -> str | None:
        middle = (x + x2) / 2, (y + y2) / 2
        fault = f"splits something at {middle[0]:g} {middle[1]:g}, where the line cuts nothing"
        number = self._under(*middle)
        if number is None and (number := self._at(*middle)) is None:
            return fault
        window = self._window([number])
        mask, (rows, columns) = self._mask(number, window), np.ogrid[window]
        side = (columns - x) * (y2 - y) > (rows - y) * (x2 - x)
        if not ((mask & side).any() and (mask & ~side).any()):
            return fault
        self._replace([number], window, [mask & side, mask & ~side])
        return None

    def merge(self, x: float, y: float, x2: float, y2: float) -> str | None:
        first, second = self._at(x, y), self._at(x2, y2)
        fault = f"merges {x:g} {y:g} with {x2:g} {y2:g}, which are not in two outlines"
        if first is None or second is None or first == second:
            return fault
        window = self._window([first, second])
        one, other = self._mask(first, window), self._mask(second, window)
        if not (mask := one | other).any():
            return fault
        if not (ndimage.binary_dilation(one, np.ones((3, 3), bool)) & other).any():
            # A shape is measured and exported along one outline, so a thread joins the two.
            thread = np.zeros(mask.shape, np.uint8)
            left, top = window[1].start, window[0].start
            ends = (round(x) - left, round(y) - top), (round(x2) - left, round(y2) - top)
            cv2.line(thread, *ends, 1)
            mask |= (thread > 0) & self._free(window)
        self._replace([first, second], window, [mask])
        return None

    def result(self) -> Edited:
        labels, discs = renumbered(self._labels, self._kept), self._kept & self._undrawn
        if discs.any():
            drawn = exports.discs(self._discs(discs), labels.shape)
            free = (labels == 0) & (drawn > 0)
            labels[free] = np.cumsum(self._kept)[discs][drawn[free] - 1]
        places = np.flatnonzero(self._kept)
        origins = np.where(places < self._found, places, -1)
        return Edited(labels, self._shapes.take(self._kept), origins)

    def _gaps_px(self, x: float, y: float) -> Floats:
        return np.where(self._kept, np.hypot(*(self._shapes.centres - (x, y)).T), np.inf)

    def _under(self, x: float, y: float) -> int | None:
        height, width = self._labels.shape
        number = self._labels[np.clip(round(y), 0, height - 1), np.clip(round(x), 0, width - 1)] - 1
        return int(number) if number >= 0 and self._kept[number] else None

    def _at(self, x: float, y: float) -> int | None:
        """Returns the region whose centre is there, or else the one under it, or else one in reach."""
        gaps_px, under = self._gaps_px(x, y), self._under(x, y)
        if under is not None and gaps_px.min() > _REACH_PX:
            return under
        near = gaps_px <= self._shapes.diameters_px / 2 + _REACH_PX
        return int(np.where(near, gaps_px, np.inf).argmin()) if near.any() else None

    def _discs(self, chosen: Flags | list[int], corner: tuple[int, int] = (0, 0)) -> Particles:
        sizes_px = self._shapes.diameters_px[chosen]
        return Particles(self._shapes.centres[chosen] - corner, sizes_px, np.ones(len(sizes_px)))

    def _window(self, numbers: list[int]) -> _Window:
        """Returns a box that holds these regions."""
        spans = []
        for number in numbers:
            reach_px = math.ceil(self._shapes.diameters_px[number] / 2) + 1
            around = [
                (at - reach_px, at + reach_px + 1) for at in self._shapes.centres[number][::-1]
            ]
            box = self._windows.get(number)
            spans.append([(side.start, side.stop) for side in box] if box else around)
        top, left = np.maximum(np.min(spans, axis=0)[:, 0], 0).astype(int).tolist()
        ends = np.minimum(np.max(spans, axis=0)[:, 1], self._labels.shape)
        bottom, right = ends.astype(int).tolist()
        return slice(top, bottom), slice(left, right)

    def _free(self, window: _Window) -> Flags:
        return np.asarray(~np.r_[False, self._kept][self._labels[window]])

    def _mask(self, number: int, window: _Window) -> Flags:
        if not self._undrawn[number]:
            return np.asarray(self._labels[window] == number + 1)
        free, disc = self._free(window), self._discs([number], (window[1].start, window[0].start))
        return np.asarray(free & (exports.discs(disc, free.shape) > 0))

    def _replace(self, numbers: list[int], window: _Window, masks: list[Flags]) -> None:
        self._kept[numbers] = False
        for mask in masks:
            number = self._append(Shapes.of_region(mask, window, self._labels.shape))
            self._labels[window][mask], self._windows[number] = number + 1, window

    def _append(self, one: Shapes) -> int:
        number, self._count = self._count, self._count + 1
        for name, own in asdict(one).items():
            self._columns[name][number] = own[0]
        self._kept[number] = True
        return number
