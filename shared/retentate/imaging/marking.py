"""What an analysis marked on an image. It is stored with the image's measures, and drawn when asked for."""

import gzip
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import safetensors.numpy

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.core.formats import FORMAT_VERSION

# Okabe and Ito's orange and sky blue, as blue, green and red.
_OUTLINE = (0, 159, 230)
_TINT = np.array([233, 180, 86], np.uint8)
# A pixel's code is its region's number, followed by these two bits.
_FLAG_BITS = 2
_LEFT_OUT = 1
_TINTED = 2
_KEY = "marking"


@dataclass(frozen=True)
class Marking:
    """Runs of pixels that have one code, row by row."""

    lengths_px: Pixels
    codes: Pixels

    @classmethod
    def of(cls, labels: Integers, specimen: Flags, tinted: Flags | None = None) -> "Marking":
        """`labels` numbers the regions from 1, and `tinted` is cake or pores."""
        layers = [labels.ravel(), ~specimen.ravel(), *([] if tinted is None else [tinted.ravel()])]
        is_start = np.zeros(labels.size, bool)
        is_start[0] = True
        for layer in layers:
            is_start[1:] |= layer[1:] != layer[:-1]
        starts = np.flatnonzero(is_start)
        weights = (1 << _FLAG_BITS, _LEFT_OUT, _TINTED)[: len(layers)]
        codes = np.dot(weights, [layer[starts] for layer in layers])
        return cls(np.diff(starts, append=labels.size), codes)

    def overlay(self, grey: Pixels, *, most_px: int = 4096) -> bytes:
        """A JPEG with each region's edge marked, cake or pores tinted, and what was left out darkened.

        Args:
            grey: The image that was marked, in 8 bits.
            most_px: A larger picture is thinned, since viewers are slow to open it.
        """
        every = np.s_[:: (step := -(-max(grey.shape) // most_px)), ::step]
        codes = self.codes.astype(np.int32).repeat(self.lengths_px).reshape(grey.shape)[every]
        shown: Pixels = cv2.cvtColor(grey[every], cv2.COLOR_GRAY2BGR)
        if (self.codes & _LEFT_OUT).any():
            shown[codes & _LEFT_OUT > 0] //= 3
        if (self.codes & _TINTED).any():
            tinted = codes & _TINTED > 0
            shown[tinted] = shown[tinted] // 4 * 3 + _TINT // 4
        numbers: Pixels = (codes >> _FLAG_BITS).astype(np.float32)
        edges = cv2.dilate(numbers, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > numbers
        shown.reshape(-1, 3)[np.flatnonzero(edges)] = _OUTLINE
        return cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()

    def viewer_runs(self) -> bytes:
        """Gzipped pairs of 32-bit integers: the pixel at which a run starts, row by row, and its region.

        Outside the regions, -1 is what was left out, -2 is tinted, and 0 is the rest.
        """
        regions = self.codes >> _FLAG_BITS
        numbers = np.select(
            [regions > 0, self.codes & _LEFT_OUT > 0, self.codes & _TINTED > 0], [regions, -1, -2]
        )
        runs = np.column_stack([self.lengths_px.cumsum() - self.lengths_px, numbers])
        is_new = np.r_[True, numbers[1:] != numbers[:-1]]
        return gzip.compress(runs[is_new].astype("<i4").tobytes(), 1, mtime=0)


def findings_bytes(marking: Marking, measures: Mapping[str, Pixels]) -> bytes:
    """Returns one file for all that was found in an image, since a store's cost is mostly by the file."""
    runs = np.array([marking.lengths_px, marking.codes], "<i4")
    arrays = {name: np.ascontiguousarray(values) for name, values in measures.items()}
    arrays[_KEY] = np.frombuffer(zlib.compress(runs.tobytes(), 1), np.uint8)
    return safetensors.numpy.save(arrays, {"format_version": str(FORMAT_VERSION)})


def marking_in(findings: bytes) -> Marking:
    runs = zlib.decompress(safetensors.numpy.load(findings)[_KEY].tobytes())
    return Marking(*np.frombuffer(runs, "<i4").reshape(2, -1))


def measures_in(findings: bytes) -> dict[str, Pixels]:
    return {name: own for name, own in safetensors.numpy.load(findings).items() if name != _KEY}
