"""The calls that answer at once and store nothing."""

import io
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from retentate.core.arrays import Pixels
from retentate.core.errors import InputError
from retentate.core.formats import CHUNK_BYTES
from retentate.core.names import name_from_text
from retentate.declared.options import ExportTilesOptions
from retentate.image_analytics.detectors import (
    Detector,
    UnsuitableError,
    given_diameter_px,
)
from retentate.image_analytics.domain import clustering, evenness
from retentate.image_analytics.domain.detector.inference import DIAMETER_PX
from retentate.image_analytics.jobs.sizing import Sizing, searchable
from retentate.imaging import paper
from retentate.imaging.batch import BatchImage
from retentate.imaging.png import png_bytes
from retentate.imaging.tiles import GRID, from_shard, tiles_of
from retentate.runtime.repository import Repository
from retentate.runtime.validation import options_of
from retentate.v1 import image_analytics_pb2
from retentate.v1.catalog_pb2 import KIND_BATCH
from retentate.v1.image_analytics_pb2 import DetectParticlesRequest, DetectParticlesResponse, Tile

_MAX_IMAGES = 256  # in one call, which must end within its deadline
_MAX_PIXELS = 16_000_000  # in one call, for the same reason


def export_tiles(options: ExportTilesOptions, repository: Repository) -> Iterator[Tile]:
    batch = repository.batch(repository.get(KIND_BATCH, options.batch))
    detector, _ = Detector.named(repository, options.detection)
    detection = options.detection
    sizing = Sizing(list(batch.rescaled(detection.pixel_size_nm, detection.scale_bar_nm).images))
    if options.mark:
        sizing = searchable(batch, detection)
        if unusable := sorted(sizing.skipped.items() - batch.skipped.items()):
            file, reason = unusable[0]
            raise InputError(f"{file} cannot be marked: it {reason}")
    for number, image in enumerate(sizing.images):
        pixels = from_shard(repository.read_blob(image.shard))
        shown = paper.equalised(pixels) if options.clahe else pixels
        if options.mark:
            found = detector.search(pixels, sizing.hints[number]).particles
            shown = paper.marked(shown, found.centres, found.diameters_px)
        stem = name_from_text(str(PurePosixPath(image.file).with_suffix("")))
        scale_nm = None if options.size_px else image.pixel_size_nm
        for index, tile in enumerate(tiles_of(shown)):
            name = f"{number + 1:05d}_{stem[:60]}_r{index // GRID + 1}c{index % GRID + 1}.png"
            data = png_bytes(
                paper.squared(tile, options.size_px) if options.size_px else tile,
                image.origin,
                scale_nm,
            )
            for start in range(0, len(data), CHUNK_BYTES):
                yield Tile(name=name, data=data[start : start + CHUNK_BYTES])


def detect_particles(
    request: DetectParticlesRequest, repository: Repository
) -> DetectParticlesResponse:
    images, detection = _decoded(list(request.pngs)), options_of(request.detection)
    detector, _ = Detector.named(repository, detection)
    dark = detection.polarity == "dark"
    try:
        given = [given_diameter_px(BatchImage("", "", *i.shape[::-1]), detection) for i in images]
    except UnsuitableError as error:
        raise InputError(f"An image {error.template}") from None
    known_px = given[0] or detector.estimate_diameter(images, dark=dark)
    response = DetectParticlesResponse(diameter_px=known_px or 0)
    diameter_px = known_px or DIAMETER_PX
    for pixels in images:
        found = detector.find(pixels, diameter_px, dark=dark, quick=True)
        response.images.append(
            image_analytics_pb2.FoundParticles(
                x_px=found.centres[:, 0],
                y_px=found.centres[:, 1],
                diameter_px=found.diameters_px,
                clusters=clustering.clusters(
                    found.centres, diameter_px, pixels.size, "touching"
                ).max(initial=0),
                gini=float(
                    evenness.gini(evenness.cell_counts(found.centres + 0.5, *pixels.shape[::-1]))
                ),
            )
        )
    return response


def _decoded(pngs: list[bytes]) -> list[Pixels]:
    if not 0 < len(pngs) <= _MAX_IMAGES:
        raise InputError(f"Send from 1 to {_MAX_IMAGES} images.")
    try:
        opened = [Image.open(io.BytesIO(png), formats=["PNG"]) for png in pngs]
        if sum(image.width * image.height for image in opened) > _MAX_PIXELS:
            raise InputError(
                f"One call can have at most {_MAX_PIXELS // 10**6} megapixels. Send fewer images."
            )
        return [np.asarray(i if i.mode.startswith("I") else i.convert("L")) for i in opened]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError("Every image must be a complete PNG file.") from None
