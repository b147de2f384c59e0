"""Trains the outline model that ships. It downloads ImageNet weights, and needs the `bench` extra.

The papers of the `test` and `choice` parts, and the right half of the real membrane, are left out.
"""

import argparse
import re
import time
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch

from benchmarks import sem_data
from retentate.image_analytics.domain.outlines import pictures
from retentate.image_analytics.domain.outlines.network import SHIPPED, OutlineNetwork
from retentate.image_analytics.domain.outlines.pictures import Picture
from retentate.image_analytics.domain.outlines.training import any_scale, train

_POOL, _RENEWED = 300, 0.1
# Steps, learning rate, and the shares of real images, of films among the rest, of added sponges and of
# added rough skins.
_STAGES = (
    (10_000, 1.5e-3, 0.58, 0.42, 0, 0),
    (2000, 3e-4, 0.48, 0.25, 0.5, 0),
    (14_000, 1e-3, 0.52, 0.32, 0.33, 0.2),
)
_NAMES = {
    r"^conv1": "stem.0",
    r"^bn1": "stem.1",
    r"^layer(\d)": lambda found: f"stages.{int(found[1]) - 1}",
    "conv1": "first.0",
    "bn1": "first.1",
    "conv2": "second.0",
    "bn2": "second.1",
}


def pretrained(file):
    if file is None:
        from huggingface_hub import hf_hub_download

        file = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    network, weights = OutlineNetwork(), {}
    for name, value in safetensors.torch.load_file(file).items():
        for pattern, ours in _NAMES.items():
            name = re.sub(pattern, ours, name)
        weights[name] = value.sum(1, keepdim=True) if name == "stem.0.weight" else value
    missing = network.load_state_dict(weights, strict=False).missing_keys
    assert not [name for name in missing if name.startswith("st")]
    return network


def source(real_share, film_share, sponge_share, relief_share):
    images = [image for image in sem_data.outlined() if image.part == "training"]
    real = [Picture.of(image.pixels, image.labels) for image in images]
    chances = np.array([len(picture.diameters_px) for picture in real]) ** 0.3
    membrane = sem_data.bare("membrane cross-section")[:, :640]
    others = [sem_data.bare(name) for name in list(sem_data.BARE)[1:]]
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
                else pictures.on_membrane([membrane] * 4 + others, sponge_share, relief_share, rng)
            )
            del pool[:-_POOL]
        scale = rng.choice(
            [1, rng.uniform(0.5, 1), rng.uniform(0.2, 0.5), 2], p=[0.55, 0.25, 0.15, 0.05]
        )
        return pool[rng.integers(len(pool))], scale, False

    return draw


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", type=Path, help="the weights after an earlier stage")
    parser.add_argument("--done", type=int, default=0, help="how many stages those have had")
    parser.add_argument(
        "--backbone", type=Path, help="the ImageNet weights, if you have them already"
    )
    parser.add_argument("--save", type=Path, default=SHIPPED)
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    network = OutlineNetwork() if options.resume else pretrained(options.backbone)
    start = time.process_time()
    if options.resume:
        network.load_state_dict(safetensors.torch.load_file(options.resume))
    for seed, (steps, rate, *shares) in list(enumerate(_STAGES))[options.done :]:
        losses = []
        for loss, average in train(network, source(*shares), steps, rate, seed):
            losses.append(loss)
            if len(losses) % 250 == 0:
                options.save.write_bytes(average.to_bytes())
                minutes = (time.process_time() - start) / 60
                print(
                    f"{len(losses)} steps, {minutes:.1f} minutes: {np.mean(losses[-250:]):.3f}",
                    flush=True,
                )
        network.load_state_dict(average.state_dict())


if __name__ == "__main__":
    main()
