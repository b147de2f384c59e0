"""What every analysis of micrographs does with each image."""

import re
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from retentate.core.arrays import Flags, Integers, Pixels
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import joined
from retentate.declared.results import ImageScale, Overlay, SkippedFile
from retentate.image_analytics.domain import exports
from retentate.image_analytics.domain.kinds import COMMANDS
from retentate.image_analytics.domain.shapes import Shapes
from retentate.imaging.batch import BatchImage
from retentate.imaging.marking import Marking, findings_bytes, marking_in, measures_in
from retentate.imaging.png import eight_bit
from retentate.runtime.job import Job
from retentate.v1.image_analytics_pb2 import ImageSource

_SUFFIXES = {"overlays": "jpg", "masks": "tif", "rois": "zip"}


def overprinted_in(source: ImageSource) -> list[list[int]]:
    return [list(source.overprinted_px[n : n + 4]) for n in range(0, len(source.overprinted_px), 4)]


def stored_findings(
    source: ImageSource,
    job: Job,
    measures: Mapping[str, Pixels],
    labels: Integers,
    specimen: Flags,
    tinted: Flags | None = None,
) -> dict[str, str]:
    """Returns the address of the image's `findings`, and of each export that was asked for, by its folder."""
    files = {"findings": findings_bytes(Marking.of(labels, specimen, tinted), measures)}
    if source.masks:
        files["masks"] = exports.label_mask(labels)
    if source.rois:
        files["rois"] = exports.roi_zip(labels)
    return {folder: job.repository.put_blob(data) for folder, data in files.items()}


def measures_of(value: Mapping[str, Any], job: Job) -> dict[str, Pixels]:
    """`value` is what the image's part returned."""
    return measures_in(job.repository.read_blob(value["exports"]["findings"]))


def overlay_of(image: BatchImage, value: Mapping[str, Any], job: Job) -> bytes:
    marking = marking_in(job.repository.read_blob(value["exports"]["findings"]))
    return marking.overlay(eight_bit(job.pixels(image.shard)))


def export_names(
    images: Sequence[BatchImage], values: Sequence[Mapping[str, Any]]
) -> dict[str, str]:
    """Numbers the files in the order of images.csv, since two images' names may differ only by folder.

    The overlay and the outlines are drawn from the findings and the shard when they are downloaded.
    """
    names = {}
    for number, (image, value) in enumerate(zip(images, values, strict=True), 1):
        stem = re.sub(r"\W+", "_", PurePosixPath(image.file).stem, flags=re.ASCII)[:60]
        addresses = dict(value["exports"])
        addresses["overlays"] = addresses["outlines"] = addresses.pop("findings")
        names[f"viewer/shards/{number:05d}"] = image.shard
        for folder, sha256 in addresses.items():
            if suffix := _SUFFIXES.get(folder):
                names[f"exports/{folder}/{number:05d}_{stem}.{suffix}"] = sha256
            else:  # only the viewer reads it, so a report's folder does not get it
                names[f"viewer/{folder}/{number:05d}.gz"] = sha256
    return names


def scale_columns(image: BatchImage) -> dict[str, Any]:
    return {"scale_source": image.scale_source, "scale_bar_px": image.scale_bar_px}


def size_columns(shapes: Shapes, scale_nm: float | None, lengths: Sequence[str]) -> dict[str, Any]:
    """`lengths` names the fields of `shapes` to give in both units."""
    scale = scale_nm or np.nan
    columns = {"area_px2": shapes.area_px2, "area_nm2": shapes.area_px2 * scale**2}
    columns["diameter_nm"] = shapes.diameters_px * scale
    for name in lengths:
        length_px = getattr(shapes, f"{name}_px")
        columns |= {f"{name}_px": length_px.round(2), f"{name}_nm": length_px * scale}
    return columns | {
        "aspect_ratio": (shapes.feret_max_px / shapes.feret_min_px).round(3),
        "circularity": shapes.circularity.round(3),
    }


def shown_scales(
    images: Sequence[BatchImage], job: Job, *, most_bars: int = 6
) -> tuple[list[ImageScale], dict[str, bytes]]:
    """Returns one image for each different scale that has a printed bar, and the bars' pictures.

    Args:
        most_bars: The most bars to show, so that the report stays small.
    """
    distinct = {
        (i.scale_source, f"{i.pixel_size_nm or 0:.3g}"): i for i in images[::-1] if i.scale_picture
    }
    chosen = list(distinct.values())[::-1][:most_bars]
    scales = [
        ImageScale(
            i.file,
            i.scale_source,
            i.scale_bar_px or 0,
            f"bar{n}.jpg",
            pixel_size_nm=i.pixel_size_nm,
        )
        for n, i in enumerate(chosen, 1)
    ]
    return scales, {
        f"pictures/{scale.picture}": job.repository.read_blob(image.scale_picture)
        for scale, image in zip(scales, chosen, strict=True)
    }


def spread_over(count: int, *, most: int = 6) -> list[int]:
    """Chooses up to `most` of `count` images, evenly spaced, so that the report stays small."""
    return list(np.unique(np.linspace(0, count - 1, most).round().astype(int)))


def shown_overlays(
    images: Sequence[BatchImage], values: Sequence[Mapping[str, Any]], job: Job
) -> tuple[list[Overlay], dict[str, bytes]]:
    """Returns the overlays that the report shows, and their files."""
    shown, files = [], {}
    for number in spread_over(len(images)):
        name, image, value = f"overlay{number + 1}.jpg", images[number], values[number]
        files[f"pictures/{name}"] = overlay_of(image, value, job)
        shown.append(Overlay(name, image.file, value.get("count", 0), 0, image.origin))
    return shown, files


def scale_notes(images: Sequence[BatchImage]) -> list[str]:
    most_notes = 10  # more would not be read
    by_note: dict[str, list[str]] = {}
    for image in images:
        if image.scale_note:
            by_note.setdefault(image.scale_note, []).append(image.file)
    notes = [
        f"{'Each of ' if len(files) > 1 else ''}{joined(files, 3)} {note}"
        for note, files in list(by_note.items())[:most_notes]
    ]
    if others := [file for files in list(by_note.values())[most_notes:] for file in files]:
        notes.append(
            f"There is also a caution about the scale of {joined(others)}. Check each image's pixel "
            "size and its source in images.csv."
        )
    return notes


def other_kind(kind: str) -> str:
    """Says why an image is not measured. The message follows its name."""
    return f"seems to show {kind}. Use {COMMANDS[kind]}, or give {option('any_kind')} to measure it here."


def sorted_out(
    images: Sequence[BatchImage], faults: Sequence[str], skipped: Mapping[str, str]
) -> tuple[list[int], list[SkippedFile]]:
    """Returns the numbers of the images that have no fault, and the files that are skipped."""
    if all(faults):
        raise InputError(f"{images[0].file} {faults[0]}")
    # Refused micrographs come first, since a report lists only the first few files.
    refused = {i.file: fault for i, fault in zip(images, faults, strict=True) if fault}
    reasons = refused | dict(skipped)
    return [n for n, fault in enumerate(faults) if not fault], list(
        starmap(SkippedFile, reasons.items())
    )
