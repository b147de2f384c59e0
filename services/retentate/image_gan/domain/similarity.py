"""Similarity between tiles: their power spectra, and a search for copies of the training images."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from retentate.core.arrays import Floats, Pixels
from retentate.imaging.png import eight_bit


def power_spectrum(tiles: Sequence[Pixels], *, bands: int = 14) -> tuple[Floats, Floats]:
    """The radially averaged, Hann-windowed periodogram of square tiles: cycles a pixel, and power.

    Args:
        bands: Of frequency, about three to an octave.
    """
    side = len(tiles[0])
    window = np.outer(np.hanning(side), np.hanning(side))
    power = sum(np.abs(np.fft.rfft2((tile - tile.mean()) * window)) ** 2 for tile in tiles) / len(
        tiles
    )
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)).ravel()
    edges = np.geomspace(2 / side, 0.5, bands + 1)
    counts = np.histogram(frequency, edges)[0]
    totals = np.histogram(frequency, edges, weights=np.ravel(power) / (window**2).sum())[0]
    return np.sqrt(edges[1:] * edges[:-1])[counts > 0], totals[counts > 0] / counts[counts > 0]


def nearest_matches(
    tiles: Sequence[Pixels], images: Iterable[Pixels], *, patch_px: int = 64
) -> Floats:
    """For the middle of each tile, its highest normalised cross-correlation with any of the images.

    Args:
        patch_px: Large enough that a match is no chance.
    """

    def detail(pixels: Pixels) -> Pixels:
        # Without the first blur, a copy that is shifted by an odd number of pixels would match poorly.
        half = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1.5)[::2, ::2]
        # A high-pass filter removes the broad shading, which any two pictures may share.
        return np.asarray(half - cv2.GaussianBlur(half, (0, 0), 4))

    reach = min(patch_px, len(tiles[0])) // 2
    start = (len(tiles[0]) // 2 - reach) // 2
    patches = [detail(tile)[start : start + reach, start : start + reach] for tile in tiles]
    best = np.zeros(len(tiles))
    for image in map(detail, images):
        if min(image.shape) >= reach:
            found = [
                cv2.matchTemplate(image, p, cv2.TM_CCOEFF_NORMED).max() if p.std() else 0
                for p in patches
            ]
            best = np.maximum(best, found)
    return best


def mirrored(tiles: Sequence[Pixels]) -> list[Pixels]:
    """Real tiles that cannot be in the training images, even if those show the same place."""
    return [tile[:, ::-1] for tile in tiles]


def copy_limit(chance: Floats) -> float:
    """A copy's match is nearer to 1 than to the best of `chance`, the matches of mirrored real tiles."""
    return float(1 + chance.max()) / 2


def sheet(rows: Sequence[Sequence[Pixels]]) -> Pixels:
    """Lays tiles out in 8 bits, with white between them."""
    shown = eight_bit(np.array(rows))
    framed = np.pad(shown, [(0, 0), (0, 0), (0, 4), (0, 4)], constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in framed])[:-4, :-4]
