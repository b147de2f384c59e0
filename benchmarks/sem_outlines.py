"""The outline model, with no options, on papers that it never saw.

Give `choice` to score the papers on which its thresholds were chosen, in place of the test.
Give `bare` for what it finds on bare membranes.
Give `speed` for its time beside `blob_log`, in a batch, and at ten times the pixels.
"""

import os
import sys
import tempfile
import time
import timeit
from itertools import starmap
from pathlib import Path

import cv2
import numpy as np
from skimage.feature import blob_log
from threadpoolctl import threadpool_limits

from benchmarks import sem_data
from benchmarks.harness import RETENTATE, measure
from retentate.image_analytics.detectors import Hints, outlined_particles
from retentate.image_analytics.domain.outlines.inference import SHIPPED
from retentate.image_analytics.domain.outlines.model import answer
from retentate.image_analytics.domain.shapes import Shapes
from retentate.imaging.png import png_bytes
from retentate.simulate import textures
from retentate.simulate.ceramics import CERAMICS
from retentate.simulate.micrographs import micrograph


def scores(image):
    found = outlined_particles(image.pixels, Hints())
    truth = Shapes.of_labels(np.unique(np.pad(image.labels, 1), return_inverse=True)[1][1:-1, 1:-1])
    sizes = found.shapes.diameters_px
    d50_error = abs(np.median(sizes) / np.median(truth.diameters_px) - 1) if len(sizes) else 1
    is_round = np.median(truth.feret_min_px / truth.feret_max_px) >= 0.75
    many = len(truth.area_px2) >= 10
    return *sem_data.f1_and_count_error(image, found.shapes.centres), d50_error, is_round, many


def main(part):
    table = np.array([scores(image) for image in sem_data.outlined() if image.part == part])
    print(
        "| Particles | Images | Mean F1 | Median count error | Median D50 error |\n|---|---|---|---|---|"
    )
    for name, rows in {
        "Round, ten or more": table[table[:, 3] * table[:, 4] > 0],
        "Any shape, ten or more": table[table[:, 4] > 0],
        "All": table,
    }.items():
        count, d50 = np.median(rows[:, 1:3], axis=0)
        print(f"| {name} | {len(rows)} | {rows[:, 0].mean():.3f} | {count:.1%} | {d50:.1%} |")


def drawn_bare(texture, seed):
    rng = np.random.default_rng(seed)
    image = textures.blurred(texture((360, 480), rng.uniform(8, 40), rng).astype(np.float32), 0.6)
    return np.rint(255 * (image + rng.normal(0, 0.02, image.shape)).clip(0, 1)).astype(np.uint8)


def bare():
    sets = {
        name: list(starmap(sem_data.part_of, parts)) for name, parts in sem_data.UNSEEN_BARE.items()
    }
    polymers = (*textures.TEXTURES, textures.foam, textures.nodules, textures.slits)
    for name, kinds in (("Drawn polymers", polymers), ("Drawn ceramics and bubbles", CERAMICS)):
        sets[name] = [drawn_bare(kinds[n % len(kinds)], n) for n in range(60)]
    print(
        "| Bare | Images | Median count | Largest count | Largest coverage |\n|---|---|---|---|---|"
    )
    for name, images in sets.items():
        found = [outlined_particles(pixels, Hints(is_sem=True)) for pixels in images]
        counts = [len(own.particles) for own in found]
        coverage = max((own.cake | (own.labels > 0)).mean() for own in found)
        print(f"| {name} | {len(found)} | {np.median(counts):g} | {max(counts)} | {coverage:.1%} |")


def least_s(call):
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3))


def speed():
    pixels = micrograph(5, 0).pixels
    own = least_s(lambda: outlined_particles(pixels, Hints()))
    peer = least_s(lambda: blob_log(pixels / 255, 2.26, 3.1, 3, 0.05))
    print(f"1280 by 960: {own:.2f} s, or {own / peer:.2f} times blob_log's.")

    inputs = [np.ones((960 >> halved, 1280 >> halved), np.float32) for halved in range(6)]
    alone = least_s(lambda: [answer(SHIPPED, image) for image in inputs])
    spent = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, count, tiles in (("few", 2, 1), ("many", 22, 1), ("large", 2, (2, 5))):
            (folder := Path(scratch, name)).mkdir()
            for seed in range(count):
                (folder / f"{seed}.png").write_bytes(
                    png_bytes(np.tile(micrograph(5, seed).pixels, tiles))
                )
            before = sum(os.times()[2:4])
            _, peak_mb = measure(
                [RETENTATE, "sem", "analyze", folder], Path(tempfile.mkdtemp(dir=scratch))
            )
            spent[name] = sum(os.times()[2:4]) - before, peak_mb
    each = (spent["many"][0] - spent["few"][0]) / 20
    print(f"A batch: {each:.2f} s of CPU an image, or {each / alone:.1f} times the network alone.")
    larger = each + (spent["large"][0] - spent["few"][0]) / 2
    print(
        f"Ten times the pixels: {larger / each:.1f} times the CPU, and "
        f"{spent['large'][1]:.0f} MB for {spent['few'][1]:.0f}."
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        part = sys.argv[1] if sys.argv[1:] else "test"
        {"speed": speed, "bare": bare}.get(part, lambda: main(part))()
