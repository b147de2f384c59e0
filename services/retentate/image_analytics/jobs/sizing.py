"""The diameter to look for in each image of a batch: given, or estimated for each scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from retentate.core.errors import InputError
from retentate.declared.options import DetectionOptions
from retentate.image_analytics.detectors import (
    Detector,
    UnsuitableError,
    given_diameter_px,
    is_dark,
)
from retentate.image_analytics.domain.detector.network import DIAMETER_PX
from retentate.imaging.batch import Batch, BatchImage
from retentate.imaging.tiles import from_shard
from retentate.runtime.job import Job
from retentate.runtime.repository import Repository
from retentate.v1.image_analytics_pb2 import DiameterEstimate

_SAMPLED_IMAGES = 5  # chosen by judgement


@dataclass
class Sizing:
    """The images that can be searched, in the batch's order, and the diameter for each.

    Attributes:
        estimated_px: For each scale whose diameter was not given, the estimate, or None if no
            particle was found at any size.
        skipped: The reason for each file that cannot be searched.
    """

    images: list[BatchImage] = field(default_factory=list)
    diameters_px: list[float] = field(default_factory=list)
    estimated_px: list[float | None] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def resolve_diameters(
    batch: Batch,
    detection: DetectionOptions,
    detector: Detector,
    estimate: Callable[[list[DiameterEstimate]], Sequence[float | None]],
) -> Sizing:
    """Images of one size and scale share an estimate, so that a blank is searched like the rest."""
    sizing = Sizing(skipped=dict(batch.skipped))
    unsized: dict[tuple[float, int, int, bool], list[int]] = {}
    for image in batch.images:
        try:
            diameter_px = given_diameter_px(image, detection)
        except UnsuitableError as error:
            sizing.skipped[image.file] = reason = error.template
            first_fault = f"{image.file} {reason}"
            continue
        if diameter_px is None:
            scale = float(f"{image.scale_nm(detection.pixel_size_nm) or 0:.3g}")
            key = (scale, image.width_px, image.height_px, is_dark(image, detection))
            unsized.setdefault(key, []).append(len(sizing.images))
        sizing.images.append(image)
        sizing.diameters_px.append(diameter_px or DIAMETER_PX)
    if not sizing.images:
        raise InputError(first_fault)

    requests = [
        DiameterEstimate(
            shard_sha256s=[
                sizing.images[members[index]].shard
                for index in np.unique(
                    np.linspace(0, len(members) - 1, _SAMPLED_IMAGES).astype(int)
                )
            ],
            weights_sha256=detector.weights_sha256,
            dark=key[-1],
        )
        for key, members in unsized.items()
    ]
    sizing.estimated_px = list(estimate(requests))
    for members, diameter_px in zip(unsized.values(), sizing.estimated_px, strict=True):
        for number in members:
            sizing.diameters_px[number] = diameter_px or DIAMETER_PX
    return sizing


def estimated(request: DiameterEstimate, repository: Repository) -> float | None:
    images = [from_shard(repository.read_blob(shard)) for shard in request.shard_sha256s]
    detector = Detector(repository, weights_sha256=request.weights_sha256)
    return detector.estimate_diameter(images, dark=request.dark)


def estimate_diameter(request: DiameterEstimate, job: Job) -> dict[str, float | None]:
    return {"diameter_px": estimated(request, job.repository)}
