"""Runs the network on an image at every scale, merges its answers, and separates the particles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from skimage.filters import apply_hysteresis_threshold
from skimage.segmentation import watershed

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain.outlines.model import answer, levels

SHIPPED = Path(__file__).with_name("weights.onnx")
# The network's channels, for each pixel: is it in a particle of a size that suits this scale; how deep in
# it; on its outline; the logarithm of its diameter over BEST_PX; and is it under a continuous layer.
FITS, DEPTH, EDGE, SIZE, CAKE = range(5)
BEST_PX = 22.0  # the diameter at which outlines are best
_WINDOW_PX = 1280  # a larger image is seen in windows, which bounds the memory
_CAKE = (0.25, 0.7)  # the chances at a cake's edge and at its heart, tuned on simulated images
_Window = tuple[slice, slice]


@dataclass(frozen=True)
class Maps:
    """For each pixel, the chance that it is in a particle, its depth there, and the chance of cake."""

    inside: Pixels
    depth: Pixels
    cake: Pixels


@dataclass(frozen=True)
class Outlines:
    """`labels` numbers the particles from 1, and `confidences` has an entry for each.

    The ground `is_grainy` if more of it looks a little like particles than the particles cover.
    """

    labels: Integers
    confidences: Floats
    cake: Flags
    is_incomplete: bool = False
    is_grainy: bool = False


def outline(grey: Pixels, diameter_px: float | None = None) -> Outlines:
    """`grey` has 8 bits. A typical diameter spares the scales that are too fine for it."""
    shrink = 1
    while (diameter_px or 0) / shrink > 64:
        shrink *= 2
    size = np.maximum(np.floor_divide(grey.shape[::-1], shrink), 1).tolist()
    found = _allowing_for_heaps(merged_maps(cv2.resize(grey, size, interpolation=cv2.INTER_AREA)))
    if shrink == 1:
        return found
    labels, cake = (
        cv2.resize(part.astype(np.float32), grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for part in (found.labels, found.cake)
    )
    return replace(found, labels=labels.astype(np.int64), cake=cake > 0)


def _allowing_for_heaps(
    maps: Maps,
    *,
    least_sure: float = 0.08,
    least_doubt: float = 0.06,
    missed_doubt: float = 0.15,
    odds: int = 8,
    doubtful_chance: float = 0.2,
) -> Outlines:
    """A heap looks like a nodular membrane, so the network doubts it. Many sure particles settle that.

    Args:
        least_sure: A heap has this share of sure particles. These were tuned (docs/validation.md).
        least_doubt: And it has this share in doubt.
        missed_doubt: With more in doubt, many are missed all the same.
        odds: How much likelier a particle is in a heap.
        doubtful_chance: From this, a pixel is in doubt.
    """
    found = separated(maps)
    sure = found.labels > 0
    near = cv2.dilate(sure.view(np.uint8), np.ones((5, 5), np.uint8))
    in_doubt = (maps.inside > doubtful_chance) & (near == 0) & ~found.cake
    covered, doubt = (np.count_nonzero(mask) / mask.size for mask in (sure, in_doubt))
    if covered < least_sure:
        return replace(found, is_grainy=bool(doubt > covered))
    if doubt < least_doubt:
        return found
    likelier = odds * maps.inside / (1 + (odds - 1) * maps.inside)
    return replace(
        separated(replace(maps, inside=likelier)), is_incomplete=bool(doubt > missed_doubt)
    )


def merged_maps(
    grey: Pixels,
    *,
    least_side_px: int = 16,
    small_px: int = 13,
    large_px: int = 24,
    full_support: float = 0.7,
    cake_side_px: int = 100,
) -> Maps:
    """Works from the coarsest scale up, so that each pixel is decided by the scales that suit it.

    Args:
        least_side_px: The image is halved down to this.
        small_px: Up to this size, a coarser view is not trusted. All these were tuned (docs/validation.md).
        large_px: From this size, it is trusted fully.
        full_support: The chance in the coarser view that counts as full support.
        cake_side_px: A smaller view cannot judge what is cake.
    """
    centre, spread = levels(grey)
    pyramid = [(grey.astype(np.float32) - centre) / spread]
    while min(pyramid[-1].shape) >= 2 * least_side_px:
        half = np.floor_divide(pyramid[-1].shape[::-1], 2)
        pyramid.append(cv2.resize(pyramid[-1], half, interpolation=cv2.INTER_AREA))
    # The best chance so far, the total weight, its product with the depth, the sum of cake, and the
    # last scale's own chance.
    sums, judges = np.zeros((5, 1, 1), np.float32), 0
    for image in reversed(pyramid):
        is_finest = image is pyramid[0]
        is_judge = min(image.shape) >= cake_side_px or is_finest
        judges += is_judge
        merged = np.empty((3 if is_finest else 5, *image.shape), np.float32)
        for window, (fits, depth, edge, size, cake) in _raw_maps(image):
            best, total, depths, cakes, coarser = _enlarged(sums, image.shape, window)
            # A particle shows at two scales, unless it is too small to. A phantom seldom does.
            # These arrays are as large as the image, so the sums are done in place.
            large = np.exp(size, out=size)
            large *= BEST_PX / (large_px - small_px)
            large -= small_px / (large_px - small_px)
            chance = np.minimum(coarser, full_support, out=coarser)
            chance /= full_support
            # A small particle is left to a finer scale, which draws it better, if there is one.
            chance -= is_finest
            chance *= large.clip(0, 1, out=large)
            chance += is_finest
            chance *= fits
            weight = np.square(chance, out=large)
            weight *= chance
            weight += 1e-8
            total += weight
            weight *= depth
            weight *= np.subtract(1, edge, out=edge)
            depths += weight
            if is_judge:
                cakes += cake
            own = merged[:, *window]
            np.maximum(best, chance, out=own[0])
            if is_finest:
                np.divide(depths, total, out=own[1])
                np.divide(cakes, judges, out=own[2])
            else:
                own[1:] = total, depths, cakes, cv2.dilate(fits, np.ones((3, 3), np.uint8))
        sums = merged
    return Maps(*sums)


def _enlarged(maps: Pixels, shape: tuple[int, ...], window: _Window) -> list[Pixels]:
    """Returns a window of the maps, as if they had been resized to this shape."""
    (down, across), (rows, columns) = np.divide(maps.shape[1:], shape), window
    if (rows.stop - rows.start, columns.stop - columns.start) == shape:
        return [cv2.resize(part, shape[::-1]) for part in maps]
    starts = (columns.start + 0.5) * across - 0.5, (rows.start + 0.5) * down - 0.5
    transform = np.array([[across, 0, starts[0]], [0, down, starts[1]]])
    size, how = (columns.stop - columns.start, rows.stop - rows.start), cv2.INTER_LINEAR
    return [
        cv2.warpAffine(
            part, transform, size, None, how | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        )
        for part in maps
    ]


def _raw_maps(image: Pixels) -> Iterator[tuple[_Window, Pixels]]:
    overlap_px = 96  # more than the network can see across
    (height, width), reach = image.shape, _WINDOW_PX + overlap_px
    for top in range(0, height, _WINDOW_PX):
        for left in range(0, width, _WINDOW_PX):
            above, before = min(top, overlap_px), min(left, overlap_px)
            seen = image[top - above : top + reach, left - before : left + reach]
            rows, columns = min(_WINDOW_PX, height - top), min(_WINDOW_PX, width - left)
            own = answer(SHIPPED, seen)[:, above : above + rows, before : before + columns]
            yield np.s_[top : top + rows, left : left + columns], own


def separated(
    maps: Maps,
    *,
    inside_chance: float = 0.5,
    seed_depth: float = 0.5,
    least_confidence: float = 0.8,
    least_area_px: int = 7,
    least_cake: float = 0.03,
    cake_contrast: float = 0.46,
) -> Outlines:
    """Grows each particle from its deep middle, by a watershed.

    Args:
        inside_chance: From this, a pixel is in a particle. All these were tuned (docs/validation.md).
        seed_depth: From this, it is in a particle's heart.
        least_confidence: A less sure particle is dropped.
        least_area_px: A smaller one is noise.
        least_cake: A smaller share of the image is a clump, and no cake.
        cake_contrast: A cake's chance is this much above the rest's, and a stain's is not.
    """
    inside = maps.inside > inside_chance
    count, seeds = cv2.connectedComponents(
        (inside & (maps.depth > seed_depth)).view(np.uint8), connectivity=4
    )
    labels = watershed(-maps.depth, seeds, mask=inside)  # type: ignore[no-untyped-call]
    owners, depth = labels[inside], maps.depth[inside]
    areas, depths = (np.bincount(owners, w, count) for w in (None, depth))
    # The middle counts most, or a small particle, which is mostly edge, would always seem doubtful.
    totals = np.bincount(owners, maps.inside[inside] * depth, count)
    confidences: Floats = np.minimum(totals / np.maximum(depths, 1e-6), 1)
    if (cake := maps.cake > _CAKE[1]).any():
        cake = apply_hysteresis_threshold(maps.cake, *_CAKE)  # type: ignore[no-untyped-call]
        within, around = (cv2.mean(maps.cake, part.view(np.uint8))[0] for part in (cake, ~cake))
        cake &= cake.mean() > least_cake and within - around > cake_contrast
    caked = np.bincount(labels[cake], minlength=count) > areas / 2
    kept = (
        (areas >= least_area_px)
        & (confidences > least_confidence)
        & ~caked
        & (np.arange(count) > 0)
    )
    return Outlines((np.cumsum(kept) * kept)[labels], confidences[kept], cake)
