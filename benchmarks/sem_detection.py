"""The detector's time beside scikit-image's blob_log, and how often random deposits are called uneven.

Its accuracy on withheld papers comes from `benchmarks.train_detector --withhold`. Needs the `bench` extra.
"""

import timeit

import cv2
import numpy as np
import torch
from skimage.feature import blob_log
from threadpoolctl import threadpool_limits

from benchmarks import sem_data
from benchmarks.harness import have_reference_data
from retentate.image_analytics.domain import classical, evenness
from retentate.image_analytics.domain.detector.inference import SHIPPED, detect, estimate_diameter
from retentate.image_analytics.domain.detector.network import Network
from retentate.imaging.points import random_deposit
from retentate.simulate.micrographs import micrograph

NETWORK = Network.from_bytes(SHIPPED.read_bytes())


def speed(images):
    print("| Image | ms a megapixel | blob_log | Ratio |\n|---|---|---|---|")
    for name, pixels in images.items():
        calls = (
            lambda p=pixels: detect(NETWORK, p, 8),
            lambda p=pixels: blob_log(p / 255, 2.26, 3.1, 3, 0.05),
        )
        own, peer = (
            min(timeit.repeat(call, number=1, repeat=5)) / pixels.size * 1e9 for call in calls
        )
        print(f"| {name} | {own:.0f} | {peer:.0f} | {own / peer:.2f} |")


def false_alarms():
    print("| Particles | Called uneven, of 1,000 |\n|---|---|")
    rng = np.random.default_rng(7)
    for count in (10, 50, 300, 2000):
        deposits = (random_deposit(count, 8, 1280, 960, rng) - 0.5 for _ in range(1000))
        cells = (
            evenness.Quadrats.of(p, evenness.minimum_spacing(p, 8), (960, 1280)) for p in deposits
        )
        print(
            f"| {count} | {np.mean([evenness.image_evenness(c, 0)['uneven_p'] <= 0.05 for c in cells]):.1%} |"
        )


def on_real_images():
    images, membrane = sem_data.emps(), sem_data.bare("membrane cross-section")
    print(
        "| The paper's detector | Mean F1 | Median count error | False beads a megapixel |\n|---|---|---|---|"
    )
    for find in (classical.hough_circles, classical.threshold_contours):
        scores = [
            sem_data.f1_and_count_error(i, find(i.pixels, i.diameter_px).centres) for i in images
        ]
        f1, error = np.transpose(scores)
        false = len(find(membrane, 8)) / membrane.size * 1e6
        print(f"| {find.__name__} | {f1.mean():.3f} | {np.median(error):.1%} | {false:,.0f} |")
    ratios = np.array(
        [(estimate_diameter(NETWORK, [i.pixels], dark=False) or 0) / i.diameter_px for i in images]
    )
    print(
        f"Diameter estimated within 15%: {(abs(ratios - 1) < 0.15).sum()} of {len(images)} (seen "
        "in training)."
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        real = (
            {"Real bare membrane": sem_data.bare("membrane cross-section")}
            if have_reference_data()
            else {}
        )
        speed({"Simulated, 5 mg/L": micrograph(5, 0).pixels, **real})
        false_alarms()
        if real:
            on_real_images()
