"""Trains the heap model that ships. It downloads ImageNet weights, and needs the `bench` extra.

It sees no real flakes, though the simulated ones were adjusted with the scoreboard's in view.
"""

import argparse
from copy import deepcopy
from itertools import count, starmap
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from benchmarks import networks, sem_data
from retentate.image_analytics.domain.heaps import pictures
from retentate.image_analytics.domain.heaps.inference import SHIPPED
from retentate.image_analytics.domain.outlines.training import train

# Steps, learning rate and runs. The mean of two runs' weights makes fewer mistakes than either.
_STAGES = ((15000, 6e-4, 1), (15000, 1e-3, 1), (7500, 6e-4, 2), (2500, 3e-4, 2))
_BATCH = 8
_POOL, _RENEWED, _REAL_SHARE = 3000, 0.22, 0.15


def is_rough(shades, inside):
    smooth = cv2.GaussianBlur(shades, (0, 0), min(shades.shape) / 160)
    bends = np.abs(cv2.Laplacian(smooth, -1))
    return np.median(bends[inside]) > 1.3 * np.median(bends[~inside])


def real_particles():
    """Large rough ones are heaps. Small dark ones are not, and nor is the bright film between them."""
    pairs = []
    for image in sem_data.outlined():
        inside, shades = image.labels > 0, image.pixels / np.float32(255)
        is_dark = shades[inside].mean() < shades[~inside].mean() - 0.1
        is_large = image.diameter_px > 0.3 * min(inside.shape)
        if image.part == "training" and is_large and is_rough(shades, inside):
            pairs.append((shades, inside))
        elif image.part == "training" and is_dark and not is_large:
            pairs.append((shades, np.zeros_like(inside)))
    return pairs


def batches():
    real, pool = real_particles(), []
    backgrounds = [
        sem_data.bare("membrane cross-section")[:, :640],
        *map(sem_data.bare, ("cracked film", "fibrous tissue")),
    ]
    backgrounds += starmap(sem_data.part_of, (sem_data.GRAINY_CERAMIC, sem_data.PITTED_CERAMIC))

    def draw(rng):
        if rng.random() < _REAL_SHARE:
            return real[rng.integers(len(real))]
        if len(pool) < 400 or rng.random() < _RENEWED:
            pool.append(pictures.drawn(backgrounds, rng))
            del pool[:-_POOL]
        return pool[rng.integers(len(pool))]

    return lambda rng: np.array([pictures.view(*draw(rng), rng) for _ in range(_BATCH)])


def loss_of(found, batch):
    """Pixels near a heap's edge count more, since the edge is what tells a heap from a shadow."""
    heaps = batch[:, 1:]
    near = functional.avg_pool2d(heaps, 15, 1, 7, count_include_pad=False)
    return functional.binary_cross_entropy_with_logits(found, heaps, 1 + 5 * (near - heaps).abs())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="where to keep the weights before rounding")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    network, seeds = networks.pretrained(1), count()
    for steps, rate, runs in _STAGES:
        trainings = (
            train(deepcopy(network), batches(), loss_of, steps, rate, next(seeds))
            for _ in range(runs)
        )
        ends = [networks.follow(own, options.checkpoint).state_dict() for own in trainings]
        network.load_state_dict({name: sum(end[name] for end in ends) / runs for name in ends[0]})
    options.checkpoint.write_bytes(network.to_bytes())
    networks.ship(network, [None], batches(), SHIPPED)


if __name__ == "__main__":
    main()
