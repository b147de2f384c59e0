"""Masks of the pores that the user made elsewhere, which take the place of a threshold."""

import posixpath
import re

import cv2
import numpy as np

from retentate.core.arrays import Flags, Pixels
from retentate.core.batch_files import FileFinder
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.imaging.batch import Batch
from retentate.runtime.job import Job
from retentate.v1.catalog_pb2 import KIND_BATCH
from retentate.v1.image_analytics_pb2 import OwnMask


def by_image(job: Job, reference: str, batch: Batch) -> dict[str, OwnMask]:
    """Pairs each mask with the image of its name, and a lone mask with a lone image."""
    if not reference:
        return {}
    # The files are read as they came, since a mask's black foot would be cropped as an info bar.
    addresses = job.repository.bulk(job.item(KIND_BATCH, reference))
    masks, files = job.batch(reference), [image.file for image in batch.images]
    for file, reason in masks.skipped.items():
        raise InputError(f"{_named(file)} {reason}")
    finder, paired = FileFinder(files), dict[str, OwnMask]()
    for mask in masks.images:
        stem = posixpath.splitext(mask.file)[0]
        plain = re.sub(r"(?i)^\d{5}_|[ _-]mask$", "", stem)
        found = (
            [0] if len(files) == len(masks.images) == 1 else finder.find(stem) or finder.find(plain)
        )
        if len(found) != 1 or not (sha256 := addresses.get(f"originals/{mask.file}")):
            raise InputError(
                f"{_named(mask.file)} does not match exactly one image of the batch. Give each mask "
                "the name of its image."
            )
        if (file := files[found[0]]) in paired:
            raise InputError(
                f"{_named(mask.file)} is a second mask of {quoted(file)}. Give one mask for each image."
            )
        paired[file] = OwnMask(file=mask.file, sha256=sha256)
    return paired


def pores_in(mask: OwnMask, job: Job, image: Pixels, info_bar_px: int) -> tuple[Flags, str]:
    """Returns the pores, and any caution. The mask may have the image's info bar or lack it."""
    data = np.frombuffer(job.repository.read_blob(mask.sha256), np.uint8)
    if (pixels := cv2.imdecode(data, cv2.IMREAD_UNCHANGED)) is None:
        raise InputError(f"{_named(mask.file)} cannot be read. Save it as a PNG file.")
    if pixels.ndim == 3:
        is_cut_out = pixels.shape[2] == 4 and np.ptp(pixels[..., 3])
        pixels = pixels[..., 3] if is_cut_out else pixels[..., :3].sum(axis=2)
    height, width = image.shape
    if pixels.shape not in ((height, width), (height + info_bar_px, width)):
        raise InputError(
            f"{_named(mask.file)} is {pixels.shape[1]} by {pixels.shape[0]} pixels, and its image is "
            f"{width} by {height + info_bar_px}. Give a mask of the same size as the image."
        )
    if (marked := _marked(pixels[:height].astype(np.float32))) is None:
        raise InputError(
            f"{_named(mask.file)} is not white pores on black. Save it as a PNG or TIFF file of two shades."
        )
    if not marked.any() or image[marked].mean() - image[~marked].mean() <= image.std():
        return marked, ""
    # ImageJ shows a mask as black on white, and so do programs that save truth values in a TIFF.
    if marked.mean() > 0.5:
        return (
            ~marked,
            "is mostly white, and black where its image is dark. Black was taken for the pores.",
        )
    return (
        marked,
        "is white where its image is bright. If those areas are not the pores, invert the mask.",
    )


def _marked(pixels: Pixels) -> Flags | None:
    """Reads two shades, numbered regions, or two shades that were blurred. A photograph gives None."""
    above: Flags = pixels > pixels.min()
    if not above.any():
        return None if pixels.any() else above
    steps, outlines = (
        sum(np.count_nonzero(np.diff(own, axis=axis)) for axis in (0, 1)) for own in (pixels, above)
    )
    if steps <= 1.5 * outlines:
        return above
    shares = (pixels - pixels.min()) / np.ptp(pixels)
    is_marked: Flags = shares > 0.5
    is_plain = np.abs(shares - is_marked) < 0.1
    return is_marked if min(is_plain[own].mean() for own in (is_marked, ~is_marked)) > 0.5 else None


def _named(file: str) -> str:
    return f"{option('own_masks')} has {quoted(file)}, which"
