"""The TrainGenerator job."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from retentate.core.errors import InputError, NotFoundError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.parallel import core_count
from retentate.core.progress import stage
from retentate.declared.options import TrainGeneratorOptions
from retentate.declared.results import TrainingRecord
from retentate.image_gan.devices import chosen_device
from retentate.image_gan.domain import acgan, configuration, similarity
from retentate.image_gan.domain.crops import SourceImage
from retentate.image_gan.domain.generator import Generator, GeneratorConfig
from retentate.image_gan.domain.training import Budget, TrainingHistory, train
from retentate.image_gan.jobs.counting import calibrated
from retentate.image_gan.jobs.evaluation import compared
from retentate.image_gan.jobs.real_tiles import RealTiles
from retentate.image_gan.jobs.stored import Origin, StoredGenerator, batch_particles
from retentate.imaging.batch import Batch, BatchImage
from retentate.imaging.paper import TILE_PX
from retentate.imaging.png import png_bytes
from retentate.runtime.job import Job, Outcome, scratch_prefix
from retentate.v1.catalog_pb2 import KIND_MODEL
from retentate.v1.image_analytics_pb2 import Detection

_DEFAULT_MINUTES = 15.0  # enough for a first result on a laptop
# Drawing is slow, and the checks should not take longer than a short training did. So at each
# condition they draw one tile for so many steps, within these limits.
_STEPS_PER_CHECKED_TILE = 100
_CHECKED_TILES = (6, 128)
_CHECKPOINT = "checkpoint-2.safetensors"  # earlier releases saved another network


def train_generator(options: TrainGeneratorOptions, job: Job) -> Outcome:
    least_count = 5  # fewer particles give no size
    preset, seed = options.preset, job.seed
    budget, device = _budget(options), chosen_device()
    processes = _processes(options.processes, device)
    batch = job.batch(options.batch)
    column = batch.condition(options.condition)
    images = _usable(batch, column)
    given_nm = options.detection.pixel_size_nm, options.detection.scale_bar_nm
    scale_nm = _one_scale([image.rescaled(*given_nm) for image in images])
    if len({(i.polarity or options.detection.polarity) == "dark" for i in images}) > 1:
        raise InputError("The batch mixes bright particles with dark ones. Train on one kind.")

    asked = Detection.FromString(job.request.detection.SerializeToString())
    if not (asked.diameter or all(image.diameter for image in images)):
        particles, _ = batch_particles(options.batch, asked, job.name, job)
        # Real and generated tiles must be counted alike, so the size that was found is now looked for.
        found = (particles.get(image.file, np.empty((0, 3)))[:, 2] for image in images)
        if not (
            typical := [float(np.median(sizes)) for sizes in found if len(sizes) >= least_count]
        ):
            raise InputError(
                f"Too few particles were found to tell their size. Give {option('diameter')}."
            )
        asked.diameter = f"{_one_size(typical):.6g} px"
    if asked.detector == "learned":
        asked.detector = "beads"  # which also counts the generated tiles
    particles, sought = batch_particles(options.batch, asked, job.name, job)
    if not (images := [image for image in images if image.file in particles]):
        raise InputError("No image with a value of the condition could be analysed.")
    sought_px = _one_size(
        [
            sought[i.file] or np.median(particles[i.file][:, 2])
            for i in images
            if sought[i.file] or len(particles[i.file])
        ]
    )
    held = configuration.withheld(np.array([image.conditions[column] for image in images]), seed)
    known = [image for image, out in zip(images, held, strict=True) if not out]
    sources = [
        SourceImage(float(i.conditions[column]), particles[i.file], partial(job.pixels, i.shard))
        for i in known
    ]
    shapes = [(image.height_px, image.width_px) for image in known]
    config = configuration.configure(
        preset,
        sources,
        shapes,
        sought_px,
        seed,
        stage(job.progress, 0.01, 0.03, "Fitting where particles lie"),
    )

    checkpoints = _Checkpoints(job)
    generator, run = train(
        config,
        sources,
        budget,
        seed,
        lambda share, step: job.progress(0.03 + 0.9 * share, step),
        device=device,
        processes=processes,
        resume=checkpoints.latest(),
        save=checkpoints.save,
    )
    detection = {
        "detector": options.detection.detector,
        "diameter": f"{sought_px:.6g} px",
        "polarity": known[0].polarity or options.detection.polarity or "bright",
    }
    count = int(np.clip(run.steps // _STEPS_PER_CHECKED_TILE, *_CHECKED_TILES))
    generator = calibrated(
        generator,
        Detection(**detection),
        job.peers,
        min(count, 48),
        stage(job.progress, 0.93, 0.95, "Matching the counts"),
    )
    origin = Origin(
        options.batch,
        column,
        batch.units[column],
        scale_nm,
        detection,
        [image.shard for image in known],
    )
    stored = StoredGenerator(generator, origin)
    real = RealTiles.for_model(stored, options.batch, job.name, job, particles)
    outcome = compared(
        stored,
        real,
        count,
        seed,
        job,
        stage(job.progress, 0.95, 0.99, "Comparing with real tiles"),
    )

    sheets = checkpoints.sheets()
    training = TrainingRecord(
        images=len(known),
        particles=sum(len(source.particles) for source in sources),
        withheld_images=int(held.sum()),
        left_out_images=len(batch.images) - len(images),
        steps=run.steps,
        minutes=run.seconds / 60,
        device="GPU" if device.type == "cuda" else "CPU",
        processes=processes,
        diameter_px=config.diameter_px,
        sheets=list(sheets),
    )
    # Only the paper's model has a critic.
    losses = {"critic": np.full(len(run.losses), np.nan)}
    names = ("step", "seconds", "generator", "critic")
    losses |= dict(zip(names, np.transpose(run.losses), strict=False))
    outcome = outcome.extended(
        {"losses": {name: losses[name] for name in names}},
        {"minutes": budget.seconds / 60},
        training=training,
    )
    files = {
        **outcome.files,
        **stored.files(),
        **{f"pictures/{name}": png for name, png in sheets.items()},
    }
    return replace(outcome, files=files, kind=KIND_MODEL)


class _Checkpoints:
    """The latest state, and a sheet of samples from each, among the job's scratch objects."""

    def __init__(self, job: Job) -> None:
        self._objects, self._folder = job.objects, scratch_prefix(job.id)
        # After an upgrade to another kind of model, training starts again.
        self._folder += f"{GeneratorConfig.format_version}/"

    def latest(self) -> bytes | None:
        with suppress(NotFoundError):
            return b"".join(self._objects.read(f"{self._folder}{_CHECKPOINT}"))
        return None

    def save(self, checkpoint: bytes, generator: Generator, run: TrainingHistory) -> None:
        values = generator.config.values
        shown = [values[index] for index in np.linspace(0, len(values) - 1, 4).round().astype(int)]
        tiles = [
            generator.tile(value, TILE_PX, [number], quick=True)[0]
            for number, value in enumerate(shown)
        ]
        self._objects.put(
            f"{self._folder}sheets/step{run.steps:08d}.png",
            png_bytes(similarity.sheet([tiles]), "generated"),
        )
        self._objects.put(f"{self._folder}{_CHECKPOINT}", checkpoint)

    def sheets(self) -> dict[str, bytes]:
        sheet_rows = 5  # stages of training that the report shows
        keys = [entry.key for entry in self._objects.entries(f"{self._folder}sheets/")]
        chosen = np.unique(np.geomspace(1, len(keys), sheet_rows).round().astype(int)) - 1
        return {keys[n].rpartition("/")[2]: b"".join(self._objects.read(keys[n])) for n in chosen}


def _budget(options: TrainGeneratorOptions) -> Budget:
    minutes = options.minutes or (math.inf if options.steps else _DEFAULT_MINUTES)
    return Budget(
        60 * minutes, options.steps or (acgan.ITERATIONS if options.preset == "paper" else math.inf)
    )


def _processes(asked: int, device: torch.device) -> int:
    gpus = torch.cuda.device_count() if device.type == "cuda" else 0
    most = gpus or max(core_count(), 2)
    if asked > most:
        raise InputError(f"{option('processes')} may be at most {most} on this worker.")
    return asked or gpus or 1


def _usable(batch: Batch, column: str) -> list[BatchImage]:
    images = [image for image in batch.images if column in image.conditions]
    if any(isinstance(image.conditions[column], str) for image in images):
        raise InputError(f"The condition {quoted(column)} must be a number for every image.")
    if len({image.origin == "generated" for image in images}) > 1:
        raise InputError("The batch mixes generated images with others. Train on one kind.")
    return images


def _one_scale(images: list[BatchImage]) -> float | None:
    scale_ratio = 1.05  # pixel sizes further apart are different magnifications
    scales = [image.pixel_size_nm for image in images if image.pixel_size_nm]
    if scales and max(scales) > scale_ratio * min(scales):
        raise InputError(
            f"The pixel sizes run from {min(scales):.4g} to {max(scales):.4g} nm. Train on one magnification."
        )
    return float(np.median(scales)) if scales else None


def _one_size(sizes: list[float], *, diameter_ratio: int = 2) -> float:
    """With no pixel sizes, only the particles' diameters show that magnifications are mixed.

    Args:
        diameter_ratio: Diameters that differ by this factor mean different magnifications.
    """
    if max(sizes) >= diameter_ratio * min(sizes):
        raise InputError(
            f"The particles run from {min(sizes):.3g} to {max(sizes):.3g} pixels across. Train on "
            f"one magnification, and give one {option('diameter')}."
        )
    return float(np.median(sizes))
