"""Trains the particle detector, and scores it on what was withheld.

With no options it writes the weights that ship. `--withhold FOLD` leaves out a third of the papers and
the real membrane, scores on them, and writes nothing.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks import sem_data
from retentate.image_analytics.domain.detector import scenes
from retentate.image_analytics.domain.detector.inference import SHIPPED, detect
from retentate.image_analytics.domain.detector.network import Network
from retentate.image_analytics.domain.detector.training import Source, train

MEMBRANE = "membrane cross-section"


def sources(images, backgrounds, rng, count):
    def real_scene():
        pixels = backgrounds[rng.integers(len(backgrounds))]
        scale = np.exp(rng.uniform(np.log(0.3), np.log(1.6)))
        return scenes.beads_on(scenes.real_background(pixels, scale, rng), rng)

    views = [scenes.labelled_view(i.pixels, i.labels, rng) for i in images for _ in range(30)]
    return [
        Source(views, 7),
        Source([scenes.particles_on_film(rng) for _ in range(count)], 9),
        Source([scenes.beads_on(scenes.simulated_membrane(rng), rng) for _ in range(count)], 11),
        Source([real_scene() for _ in range(count // 2)], 5),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--withhold", type=int, choices=range(3))
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    images, start = sem_data.emps(), time.process_time()
    names = [name for name in sem_data.BARE if name != MEMBRANE]
    names += [MEMBRANE] * 3 * (options.withhold is None)
    known = [image for image in images if image.fold != options.withhold]
    rng, count = np.random.default_rng(0), min(options.steps // 5, 6000)
    material = sources(known, list(map(sem_data.bare, names)), rng, count)
    print(f"Scenes took {time.process_time() - start:.0f} CPU-seconds.", flush=True)
    network = Network(batch_norm=True)
    train(network, material, options.steps, 4e-3, 0, lambda share, step: None)
    print(f"{time.process_time() - start:.0f} CPU-seconds in all.")
    if target := options.save or (SHIPPED if options.withhold is None else None):
        target.write_bytes(network.to_bytes())
    if withheld := [image for image in images if image.fold == options.withhold]:
        found = [detect(network, image.pixels, image.diameter_px).centres for image in withheld]
        f1, error = np.array(list(map(sem_data.f1_and_count_error, withheld, found))).T
        membrane = sem_data.bare(MEMBRANE)
        print(
            f"{len(withheld)} images: mean F1 {f1.mean():.3f}, median count error "
            f"{np.median(error):.1%}. False beads a megapixel: "
            f"{len(detect(network, membrane, 8)) / membrane.size * 1e6:.1f}"
        )


if __name__ == "__main__":
    main()
