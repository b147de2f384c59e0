"""Finds particles with the network, and estimates their diameter when it is not given."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.spatial import KDTree

from retentate.core.arrays import Flags, Floats, Pixels
from retentate.image_analytics.domain.particles import Particles

if TYPE_CHECKING:  # torch takes a second to import, and the other detectors do without it
    from retentate.image_analytics.domain.detector.network import Network

SHIPPED = Path(__file__).with_name("weights.safetensors")
DIAMETER_PX = 8.0  # particles are scaled to this, the size of the paper's beads
CELL_PX = 2  # of the output maps, which still parts touching beads
_BLOCK_PX = 8  # the network needs sides that are multiples of this
_THRESHOLD = 0.4  # a peak's score; tuned on the three folds of EMPS images (docs/validation.md)
_AUGMENTED_THRESHOLD = 0.3  # lower, since averaging over eight orientations lowers the peaks
MIN_DIAMETER_PX = 3.0  # a smaller particle cannot be told from noise
_WINDOW_PX = 1536  # a larger image is cut up, which bounds the memory
# Two particles' centres are at least this share of the sum of their radii apart.
_SEPARATION = 0.5


def standardised(pixels: Pixels) -> Pixels:
    """Makes the answer the same at any brightness, contrast and bit depth.

    The scale is the fourth moment's, so that a few bright beads on a plain film stay in range.
    """
    centred = pixels.astype(np.float32) - np.float32(cv2.mean(pixels)[0])
    spread = (cv2.norm(centred * centred, cv2.NORM_L2SQR) / centred.size / 3) ** 0.25
    return np.asarray(np.clip(centred / np.float32(spread or 1), -6, 6))


def resized(pixels: Pixels, scale: float) -> Pixels:
    width, height = (max(round(side * scale), 1) for side in pixels.shape[::-1])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels.astype(np.float32), (width, height), interpolation=method)


def detect(
    network: "Network",
    pixels: Pixels,
    diameter_px: float,
    *,
    dark: bool = False,
    threshold: float | None = None,
    quick: bool = False,
    small_pixels: int = 60_000,
    enlargement: float = 1.2,
) -> Particles:
    """Finds the heat map's peaks in grey `pixels` (rows, columns). `quick` skips the augmentation.

    Args:
        small_pixels: An image this small is seen in all eight orientations, since that is cheap.
        enlargement: It is then enlarged by this factor, which scored best on the EMPS folds.
    """
    if pixels.min() == pixels.max():  # standardising would amplify rounding errors
        return Particles(np.empty((0, 2)), np.empty(0), np.empty(0))
    scale = DIAMETER_PX / diameter_px
    augmented = not quick and pixels.size * scale**2 < small_pixels
    working = standardised(resized(pixels, scale * (enlargement if augmented else 1)))
    predict, usual = (_augmented_maps, _AUGMENTED_THRESHOLD) if augmented else (_maps, _THRESHOLD)
    found = _decode(predict(network, -working if dark else working), threshold or usual)
    scales = np.divide(pixels.shape[::-1], working.shape[::-1])
    centres = np.clip((found.centres + 0.5) * scales - 0.5, 0, np.subtract(pixels.shape[::-1], 1))
    return Particles(centres, found.diameters_px * scales.mean(), found.scores)


def estimate_diameter(
    network: "Network", images: Sequence[Pixels], *, dark: bool, sizing_score: float = 0.55
) -> float | None:
    """A scale search: refines the diameter, in pixels, at which confident detections cover most.

    Args:
        sizing_score: Only peaks this sure count towards the diameter.
    """
    largest = min(min(image.shape) for image in images) / 2.5

    def confident(diameter_px: float) -> tuple[Floats, float]:
        diameters, evidence = [], 0.0
        for image in images:
            reach = int(32 * diameter_px)  # a window of 64 diameters is enough
            top, left = (max(side // 2 - reach, 0) for side in image.shape)
            window = image[top : top + 2 * reach, left : left + 2 * reach]
            found = detect(
                network, window, diameter_px, dark=dark, threshold=sizing_score, quick=True
            )
            found = found.take(~found.cut_by_edge(window.shape))
            fit = np.exp(-((np.log(found.diameters_px / diameter_px) / 0.35) ** 2))
            evidence += float((fit * found.scores**4).sum()) * diameter_px / window.size
            diameters.append(found.diameters_px)
        return np.concatenate(diameters), evidence

    ladder = np.exp(np.arange(np.log(4.5), np.log(max(largest, 5)), np.log(1.35)))
    diameters, _ = max(map(confident, ladder), key=lambda attempt: attempt[1])
    if len(diameters) < 3:
        return None
    refined, _ = confident(max(float(np.median(diameters)), MIN_DIAMETER_PX))
    return max(float(np.median(refined if len(refined) else diameters)), MIN_DIAMETER_PX)


def _maps(network: "Network", image: Pixels) -> Pixels:
    overlap_px = 48  # more than the network can see across
    height, width = image.shape
    padded = np.pad(image, [(0, -height % _BLOCK_PX), (0, -width % _BLOCK_PX)])

    def window_maps(top: int, left: int) -> Pixels:
        above, before = min(top, overlap_px), min(left, overlap_px)
        reach = _WINDOW_PX + overlap_px
        maps = network.maps(padded[top - above : top + reach, left - before : left + reach])
        cells = _WINDOW_PX // CELL_PX
        return maps[:, above // CELL_PX :, before // CELL_PX :][:, :cells, :cells]

    tops, lefts = (range(0, side, _WINDOW_PX) for side in padded.shape)
    maps = np.block([[window_maps(top, left) for left in lefts] for top in tops])
    return maps[:, : -(-height // CELL_PX), : -(-width // CELL_PX)]


def _augmented_maps(network: "Network", image: Pixels) -> Pixels:
    even = np.pad(image, [(0, side % CELL_PX) for side in image.shape])
    oriented = []
    for down, across in itertools.product((1, -1), repeat=2):
        view, signs = even[::down, ::across], np.array([1, across, down, 1])[:, None, None]
        transposed = _maps(network, view.T.copy()).transpose(0, 2, 1)[[0, 2, 1, 3]]
        oriented += [
            m[:, ::down, ::across] * signs for m in (_maps(network, view.copy()), transposed)
        ]
    return np.asarray(np.mean(oriented, axis=0), np.float32)


def _decode(maps: Pixels, threshold: float) -> Particles:
    logits = np.ascontiguousarray(maps[0])
    peaks = logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))
    rows, columns = np.nonzero(peaks & (logits > np.log(threshold / (1 - threshold))))
    order = np.argsort(-logits[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    logit, x_offset, y_offset, log_ratio = maps[:, rows, columns].astype(float)
    centres = (np.column_stack([columns + x_offset, rows + y_offset]) + 0.5) * CELL_PX - 0.5
    found = Particles(
        centres, DIAMETER_PX * np.exp(log_ratio.clip(-2, 2)), 1 / (1 + np.exp(-logit))
    )
    return found.take(_suppress_duplicates(found))


def _suppress_duplicates(found: Particles) -> Flags:
    """Non-maximum suppression: drops the lower-scoring of two peaks on one particle."""
    kept = np.ones(len(found), dtype=bool)
    if len(found) > 1:
        pairs = KDTree(found.centres).query_pairs(
            _SEPARATION * found.diameters_px.max(), output_type="ndarray"
        )
        gaps = np.linalg.norm(found.centres[pairs[:, 0]] - found.centres[pairs[:, 1]], axis=1)
        kept[pairs[gaps < _SEPARATION * found.diameters_px[pairs].mean(axis=1), 1]] = False
    return kept
