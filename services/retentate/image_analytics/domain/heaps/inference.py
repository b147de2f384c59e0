"""Marks the heaps of a micrograph, which is shrunk so far that its noise no longer matters."""

from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from retentate.core.arrays import Flags, Pixels
from retentate.image_analytics.domain.outlines.model import BLOCK_PX, answer, levels

SHIPPED = Path(__file__).with_name("weights.onnx")
SIDE_PX = 160  # the network sees an image with the area of this square


def find_heaps(
    grey: Pixels,
    specimen: Flags,
    *,
    sure_chance: float = 0.9,
    least_share: float = 0.02,
    least_sure: float = 0.1,
) -> Flags | None:
    """Returns the pixels of an 8-bit image that heaps cover, or None if it shows no clear heap.

    Args:
        sure_chance: From this, a pixel is surely in a heap. Every heap has such pixels.
        least_share: This share of the image must surely be heap.
        least_sure: This share of the heaps must be sure. A grainy surface gives vague patches.
    """
    blocks = np.multiply(grey.shape[::-1], SIDE_PX / BLOCK_PX / np.sqrt(grey.size))
    size = BLOCK_PX * np.rint(blocks).astype(int).clip(1)
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    known = cv2.resize(specimen.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
    centre, spread = levels(small)
    image = (small.astype(np.float32) - centre) / spread * known
    chances = answer(SHIPPED, image)[0]
    if (known & (chances > 0.5)).mean() < least_share:
        return None
    # The mean over mirror images is steadier, and few images need it.
    for flip in (0, 1, -1):
        chances = chances + cv2.flip(answer(SHIPPED, cv2.flip(image, flip))[0], flip)
    chances /= 4
    sure = known & (chances > sure_chance)
    if sure.mean() < max(least_share, least_sure * (chances > 0.5).mean()):
        return None
    heaps = ndimage.binary_propagation(sure, mask=chances > 0.5).astype(np.float32)
    return np.asarray(cv2.resize(heaps, grey.shape[::-1]) > 0.5) & specimen
