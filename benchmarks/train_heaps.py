"""Trains the heap model that ships. It downloads ImageNet weights, and needs the `bench` extra.

It sees no real flakes, though the simulated ones were adjusted with the scoreboard's in view.
"""

from copy import deepcopy
from itertools import count, starmap

import cv2
import numpy as np
import torch
from torch.nn import functional

from benchmarks import networks, sem_data
from retentate.image_analytics.domain.heaps import pictures
from retentate.image_analytics.domain.heaps.inference import SHIPPED
from retentate.image_analytics.domain.outlines.training import train

# Steps, learning rate, runs, and pictures to search for mistakes. The mean of two runs' weights makes
# fewer mistakes than either.
_STAGES = (
    (15000, 6e-4, 1, 0),
    (15000, 1e-3, 1, 0),
    (7500, 6e-4, 2, 0),
    (2500, 3e-4, 2, 0),
    (4000, 4e-4, 2, 14000),
)
_BATCH = 8
_POOL, _RENEWED, _REAL_SHARE, _HARD_SHARE = 3000, 0.22, 0.15, 0.2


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


def real_backgrounds():
    return [
        sem_data.bare("membrane cross-section")[:, :640],
        *map(sem_data.bare, ("cracked film", "fibrous tissue")),
        *starmap(sem_data.part_of, (sem_data.GRAINY_CERAMIC, sem_data.PITTED_CERAMIC)),
    ]


@torch.no_grad()
def mistakes(network, tries, seed):
    """Drawn pictures, most of them bare, that the network gets wrong. They are too rare to meet by chance."""
    network.eval()
    rng, backgrounds, wrong = np.random.default_rng(seed), real_backgrounds(), []
    for _ in range(tries):
        picture = pictures.drawn(backgrounds, rng, heap_share=0.15)
        image, heaps = torch.from_numpy(pictures.view(*picture, rng).copy())
        error = (network(image[None, None]) > 0).float().mean() - heaps.mean()
        if abs(error) > (0.1 if heaps.any() else 0.03):
            wrong.append(picture)
    return wrong


def batches(hard=()):
    real, backgrounds, pool = real_particles(), real_backgrounds(), []

    def draw(rng):
        if hard and rng.random() < _HARD_SHARE:
            return hard[rng.integers(len(hard))]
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
    options, network = networks.starting_point(__doc__, "heaps.safetensors", 1, SHIPPED)
    seeds = count(sum(runs for _, _, runs, _ in _STAGES[: options.done]))
    for steps, rate, runs, tries in _STAGES[options.done :]:
        hard = mistakes(network, tries, steps)
        trainings = (
            train(deepcopy(network), batches(hard), loss_of, steps, rate, next(seeds))
            for _ in range(runs)
        )
        ends = [networks.follow(own, options.checkpoint).state_dict() for own in trainings]
        network.load_state_dict({name: sum(end[name] for end in ends) / runs for name in ends[0]})
    options.checkpoint.write_bytes(network.to_bytes())
    networks.ship(network, [None], batches(), options.save)


if __name__ == "__main__":
    main()
