"""The coverage that `sem analyze` gives for heaps, in real and drawn images and in strong noise."""

from itertools import starmap

import cv2
import numpy as np

from benchmarks import sem_data
from benchmarks.sem_outlines import drawn_bare
from retentate.image_analytics.detectors import Hints, outlined_particles
from retentate.image_analytics.domain.heaps.pictures import MEMBRANES
from retentate.simulate import grains, textures
from retentate.simulate.debris import draw_debris
from retentate.simulate.flakes import draw_flakes

FLAKES = {85: 0.64, 86: 0.62, 88: 0.26}  # each real image's number, and its model-labelled coverage
SHAPE = (480, 640)


def coverage(pixels, *, is_sem=False):
    found = outlined_particles(pixels, Hints(is_sem=is_sem))
    return (found.cake | (found.labels > 0)).mean()


def noisy(shades, noise, rng):
    return (shades + rng.normal(0, noise, shades.shape)).clip(0, 255).astype(np.uint8)


def real_flakes(noise):
    for number, truth in FLAKES.items():
        file = f"membranes/flakes/PS_Isopropyl_Alcohol_Suspension_00{number}.png"
        yield noisy(sem_data.part_of(file, np.s_[:]), noise, np.random.default_rng(0)), truth


def real_particles():
    for image in sem_data.outlined():
        if image.part == "test":
            yield image.pixels, (image.labels > 0).mean()


def drawn(draw, grounds, noise):
    for seed in range(90):
        rng = np.random.default_rng(seed)
        ground = grounds[seed % len(grounds)](SHAPE, rng.uniform(6, 24), rng).astype(np.float32)
        image, mask = draw(ground, rng)
        if mask.mean() < 0.9:  # some support must show
            yield (
                noisy(255 * textures.blurred(image.astype(np.float32), 0.6), noise, rng),
                mask.mean(),
            )


def cake(ground, rng):
    return grains.draw_cake(ground, rng.uniform(0.1, 0.9), rng)


def close_views(*names):
    """Crops of real bare images, from a quarter of their width up, turned and at other gammas."""
    rng = np.random.default_rng(2)
    for name in names:
        for pixels in starmap(sem_data.part_of, sem_data.UNSEEN_BARE[name]):
            for _ in range(40):
                rows, columns = (rng.uniform(0.25, 1) * np.array(pixels.shape)).astype(int)
                top, left = rng.integers(np.subtract(pixels.shape, (rows, columns)) + 1)
                view = np.rot90(pixels[top : top + rows, left : left + columns], rng.integers(4))
                yield noisy(255 * (view / 255) ** rng.lognormal(0, 0.25), 0, rng).copy(), 0


def bare_drawings():
    for seed in range(5000, 5280):
        yield drawn_bare(MEMBRANES[seed % len(MEMBRANES)], seed), 0


if __name__ == "__main__":
    cv2.setNumThreads(1)
    film, porous = [textures.smooth], [textures.track_etched, textures.sponge, textures.fibres]
    print(
        "| Deposit | Images | Within 10 points | Median error | Worst error |\n|---|---|---|---|---|"
    )
    for name, cases in {
        "Real flakes": real_flakes(0),
        "Real flakes, with noise of 30 grey levels": real_flakes(30),
        "Real particles, of the EMPS test": real_particles(),
        "Drawn flakes on a film": drawn(draw_flakes, film, 4),
        "Drawn flakes on a film, with noise of 20 grey levels": drawn(draw_flakes, film, 20),
        "Drawn flakes on porous membranes": drawn(draw_flakes, porous, 4),
        "Drawn lumps with shadows, on a film": drawn(draw_debris, film, 4),
        "Drawn lumps with shadows, on porous membranes": drawn(draw_debris, porous, 4),
        "Drawn cakes on both": drawn(cake, film + porous, 4),
        "None: drawn membranes": bare_drawings(),
        "None: close views of real films and mats": close_views("Track-etched", "Fibre mats"),
        "None: close views of real sections": close_views("Sponges, in cross-section"),
    }.items():
        is_sem = name.startswith("None")  # or pores would be counted, with a caution
        errors = np.abs([100 * (coverage(own, is_sem=is_sem) - truth) for own, truth in cases])
        close, usual = np.sum(errors <= 10), np.median(errors)
        print(f"| {name} | {len(errors)} | {close} | {usual:.1f} | {errors.max():.1f} |")
