"""The GenerateTiles job."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import pieces_to_parquet
from retentate.core.units import convert
from retentate.core.wording import counted
from retentate.declared.options import GenerateTilesOptions
from retentate.declared.results import MicrographsResult
from retentate.image_gan.domain import similarity
from retentate.image_gan.jobs.stored import StoredGenerator
from retentate.imaging.batch import INDEX_FILE, Batch, BatchImage
from retentate.imaging.png import png_bytes
from retentate.imaging.tiles import to_shard
from retentate.runtime.job import Job, Outcome
from retentate.v1.catalog_pb2 import KIND_BATCH

_MAX_PIXELS = 10**10  # in one call, which bounds the store's growth


def generate_tiles(options: GenerateTilesOptions, job: Job) -> Outcome:
    size, count, given = options.size_px, options.count, options.condition
    if count > (most := _MAX_PIXELS // size**2):
        raise InputError(f"At this size, {option('count')} may be at most {most:,}.")
    stored = StoredGenerator.open(options.models, job)
    config, origin = stored.generator.config, stored.origin
    value = convert(given.value, given.unit or origin.unit, origin.unit, option("condition"))
    if value < 0 <= config.values[0]:
        raise InputError(f"{option('condition')} cannot be negative for this generator.")
    config.check(value, size)
    undistorted = config.preset != "paper"
    scale_nm = origin.pixel_size_nm if undistorted else None
    images, bulk, shown = [], {}, list[Any]()

    def drawn() -> Iterator[dict[str, Any]]:
        for number in range(count):
            job.progress(number / count, "Generating tiles")
            # The value is in the seed, so that two conditions do not share their membrane.
            pixels, particles = stored.generator.tile(
                value, size, [job.seed, int(np.float64(value + 0).view(np.uint64)), number]
            )
            file, shard = f"{number + 1:05d}.png", job.repository.put_blob(to_shard(pixels))
            png = job.repository.put_blob(png_bytes(pixels, "generated", scale_nm))
            bulk.update(
                {f"originals/{file}": png, f"exports/tiles/{file}": png, f"shards/{file}": shard}
            )
            images.append(
                BatchImage(
                    file,
                    shard,
                    size,
                    size,
                    pixel_size_nm=scale_nm,
                    origin="generated",
                    polarity=origin.detection["polarity"] if undistorted else "dark",
                    conditions={origin.condition: value},
                )
            )
            shown.extend([pixels[:320, :320]] * (number < 8))
            yield {
                "file": np.full(len(particles), file),
                **dict(zip(("x_px", "y_px", "diameter_px"), particles.round(2).T, strict=True)),
            }

    labels = pieces_to_parquet(drawn())
    rows = [shown[:4], shown[4:]] if len(shown) == 8 else [shown[:4]]
    files = {
        INDEX_FILE: Batch(images, {origin.condition: origin.unit}).to_json(),
        "pictures/sheet.png": png_bytes(similarity.sheet(rows), "generated"),
        **({"particles.parquet": labels} if undistorted else {}),
    }
    outside = not config.values[0] <= value <= config.values[-1]
    notes = [
        f"{value:g} is outside the trained range, {config.values[0]:g} to {config.values[-1]:g}. "
        "The particle count is extrapolated."
    ] * outside
    result = MicrographsResult(
        origins=["generated"], notes=notes, extrapolated=outside, pixel_size_nm=scale_nm
    )
    headline = f"{counted(count, 'generated tile')} of {size} px at {origin.condition} = {value:g}."
    return Outcome(result, headline, files=files, bulk=bulk, kind=KIND_BATCH, simulated=True)
