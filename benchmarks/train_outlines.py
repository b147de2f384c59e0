"""Trains the outline model that ships. It downloads ImageNet weights, and needs the `bench` extra.

The papers of the `test` and `choice` parts, and the right half of the real membrane, are left out.
"""

import copy
from functools import partial

import numpy as np

from benchmarks import networks, sem_data
from retentate.image_analytics.domain.outlines import pictures
from retentate.image_analytics.domain.outlines.inference import SHIPPED
from retentate.image_analytics.domain.outlines.pictures import Picture
from retentate.image_analytics.domain.outlines.training import any_scale, crops, outline_loss, train

_POOL, _RENEWED = 300, 0.1
# Steps, learning rate, and the shares of real images, of films among the rest, and then the
# `pictures.Shares` of added membranes.
_STAGES = (
    (10_000, 1.5e-3, 0.58, 0.42, 0, 0),
    (2000, 3e-4, 0.48, 0.25, 0.5, 0),
    (14_000, 1e-3, 0.52, 0.32, 0.33, 0.2),
    (6000, 5e-4, 0.48, 0.24, 0.4, 0.15, 0.42),
    (7000, 5e-4, 0.45, 0.38, 0.4, 0.15, 0.4, 0.22),
    (10_000, 5e-4, 0.47, 0.34, 0.33, 0.15, 0.42, 0.16),
)
_GAINS = (None, 7, None, 3, None)  # for each channel, as `networks.ship` explains


def source(real_share, film_share, *shares):
    images = [image for image in sem_data.outlined() if image.part == "training"]
    real = [Picture.of(image.pixels, image.labels) for image in images]
    chances = np.array([len(picture.diameters_px) for picture in real]) ** 0.3
    membrane = sem_data.bare("membrane cross-section")[:, :640]
    others = [sem_data.bare(name) for name in list(sem_data.BARE)[1:]]
    backgrounds = [membrane, sem_data.part_of(*sem_data.GRAINY_CERAMIC)] * 3 + others
    backgrounds.append(sem_data.part_of(*sem_data.PITTED_CERAMIC))
    pool = []

    def draw(rng):
        if rng.random() < real_share:
            picture = real[rng.choice(len(real), p=chances / chances.sum())]
            return picture, any_scale(picture, rng), True
        if len(pool) < 20 or rng.random() < _RENEWED:
            on_film = rng.random() < film_share
            pool.append(
                pictures.on_film(rng)
                if on_film
                else pictures.on_membrane(backgrounds, pictures.Shares(*shares), rng)
            )
            del pool[:-_POOL]
        scale = rng.choice(
            [1, rng.uniform(0.5, 1), rng.uniform(0.2, 0.5), 2], p=[0.55, 0.25, 0.15, 0.05]
        )
        return pool[rng.integers(len(pool))], scale, False

    return draw


def main():
    options, network = networks.starting_point(
        __doc__, "outlines.safetensors", len(_GAINS), SHIPPED
    )
    for seed, (steps, rate, *shares) in list(enumerate(_STAGES))[options.done :]:
        batches = partial(crops, source(*shares))
        before = copy.deepcopy(network.state_dict())
        steps = train(network, batches, outline_loss, steps, rate, seed)
        after = networks.follow(steps, options.checkpoint).state_dict()
        # The mean of the last two stages did best on the `choice` papers.
        if seed == len(_STAGES) - 1:
            after = {name: (value + before[name]) / 2 for name, value in after.items()}
        network.load_state_dict(after)
        options.checkpoint.write_bytes(network.to_bytes())
    networks.ship(network, _GAINS, partial(crops, source(*_STAGES[-1][2:])), options.save)


if __name__ == "__main__":
    main()
