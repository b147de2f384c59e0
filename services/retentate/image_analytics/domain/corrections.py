"""Corrections by hand: how they are written, and what they do to an image and its outlines."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.batch_files import FileFinder, tidy_path
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.units import positive_quantity
from retentate.image_analytics.domain import exports
from retentate.image_analytics.domain.particles import Particles
from retentate.image_analytics.domain.shapes import Shapes, lie_in, renumbered
from retentate.imaging.batch import DRAWN, Batch, BatchImage

_COUNTS = {"add": 3, "remove": 2, "exclude": 4, "scale": 4}
_WRITTEN = re.compile(rf"(.+): *({'|'.join(_COUNTS)}) +([^:]+)")
_LEAST_LINE_PX, _REACH_PX = 10, 2.0  # chosen by judgement


def corrected_batch(batch: Batch, texts: Sequence[str]) -> tuple[Batch, dict[str, list[float]]]:
    """Applies the scales and the excluded boxes. Returns the rest by file, as `edited` takes them."""
    images, edits = list(batch.images), defaultdict[str, list[float]](list)
    finder, exact = FileFinder(i.file for i in images), {i.file: n for n, i in enumerate(images)}
    for text in texts:
        what = f"{option('corrections')} {quoted(text, 200)}"
        file, action, numbers, length = _parsed(text, what)
        if not (found := [exact[file]] if file in exact else finder.find(tidy_path(file))):
            raise InputError(f"{what} names no one image of the batch.")
        image = images[found[0]]
        if action == "scale":
            if (line_px := math.dist(numbers[:2], numbers[2:])) < _LEAST_LINE_PX:
                raise InputError(f"{what} needs a line of at least {_LEAST_LINE_PX} pixels.")
            size_nm = positive_quantity(length, "nm", what) / line_px
            images[found[0]] = replace(
                image,
                pixel_size_nm=size_nm,
                scale_source=DRAWN,
                scale_note="",
                scale_picture="",
                scale_bar_px=line_px,
            )
        elif action == "exclude":
            images[found[0]] = _without(image, numbers, what)
        elif not (-1 < numbers[0] < image.width_px and -1 < numbers[1] < image.height_px):
            raise InputError(f"{what} is outside the image.")
        elif action == "add" and not 1 <= numbers[2] <= max(image.width_px, image.height_px):
            raise InputError(f"{what} needs a diameter between a pixel and the image's size.")
        else:
            edits[image.file] += [*numbers, 0][:3]
    return replace(batch, images=images), edits


def _parsed(text: str, what: str) -> tuple[str, str, list[float], str]:
    if match := _WRITTEN.fullmatch(text.strip()):
        count, words = _COUNTS[match[2]], match[3].split()
        is_whole = len(words) > count if match[2] == "scale" else len(words) == count
        if is_whole and all(re.fullmatch(r"-?\d{1,6}(\.\d+)?", word) for word in words[:count]):
            return (
                match[1].strip(),
                match[2],
                list(map(float, words[:count])),
                " ".join(words[count:]),
            )
    raise InputError(
        f"{what} is not like `a.png: add 120 80 9`, `a.png: remove 120 80`, `a.png: exclude 0 0 50 40` "
        "or `a.png: scale 10 470 110 470 2 um`."
    )


def _without(image: BatchImage, corners: Sequence[float], what: str) -> BatchImage:
    ends = np.sort(np.reshape(corners, (2, 2)), axis=0) + 0.5
    box = np.clip(np.rint(ends), 0, (image.width_px, image.height_px)).astype(int).ravel().tolist()
    boxes = [*image.overprinted, box]
    left = np.ones((image.height_px // 4 + 1, image.width_px // 4 + 1), bool)
    for x0, y0, x1, y1 in np.array(boxes) // 4:
        left[y0 : y1 + 1, x0 : x1 + 1] = False
    if not left.any():
        raise InputError(f"{what} leaves nothing of the image.")
    return replace(image, overprinted=boxes)


@dataclass(frozen=True)
class Edited:
    """`origins` has each region's place among those that were found, or -1 if it was added."""

    labels: Integers
    shapes: Shapes
    origins: Integers


def edited(labels: Integers, shapes: Shapes, specimen: Flags, edits_px: Sequence[float]) -> Edited:
    """An addition is a disc. A removal takes the region whose centre is there, or else the one under it."""
    edits: Floats = np.reshape(edits_px, (-1, 3))
    adding, count = edits[:, 2] > 0, len(shapes.area_px2)
    discs = Particles(edits[adding, :2], edits[adding, 2], np.ones(adding.sum()))
    added = asdict(Shapes.of_discs(discs, labels.shape))
    every = Shapes(
        **{name: np.concatenate([own, added[name]]) for name, own in asdict(shapes).items()}
    )
    kept, numbers = np.arange(len(every.area_px2)) < count, count + np.cumsum(adding) - 1
    for (x, y, diameter_px), number, is_clear in zip(
        edits, numbers, lie_in(specimen, edits[:, :2]), strict=True
    ):
        if diameter_px:
            kept[number] = is_clear
        if diameter_px or not is_clear:
            continue
        gaps = np.where(kept, np.hypot(*(every.centres - (x, y)).T), np.inf)
        under = labels[min(round(y), len(labels) - 1), min(round(x), labels.shape[1] - 1)] - 1
        if under >= 0 and kept[under] and gaps.min() > _REACH_PX:
            kept[under] = False
        elif (gaps <= every.diameters_px / 2 + _REACH_PX).any():
            kept[np.where(gaps <= every.diameters_px / 2 + _REACH_PX, gaps, np.inf).argmin()] = (
                False
            )
        else:
            raise InputError(
                f"{option('corrections')} removes something at {x:g} {y:g}, where nothing was found."
            )
    staying = renumbered(labels, kept[:count])
    drawn = exports.discs(discs.take(kept[count:]), labels.shape)
    merged = np.where((staying == 0) & (drawn > 0), drawn + kept[:count].sum(), staying)
    return Edited(
        merged, every.take(kept), np.where((places := np.flatnonzero(kept)) < count, places, -1)
    )
