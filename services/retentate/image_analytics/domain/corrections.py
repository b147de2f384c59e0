"""Corrections by hand: how they are written, and what they do to a batch."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from retentate.core.batch_files import FileFinder, tidy_path
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.units import positive_quantity
from retentate.image_analytics.domain.editing import Edit
from retentate.imaging.batch import DRAWN, Batch, BatchImage

CLEAR, THRESHOLD = "clear", "threshold"
_EVERY_IMAGE = "*"
_COUNTS = {
    "add": 3,
    "remove": 2,
    "split": 4,
    "merge": 4,
    "exclude": 4,
    "scale": 4,
    THRESHOLD: 1,
    CLEAR: 0,
}
_LEAST_THRESHOLD, _MOST_THRESHOLD = 0.05, 0.95  # beyond these lies only noise
_WRITTEN = re.compile(rf"(.+): *((?:{'|'.join(_COUNTS)})(?: +[^:]+)?)")


def by_image(batch: Batch, texts: Sequence[str]) -> dict[str, list[str]]:
    """Turns corrections such as `a: remove 3 4` into edits such as `remove 3 4`, by each image's file."""
    edits = defaultdict[str, list[str]](list)
    for file, edit, _ in _located(batch, texts):
        edits[file].append(edit)
    return dict(edits)


def in_force(batch: Batch, texts: Sequence[str]) -> list[str]:
    """Returns the corrections that no `clear` among them undoes."""
    located = list(_located(batch, texts))
    cleared = {file: place for place, (file, edit, _) in enumerate(located) if edit == CLEAR}
    return [text for n, (file, _, text) in enumerate(located) if n > cleared.get(file, -1)]


def since_clearing(edits: list[str]) -> list[str]:
    return list(itertools.takewhile(lambda edit: edit != CLEAR, edits[::-1]))[::-1]


def still_kept(earlier: list[str], given: list[str]) -> list[str]:
    """Returns an image's earlier edits that are neither cleared nor given again."""
    again = set(given)
    return [] if CLEAR in again else [edit for edit in earlier if edit not in again]


def corrected_batch(
    batch: Batch, edits: Mapping[str, list[str]], earlier: Mapping[str, list[str]]
) -> tuple[Batch, dict[str, list[Edit]], dict[str, float]]:
    """Applies the scales and the excluded boxes. Returns the edits of outlines and the thresholds by file.

    An edit may find no outline if it is among the `earlier` ones, or comes before a threshold or a box.
    That is not an error, since the outlines that it was made on may have changed.
    """
    images, of_outlines, thresholds = [], defaultdict[str, list[Edit]](list), {}
    for image in batch.images:
        known, own = set(earlier[image.file]), edits[image.file]
        changes = [n for n, edit in enumerate(own) if edit.startswith((THRESHOLD, "exclude"))]
        for place, edit in enumerate(own):
            what = f"{option('corrections')} {quoted(f'{image.file}: {edit}', 200)}"
            action, *words = edit.split()
            numbers = list(map(float, words[: _COUNTS[action]]))
            if action == "scale":
                image = _scaled(image, numbers, " ".join(words[4:]), what)
            elif action == "exclude":
                image = _without(image, numbers, what)
            elif action == THRESHOLD:
                if not _LEAST_THRESHOLD <= numbers[0] <= _MOST_THRESHOLD:
                    raise InputError(
                        f"{what} needs a share of the pores' depth, from {_LEAST_THRESHOLD} to "
                        f"{_MOST_THRESHOLD}."
                    )
                thresholds[image.file] = numbers[0]
            elif not _is_within(image, Edit(action, numbers)):
                if edit not in known:
                    raise InputError(f"{what} is outside the image.")
            elif action == "add" and not 1 <= numbers[2] <= max(image.width_px, image.height_px):
                raise InputError(f"{what} needs a diameter between 1 pixel and the image's size.")
            else:
                may_miss = edit in known or (bool(changes) and place < changes[-1])
                of_outlines[image.file].append(Edit(action, numbers, may_miss))
        images.append(image)
    return replace(batch, images=images), of_outlines, thresholds


def _is_within(image: BatchImage, edit: Edit) -> bool:
    return all(-1 < x < image.width_px and -1 < y < image.height_px for x, y in edit.places)


def _located(batch: Batch, texts: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yields each file, its edit, and the correction as a result records it."""
    files = [image.file for image in batch.images]
    finder, exact = FileFinder(files if texts else ()), set(files)
    for text in texts:
        what = f"{option('corrections')} {quoted(text, 200)}"
        file, edit = _parsed(text, what)
        if file in exact:
            yield file, edit, text
        elif file == _EVERY_IMAGE:
            yield from ((own, edit, f"{own}: {edit}") for own in files)
        elif found := finder.find(tidy_path(file)):
            yield files[found[0]], edit, text
        else:
            raise InputError(
                f"{what} does not match exactly one image. Give the image's path within the batch."
            )


def _parsed(text: str, what: str) -> tuple[str, str]:
    """Returns the file, and the edit in one spelling."""
    if match := _WRITTEN.fullmatch(text.strip()):
        action, *words = match[2].split()
        count = _COUNTS[action]
        is_whole = len(words) > count if action == "scale" else len(words) == count
        if is_whole and all(re.fullmatch(r"-?\d{1,6}(\.\d+)?", word) for word in words[:count]):
            numbers = [
                word.rstrip("0").rstrip(".") if "." in word else word for word in words[:count]
            ]
            return match[1].strip(), " ".join([action, *numbers, *words[count:]])
    raise InputError(
        f"{what} cannot be read. Write it like `a.png: add 120 80 9`, `a.png: remove 120 80`, "
        "`a.png: exclude 0 0 50 40`, "
        "`a.png: split 120 70 120 90`, `a.png: merge 120 80 130 80`, `a.png: threshold 0.4`, "
        "`a.png: scale 10 470 110 470 2 um` or `a.png: clear`."
    )


def _scaled(image: BatchImage, ends: Sequence[float], length: str, what: str) -> BatchImage:
    least_line_px = 10  # a shorter line gives no scale to within 10%
    if (line_px := math.dist(ends[:2], ends[2:])) < least_line_px:
        raise InputError(f"{what} needs a line of at least {least_line_px} pixels.")
    return replace(
        image,
        pixel_size_nm=positive_quantity(length, "nm", what) / line_px,
        scale_source=DRAWN,
        scale_note="",
        scale_picture="",
        scale_bar_px=line_px,
    )


def _without(image: BatchImage, corners: Sequence[float], what: str) -> BatchImage:
    ends = np.sort(np.reshape(corners, (2, 2)), axis=0) + 0.5
    box = np.clip(np.rint(ends), 0, (image.width_px, image.height_px)).astype(int).ravel().tolist()
    boxes = [*image.overprinted, box]
    left = np.ones((image.height_px // 4 + 1, image.width_px // 4 + 1), bool)
    for x0, y0, x1, y1 in np.array(boxes) // 4:
        left[y0 : y1 + 1, x0 : x1 + 1] = False
    if not left.any():
        raise InputError(f"{what} leaves nothing of the image. Use a smaller box.")
    return replace(image, overprinted=boxes)
