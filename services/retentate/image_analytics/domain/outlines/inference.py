"""Runs the network on an image at every scale, merges its answers, and separates the particles."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import expit
from skimage.filters import apply_hysteresis_threshold
from skimage.segmentation import watershed

from retentate.core.arrays import Flags, Floats, Integers, Pixels
from retentate.image_analytics.domain.outlines.network import (
    BEST_PX,
    BLOCK_PX,
    OutlineNetwork,
    levels,
)
from retentate.imaging.precision import fast_precision

# These bound the work. A larger image starts at a coarser scale, and is seen in windows.
_MAX_PIXELS, _WINDOW_PX, _OVERLAP_PX, _LEAST_SIDE_PX = 20_000_000, 1280, 96, 16
# The rest were tuned on the `choice` papers and on simulated images (see docs/validation.md).
_SMALL_PX, _LARGE_PX, _SUPPORT, _CAKE_SIDE_PX = 13, 24, 0.7, 100
_INSIDE, _SEED, _SURE, _LEAST_AREA_PX = 0.5, 0.5, 0.8, 7
_CAKE, _LEAST_CAKE = (
    (0.25, 0.7),
    0.03,
)  # the chances at its edge and its heart, and its share of the image


@dataclass(frozen=True)
class Maps:
    """For each pixel, the chance that it is in a particle, its depth there, and the chance of cake."""

    inside: Pixels
    depth: Pixels
    cake: Pixels


@dataclass(frozen=True)
class Outlines:
    """`labels` numbers the particles from 1, and `confidences` has an entry for each."""

    labels: Integers
    confidences: Floats
    cake: Flags


def outline(network: OutlineNetwork, grey: Pixels, diameter_px: float | None = None) -> Outlines:
    """`grey` has 8 bits. A typical diameter spares the scales that are too fine for it."""
    shrink = 1
    while grey.size / shrink**2 > _MAX_PIXELS or (diameter_px or 0) / shrink > 64:
        shrink *= 2
    size = np.maximum(np.floor_divide(grey.shape[::-1], shrink), 1).tolist()
    found = separated(merged_maps(network, cv2.resize(grey, size, interpolation=cv2.INTER_AREA)))
    if shrink == 1:
        return found
    labels, cake = (
        cv2.resize(part.astype(np.float32), grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for part in (found.labels, found.cake)
    )
    return Outlines(labels.astype(np.int64), found.confidences, cake > 0)


def merged_maps(network: OutlineNetwork, grey: Pixels) -> Maps:
    """Works from the coarsest scale up, so that each pixel is decided by the scales that suit it."""
    centre, spread = levels(grey)
    pyramid = [(grey.astype(np.float32) - centre) / spread]
    while min(pyramid[-1].shape) >= 2 * _LEAST_SIDE_PX:
        half = np.floor_divide(pyramid[-1].shape[::-1], 2)
        pyramid.append(cv2.resize(pyramid[-1], half, interpolation=cv2.INTER_AREA))
    # The best chance so far, the total weight, its product with the depth, and the sum of cake.
    sums: list[Pixels] = [np.zeros((1, 1), np.float32)] * 4
    coarser, judges = sums[0], 0
    for image in reversed(pyramid):
        fits, depth, edge, size, cake = _raw_maps(network, image)
        fits, size_px = expit(fits), BEST_PX * np.exp(size)
        *sums, coarser = (cv2.resize(part, image.shape[::-1]) for part in (*sums, coarser))
        # A particle shows at two scales, unless it is too small to. A phantom seldom does.
        large = np.clip((size_px - _SMALL_PX) / (_LARGE_PX - _SMALL_PX), 0, 1)
        support = np.minimum(coarser / _SUPPORT, 1)
        # A small particle is left to a finer scale, which draws it better, if there is one.
        chance = fits * (support * large + (1 - large) * (image is pyramid[0]))
        weight = chance**3 + 1e-8
        is_judge = min(image.shape) >= _CAKE_SIDE_PX or image is pyramid[0]
        sums = [
            np.maximum(sums[0], chance),
            sums[1] + weight,
            sums[2] + weight * depth * (1 - expit(edge)),
            sums[3] + expit(cake) * is_judge,
        ]
        coarser, judges = cv2.dilate(fits, np.ones((3, 3), np.uint8)), judges + is_judge
    return Maps(sums[0], sums[2] / sums[1], sums[3] / judges)


def _raw_maps(network: OutlineNetwork, image: Pixels) -> Pixels:
    height, width = image.shape
    padded = np.pad(image, [(0, -height % BLOCK_PX), (0, -width % BLOCK_PX)])
    maps, reach = np.empty((5, *padded.shape), np.float32), _WINDOW_PX + _OVERLAP_PX
    for top in range(0, height, _WINDOW_PX):
        for left in range(0, width, _WINDOW_PX):
            above, before = min(top, _OVERLAP_PX), min(left, _OVERLAP_PX)
            window = torch.from_numpy(
                padded[top - above : top + reach, left - before : left + reach]
            )
            with torch.inference_mode(), fast_precision("cpu"):
                found = network(window[None, None].contiguous(memory_format=torch.channels_last))
            own = found[0, :, above:, before:][:, :_WINDOW_PX, :_WINDOW_PX]
            maps[:, top : top + _WINDOW_PX, left : left + _WINDOW_PX] = own.float().numpy()
    return maps[:, :height, :width]


def separated(maps: Maps) -> Outlines:
    """Grows each particle from its deep middle, by a watershed."""
    inside = maps.inside > _INSIDE
    count, seeds = cv2.connectedComponents(
        (inside & (maps.depth > _SEED)).view(np.uint8), connectivity=4
    )
    labels = watershed(-maps.depth, seeds, mask=inside)  # type: ignore[no-untyped-call]
    areas, depths = (np.bincount(labels.ravel(), w, count) for w in (None, maps.depth.ravel()))
    # The middle counts most, or a small particle, which is mostly edge, would always seem doubtful.
    totals = np.bincount(labels.ravel(), (maps.inside * maps.depth).ravel(), count)
    confidences: Floats = np.minimum(totals / np.maximum(depths, 1e-6), 1)
    cake = apply_hysteresis_threshold(maps.cake, *_CAKE)  # type: ignore[no-untyped-call]
    cake &= cake.mean() > _LEAST_CAKE
    caked = np.bincount(labels[cake], minlength=count) > areas / 2
    kept = (areas >= _LEAST_AREA_PX) & (confidences > _SURE) & ~caked & (np.arange(count) > 0)
    return Outlines((np.cumsum(kept) * kept)[labels], confidences[kept], cake)
