"""Does a detector count better on other images if it is adapted with generated tiles as well?

STORED is `OUT/stored` of a run of `benchmarks.gan` in the same case. Both detectors are adapted as
`sem adapt` does it, for as many steps. For one, half of the crops of the membrane are generated tiles.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from scipy.spatial import KDTree

from benchmarks import gan
from retentate.core.progress import ignore_progress
from retentate.image_analytics.domain.detector import adaptation
from retentate.image_analytics.domain.detector.inference import SHIPPED, detect
from retentate.image_analytics.domain.detector.network import Network
from retentate.image_analytics.domain.detector.scenes import Scene
from retentate.image_analytics.domain.detector.training import Source, train
from retentate.simulate.beads import BeadStyle, draw_beads

TILES, CLEAN_IMAGES, OTHER_IMAGES = 100, 4, 3


def generated_scenes(generator):
    scenes = []
    for number in range(TILES):
        value = gan.CONCENTRATIONS[number % len(gan.CONCENTRATIONS)]
        pixels, particles = generator.tile(value, gan.SIDE_PX, [7, number], quick=True)
        radii = particles[:, 2] / 2
        _, labels = draw_beads(
            pixels, particles[:, :2], radii, BeadStyle(), np.random.default_rng(0)
        )
        scenes.append(Scene.of(pixels, labels, radii))
    return scenes


def adapted(clean, scenes, steps, seed):
    def train_with_scenes(network, sources, *settings):
        own, others = sources
        halves = [Source(part, own.crops // 2) for part in (own.scenes, scenes)]
        train(network, [*halves, others], *settings)

    network = Network.from_bytes(SHIPPED.read_bytes())
    with mock.patch.object(adaptation, "train", train_with_scenes if scenes else train):
        adaptation.adapt(network, clean, steps, seed, ignore_progress)
    return network


def errors_percent(network, images):
    """Beads missed, false beads, and the error of each image's count, over the true number.

    A rim of one diameter is left out, since beads whose centres are beyond the edge show there.
    """
    totals = np.zeros(4)
    for image in images:
        found, far = (
            detect(network, image.pixels, 8).centres,
            np.subtract(image.pixels.shape[::-1], 8),
        )
        distances, nearest = KDTree(image.centres).query(found)
        hits = np.flatnonzero(distances < 4)
        beads, first = np.unique(nearest[hits], return_index=True)
        missed, false, true = (
            np.all((points >= 8) & (points < far), axis=1).sum()
            for points in (
                np.delete(image.centres, beads, 0),
                np.delete(found, hits[first], 0),
                image.centres,
            )
        )
        totals += missed, false, abs(false - missed), true
    return 100 * totals[:3] / totals[3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["default", "real"])
    parser.add_argument("stored", type=Path)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    scenes = generated_scenes(gan.opened(options.stored))
    clean = [gan.image(options.case, 0, n).pixels.astype(np.float32) for n in range(CLEAN_IMAGES)]
    others = [
        gan.image(options.case, value, 10**6 + seed)
        for value in gan.CONCENTRATIONS
        for seed in range(OTHER_IMAGES)
    ]

    def show(name, network):
        cells = (f"{error:.2f}%" for error in errors_percent(network, others))
        print("|", " | ".join([name, *cells]), "|", flush=True)

    print(f"{sum(len(image.centres) for image in others):,} beads in {len(others)} images")
    print("| Detector | Missed | False | Error in counts |\n|---|---|---|---|")
    show("As shipped", gan.NETWORK)
    for seed in range(options.seeds):
        show(f"Adapted, seed {seed}", adapted(clean, [], options.steps, seed))
        show(f"With generated tiles, seed {seed}", adapted(clean, scenes, options.steps, seed))


if __name__ == "__main__":
    main()
