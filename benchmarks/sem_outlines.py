"""The outline model, with no options, on papers that it never saw, and its time beside `blob_log`.

Give `choice` to score the papers on which its thresholds were chosen, in place of the test.
"""

import sys
import timeit

import cv2
import numpy as np
import torch
from skimage.feature import blob_log
from threadpoolctl import threadpool_limits

from benchmarks import sem_data
from retentate.image_analytics.detectors import Hints, outlined_particles
from retentate.image_analytics.domain.shapes import Shapes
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
    membrane = sem_data.bare("membrane cross-section")[:, 640:]
    false = len(outlined_particles(membrane, Hints()).particles)
    print(f"On the half of the real membrane that training never saw: {false} particles.")
    pixels = micrograph(5, 0).pixels
    calls = (
        lambda: outlined_particles(pixels, Hints()),
        lambda: blob_log(pixels / 255, 2.26, 3.1, 3, 0.05),
    )
    own, peer = (min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
    print(f"1280 by 960: {own:.2f} s, or {own / peer:.1f} times blob_log's.")


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main(sys.argv[1] if sys.argv[1:] else "test")
