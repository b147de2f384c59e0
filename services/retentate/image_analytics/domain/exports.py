"""An image's outlines as files: an overlay, a label mask, regions for ImageJ, and the viewer's layers."""

import gzip
import io
import zipfile

import cv2
import numpy as np
from roifile import ROI_TYPE, ImagejRoi
from scipy import ndimage

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.domain.pores import DEEPER_PERCENT, LEAST_AREA_PX
from retentate.image_analytics.domain.shapes import contour_of

# Okabe and Ito's orange and sky blue, as blue, green and red.
_OUTLINE, _TINT = (0, 159, 230), np.array([233, 180, 86], np.uint8)


def discs(found: Particles, shape: tuple[int, ...]) -> Pixels:
    """Numbers each fitted disc's pixels."""
    labels = np.zeros(shape, np.int32)
    for number, (centre, size) in enumerate(zip(found.centres, found.diameters_px, strict=True), 1):
        x, y = np.rint(16 * centre).astype(int).tolist()
        cv2.circle(labels, (x, y), max(round(8 * size - 4), 0), number, -1, cv2.LINE_8, 4)
    return labels


def outlined(
    grey: Pixels,
    labels: Integers,
    specimen: Flags,
    tinted: Flags | None = None,
    *,
    most_px: int = 4096,
) -> bytes:
    """A JPEG with each region's edge marked, cake or pores tinted, and what was left out darkened.

    Args:
        most_px: A larger picture is thinned, since viewers are slow to open it.
    """
    every = np.s_[:: (step := -(-max(grey.shape) // most_px)), ::step]
    shown: Pixels = cv2.cvtColor(grey[every], cv2.COLOR_GRAY2BGR)
    if not specimen.all():
        shown[~specimen[every]] //= 3
    if tinted is not None and tinted.any():
        shown[tinted[every]] = shown[tinted[every]] // 4 * 3 + _TINT // 4
    numbers: Pixels = labels[every].astype(np.uint16 if labels.max() < 2**16 else np.float32)
    edges = cv2.dilate(numbers, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > numbers
    shown.reshape(-1, 3)[np.flatnonzero(edges)] = _OUTLINE
    return cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def label_mask(labels: Integers) -> bytes:
    """A TIFF whose pixels hold their region's number, in 16 bits if they fit."""
    numbers: Pixels = labels.astype(np.uint16 if labels.max() < 2**16 else np.float32)
    how = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE]
    return cv2.imencode(".tif", numbers, [*how, cv2.IMWRITE_TIFF_PREDICTOR, 1])[1].tobytes()


def label_runs(labels: Integers, specimen: Flags, tinted: Flags | None = None) -> bytes:
    """Gzipped pairs of 32-bit integers: the pixel at which a run starts, row by row, and its region.

    Outside the regions, -1 is what was left out, -2 is tinted, and 0 is the rest.
    """
    numbers = labels.astype("<i4")
    if tinted is not None and tinted.any():
        numbers[tinted & (numbers == 0)] = -2
    if not specimen.all():
        numbers[~specimen & (numbers <= 0)] = -1
    flat = numbers.ravel()
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    return gzip.compress(
        np.column_stack([starts, flat[starts]]).astype("<i4").tobytes(), 1, mtime=0
    )


def depth_percents(depth: Pixels, specimen: Flags) -> bytes:
    """A gzipped byte a pixel, and 255 outside the specimen, and then the two limits on an opening.

    Rounding up keeps each pixel on its side of any threshold of a whole percent.
    """
    percents = np.ceil(np.clip(depth * 100, 0, 120)).astype(np.uint8)
    percents[~specimen] = 255
    return gzip.compress(percents.tobytes() + bytes([LEAST_AREA_PX, DEEPER_PERCENT]), 1, mtime=0)


def roi_zip(labels: Integers) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for number, box in enumerate(ndimage.find_objects(labels), 1):
            if box:
                # ImageJ's corners lie between pixels, so the outline is traced at twice the size.
                doubled = (labels[box] == number).repeat(2, 0).repeat(2, 1)
                corners = (contour_of(doubled) + 1) // 2 + (box[1].start, box[0].start)
                roi = ImagejRoi.frompoints(corners.astype(np.int32), name=str(number))
                roi.roitype = ROI_TYPE.POLYGON
                archive.writestr(zipfile.ZipInfo(f"{number:06d}.roi"), roi.tobytes())
    return file.getvalue()
