"""The EvaluateGenerator job, whose comparison also ends every training."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from retentate.core.arrays import Pixels
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.core.table import columns_of
from retentate.declared.options import EvaluateGeneratorOptions
from retentate.declared.results import GeneratorResult, Memorisation, TileComparison
from retentate.image_gan.domain import similarity
from retentate.image_gan.jobs.counting import detect_particles
from retentate.image_gan.jobs.real_tiles import RealTiles
from retentate.image_gan.jobs.stored import StoredGenerator
from retentate.imaging import paper
from retentate.imaging.comparison import with_particles
from retentate.imaging.png import png_bytes
from retentate.imaging.tiles import GRID
from retentate.runtime.job import Job, Outcome
from retentate.v1.image_analytics_pb2 import FoundParticles


def evaluate_generator(options: EvaluateGeneratorOptions, job: Job) -> Outcome:
    stored = StoredGenerator.open(options.models, job)
    real = RealTiles.for_model(stored, options.real_batch or stored.origin.batch, job.name, job)
    if not real.by_condition:
        raise InputError(
            f"There is no real image that the generator was not trained on. Give some with {option('real')}."
        )
    return compared(stored, real, options.count, job.seed, job, job.progress)


def compared(
    stored: StoredGenerator, real: RealTiles, count: int, seed: int, job: Job, progress: Progress
) -> Outcome:
    matched_count = 8  # about this many tiles of each kind are checked for copies
    config, rng = stored.generator.config, np.random.default_rng(seed)
    rows, spectra, sheet = [], [], []
    samples: dict[str, list[Pixels]] = {"real": [], "generated": []}
    for number, value in enumerate(real.by_condition):

        def drawn(value: float = value, number: int = number) -> Iterator[Pixels]:
            for index in range(count):
                progress(
                    0.8 * (number + index / count) / len(real.by_condition),
                    "Comparing with real tiles",
                )
                yield stored.generator.tile(
                    value, real.side_px, [seed, 3, number, index], quick=True
                )[0]

        row: dict[str, Any] = {
            "condition": value,
            "trained": bool(np.isclose(value, config.values).any()),
        }
        row["real_images"] = len(real.by_condition[value])
        kept: dict[str, list[Pixels]] = {kind: [] for kind in samples}
        for kind, tiles in (("real", real.at(value, count, rng)), ("generated", drawn())):
            row |= _statistics(
                kind,
                detect_particles(
                    map(real.countable, _keeping(tiles, kept[kind])), real.detection, job.peers
                ),
            )
            samples[kind] += kept[kind][: matched_count // len(real.by_condition) + 1]
        (frequencies, wanted), (_, own) = map(similarity.power_spectrum, kept.values())
        row["spectrum_error_db"] = np.abs(10 * np.log10((own + 1e-9) / (wanted + 1e-9))).mean()
        spectra += [
            {"condition": value, "cycles_per_px": f, "real": r, "generated": g}
            for f, r, g in zip(frequencies, wanted, own, strict=True)
        ]
        rows.append(TileComparison(**row))
        sheet.append([kept[kind][index] for kind in kept for index in (0, -1)])

    progress(0.8, "Looking for copied tiles")
    result = GeneratorResult(
        condition=stored.origin.condition,
        unit=stored.origin.unit,
        preset=config.preset,
        range=[config.values[0], config.values[-1]],
        tile_px=real.side_px,
        comparison=rows,
        memorisation=_memorisation(stored, samples, job, progress) if rows else None,
    )
    outcome = Outcome(result, _headline(rows))
    if not rows:
        return outcome
    picture = png_bytes(similarity.sheet(sheet[:: len(sheet) // 7 + 1]), "generated")
    tables = {"comparison": columns_of(rows), "spectra": columns_of(spectra)}
    return replace(outcome, tables=tables, files={"pictures/sheet.png": picture})


def _keeping(tiles: Iterable[Pixels], kept: list[Pixels]) -> Iterator[Pixels]:
    kept_count = 40  # of each kind, which is enough for a spectrum
    for tile in tiles:
        kept += [tile] * (len(kept) < kept_count)
        yield tile


def _statistics(kind: str, found: list[FoundParticles]) -> dict[str, float | None]:
    counts, clusters, gini = np.transpose([(len(f.x_px), f.clusters, f.gini) for f in found])
    return {
        f"{kind}_tiles": len(counts),
        f"{kind}_mean": counts.mean(),
        f"{kind}_sd": counts.std(ddof=1) if len(counts) > 1 else None,
        f"{kind}_gini": gini[counts > 0].mean() if counts.any() else None,
        f"{kind}_clusters": clusters.mean(),
    }


def _memorisation(
    stored: StoredGenerator,
    samples: dict[str, list[Pixels]],
    job: Job,
    progress: Progress,
    *,
    searched_pixels: int = 30_000_000,
) -> Memorisation:
    """Mirrored real tiles show how near a tile comes to the training images by chance.

    Args:
        searched_pixels: How many pixels of the training images are searched, which bounds the time.
    """
    shards, searched = stored.origin.trained_shards, list[int]()

    def images() -> Iterator[Pixels]:
        for index in np.random.default_rng(0).permutation(len(shards)):
            if sum(searched) < searched_pixels:
                progress(0.9, "Looking for copied tiles")
                pixels = job.pixels(shards[index])
                searched.append(pixels.size)
                squeezed = stored.generator.config.preset == "paper"
                yield (
                    paper.squared(paper.equalised(pixels), GRID * paper.TILE_PX)
                    if squeezed
                    else pixels
                )

    unseen = samples["real"]
    matches = similarity.nearest_matches(
        unseen + similarity.mirrored(unseen) + samples["generated"], images()
    )
    real, chance, own = np.split(matches, [len(unseen), 2 * len(unseen)])
    copied = int((own > similarity.copy_limit(chance)).sum())
    return Memorisation(
        len(own), len(searched), own.max(), real.max(), copied, mirrored_nearest=chance.max()
    )


def _headline(rows: list[TileComparison]) -> str:
    if not rows:
        return "The generator is trained, but unchecked. There were too few images to keep some for a check."
    if not (fouled := with_particles(rows)):
        return "The real tiles that were kept for the check show no particles to compare."
    worst = max(abs(row.generated_mean / row.real_mean - 1) for row in fouled)
    return (
        f"Mean counts in generated tiles differ by up to {np.ceil(100 * worst):.0f}% from those in real "
        "tiles that were not used in training."
    )
