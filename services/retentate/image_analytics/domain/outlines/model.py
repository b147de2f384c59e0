"""Runs a trained network. Its weights and sums are whole numbers, which makes it twice as quick."""

import functools
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from retentate.core.arrays import Pixels

BLOCK_PX = 16  # a network needs sides that are multiples of this
_LEAST_SPREAD = 12  # grey levels, so that a blank image's noise is not magnified


def levels(pixels: Pixels) -> tuple[float, float]:
    """Returns the centre and spread by which an 8-bit image is standardised."""
    sample = pixels[:: len(pixels) // 512 + 1, :: pixels.shape[1] // 512 + 1]
    ranked = np.sort(sample, axis=None, kind="stable")  # which for bytes only counts them
    low, high = ranked[[len(ranked) // 1000, -1 - len(ranked) // 1000]]
    return float(sample.mean()), max(float(high - low) / 4, _LEAST_SPREAD)


def answer(weights: Path, image: Pixels) -> Pixels:
    """Returns the maps (channels, rows, columns) that an ONNX file gives for a standardised image."""
    rows, columns = image.shape
    padded = cv2.copyMakeBorder(
        image, 0, -rows % BLOCK_PX, 0, -columns % BLOCK_PX, cv2.BORDER_CONSTANT
    )
    # The network takes and gives each square of four pixels as channels. OpenCV interleaves them far
    # sooner than ONNX Runtime does.
    quarters = np.array([[padded[down::2, across::2] for down in (0, 1) for across in (0, 1)]])
    found = _session(weights).run(None, {"quarters": quarters})[0]
    height, width = found.shape[2:]
    maps = np.empty((found.shape[1] // 4, height, 2, width, 2), np.float32)
    for own, pairs in zip(maps, found.reshape(-1, 2, 2, height, width), strict=True):
        for down in (0, 1):
            cv2.merge(list(pairs[down]), own[:, down])
    return maps.reshape(-1, 2 * height, 2 * width)[:, :rows, :columns]


@functools.cache
def _session(weights: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # replicas and workers share the cores
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
