"""Tiles of real images that a generator has never seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Pixels
from retentate.core.errors import InputError
from retentate.core.units import convert
from retentate.image_gan.domain.crops import paper_tiles
from retentate.image_gan.jobs.counting import tile_side_px
from retentate.image_gan.jobs.stored import StoredGenerator, batch_particles
from retentate.imaging.batch import BatchImage
from retentate.imaging.paper import DOT_LEVEL, TILE_PX
from retentate.imaging.tiles import GRID
from retentate.runtime.job import Job
from retentate.v1.image_analytics_pb2 import Detection

MAX_CONDITIONS = 12  # the most values of the condition to check, which bounds the time


@dataclass
class RealTiles:
    """`by_condition` holds the unseen images, and `marks` their particles if tiles need black dots."""

    job: Job
    side_px: int
    detection: Detection
    by_condition: dict[float, list[BatchImage]]
    marks: dict[str, Pixels] | None

    @classmethod
    def for_model(
        cls,
        stored: StoredGenerator,
        batch_name: str,
        name: str,
        job: Job,
        marks: dict[str, Pixels] | None = None,
    ) -> "RealTiles":
        tolerance = 0.05  # pixel sizes within this share are one magnification
        config, origin = stored.generator.config, stored.origin
        batch = job.batch(batch_name)
        column, seen = batch.condition(origin.condition), set(origin.trained_shards)
        groups: dict[float, list[BatchImage]] = {}
        for image in batch.images:
            value = image.conditions.get(column)
            if (
                image.shard in seen
                or image.origin == "generated"
                or value is None
                or isinstance(value, str)
            ):
                continue
            if (
                batch_name != origin.batch
                and image.pixel_size_nm
                and origin.pixel_size_nm
                and abs(image.pixel_size_nm / origin.pixel_size_nm - 1) > tolerance
            ):
                raise InputError(
                    f"{image.file} has a different scale from the training images. Give images of the same "
                    "magnification."
                )
            if batch.units[column] and origin.unit:
                value = convert(float(value), batch.units[column], origin.unit, column)
            if config.preset != "paper" or np.isclose(value, config.values).any():
                groups.setdefault(float(value), []).append(image)
        values = sorted(groups)[:: len(groups) // (MAX_CONDITIONS + 1) + 1]
        images = [image for value in values for image in groups[value]]
        detection = Detection(**origin.detection)
        side_px = min(
            [tile_side_px(stored.generator), *(min(i.width_px, i.height_px) for i in images)]
        )
        if config.preset != "paper":
            return cls(job, side_px, detection, {value: groups[value] for value in values}, None)
        if marks is None:
            marks, _ = batch_particles(batch_name, detection, name, job)
        squeeze = (
            TILE_PX * GRID / np.sqrt(images[0].width_px * images[0].height_px) if images else 1
        )
        dots = Detection(diameter=f"{max(config.diameter_px * squeeze, 3):.2f} px", polarity="dark")
        return cls(job, TILE_PX, dots, {value: groups[value] for value in values}, marks)

    def countable(self, tile: Pixels) -> Pixels:
        """Of a marked tile it keeps only the black dots, or dark pores would be counted too."""
        return tile if self.marks is None else np.minimum(tile, DOT_LEVEL)

    def of_image(self, image: BatchImage) -> list[Pixels]:
        """Cuts the image into tiles that do not overlap."""
        pixels, side = self.job.pixels(image.shard), self.side_px
        if self.marks is not None:
            return paper_tiles(pixels, self.marks.get(image.file, np.empty((0, 3))))
        tops, lefts = (range(0, length - side + 1, side) for length in pixels.shape)
        return [
            pixels[top : top + side, left : left + side].copy() for top in tops for left in lefts
        ]

    def at(self, condition: float, limit: int, rng: np.random.Generator) -> Iterator[Pixels]:
        """Up to `limit` tiles, spread evenly over the condition's images."""
        images = self.by_condition[condition][:limit]
        for number, image in enumerate(images):
            tiles = self.of_image(image)
            chosen = rng.permutation(len(tiles))[: limit // (len(images) - number)]
            limit -= len(chosen)
            yield from (tiles[index] for index in chosen)
