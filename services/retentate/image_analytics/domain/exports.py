"""An image's outlines as files: a label mask, regions for ImageJ, and the viewer's depths."""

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


def discs(found: Particles, shape: tuple[int, ...]) -> Pixels:
    """Numbers each fitted disc's pixels."""
    labels = np.zeros(shape, np.int32)
    sixteenths = np.column_stack([16 * found.centres, np.maximum(8 * found.diameters_px - 4, 0)])
    for number, (x, y, radius) in enumerate(np.rint(sixteenths).astype(int).tolist(), 1):
        cv2.circle(labels, (x, y), radius, number, -1, cv2.LINE_8, 4)
    return labels


def label_mask(labels: Integers) -> bytes:
    """A TIFF whose pixels hold their region's number, in 16 bits if they fit."""
    numbers: Pixels = labels.astype(np.uint16 if labels.max() < 2**16 else np.float32)
    how = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE]
    return cv2.imencode(".tif", numbers, [*how, cv2.IMWRITE_TIFF_PREDICTOR, 1])[1].tobytes()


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
