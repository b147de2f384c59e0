"""Trains the network on crops of scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retentate.core.arrays import Pixels
from retentate.core.progress import Progress
from retentate.image_analytics.domain.detector.inference import CELL_PX, DIAMETER_PX, standardised
from retentate.image_analytics.domain.detector.network import Network
from retentate.image_analytics.domain.detector.scenes import Scene
from retentate.imaging.precision import fast_precision

_CROP_PX = 64  # eight diameters, which is more than the network sees across


@dataclass(frozen=True)
class Source:
    """Scenes, and how many crops of them go into each batch."""

    scenes: Sequence[Scene]
    crops: int


def train(
    network: Network,
    sources: Sequence[Source],
    steps: int,
    learning_rate: float,
    seed: int,
    progress: Progress,
    *,
    loose_weight: float = 0.1,
) -> None:
    """Trains in place by AdamW (Loshchilov and Hutter, 2019), with a one-cycle learning rate.

    Args:
        loose_weight: The weight of a size that was only roughly drawn.
    """
    rng = np.random.default_rng(seed)
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=0.03, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, steps, pct_start=0.1)
    for step in range(steps):
        drawn = [
            source.scenes[index]
            for source in sources
            for index in rng.integers(len(source.scenes), size=source.crops)
        ]
        images, labels, radii = map(np.stack, zip(*(_crop(s, rng) for s in drawn), strict=True))
        wanted, heat_weight, geometry_weight = map(torch.from_numpy, _targets(labels, radii))
        geometry_weight[[not scene.exact for scene in drawn]] *= loose_weight
        with fast_precision("cpu"):
            maps = network(torch.from_numpy(images)[:, None])
        optimizer.zero_grad()
        torch.autograd.backward(_loss(maps.float(), wanted, heat_weight, geometry_weight))
        optimizer.step()
        schedule.step()
        progress(step / steps, "Training the detector")
    network.eval()


def _crop(scene: Scene, rng: np.random.Generator) -> tuple[Pixels, Pixels, Pixels]:
    """Returns an image, its labels and each pixel's radius, padded as inference pads them."""
    draws = rng.random(9)
    # Some crops are cut short, since small images are mostly edge.
    height, width = (_CROP_PX - int(24 * share) * (draws[8] < 0.3) for share in draws[:2])
    top = int(draws[2] * (max(scene.image.shape[0] - height, 0) + 1))
    left = int(draws[3] * (max(scene.image.shape[1] - width, 0) + 1))
    window = np.s_[top : top + height, left : left + width]
    flips = np.s_[:: 1 if draws[4] < 0.5 else -1, :: 1 if draws[5] < 0.5 else -1]
    seen, marked = scene.image[window][flips], scene.labels[window][flips]
    if draws[6] < 0.5:
        seen, marked = seen.T, marked.T
    image, labels = np.zeros((_CROP_PX, _CROP_PX), np.float32), np.zeros((_CROP_PX, _CROP_PX), int)
    filled = np.s_[: seen.shape[0], : seen.shape[1]]
    image[filled], labels[filled] = seen, marked
    if draws[7] < 0.4:
        image[filled] = standardised(image[filled])
    image[filled] = image[filled] * rng.lognormal(0, 0.2) + rng.normal(0, 0.15)
    return image, labels, scene.radii[labels]


def _targets(
    labels: Pixels, radii: Pixels, *, least_visible: float = 0.2
) -> tuple[Pixels, Pixels, Pixels]:
    """Returns the wanted maps, each cell's weight for the heat, and its weight for the geometry.

    Args:
        least_visible: A particle with a smaller share visible weighs less in the loss.
    """
    crop, row, column = np.nonzero(labels)
    _, first, particle = np.unique(
        crop * 2**15 + labels[crop, row, column], return_index=True, return_inverse=True
    )
    area = np.bincount(particle)
    x, y = np.bincount(particle, column) / area, np.bincount(particle, row) / area
    radius = radii[crop[first], row[first], column[first]]

    cell = (crop, row // CELL_PX, column // CELL_PX)
    x_offset = (x[particle] + 0.5) / CELL_PX - 0.5 - cell[2]
    y_offset = (y[particle] + 0.5) / CELL_PX - 0.5 - cell[1]
    sigma = np.maximum(0.5 * np.sqrt(area / np.pi), 1.2)[particle] / CELL_PX
    heat = np.exp(-(x_offset**2 + y_offset**2) / (2 * sigma**2))
    peak = np.full(len(area), 1e-9)
    np.maximum.at(peak, particle, heat)
    heat /= peak[particle]

    side = _CROP_PX // CELL_PX
    maps = np.zeros((len(labels), side, side, 4), np.float32)
    heat_weight = np.ones(maps.shape[:3], np.float32)
    geometry_weight = np.zeros(maps.shape[:3], np.float32)
    order = np.argsort(heat)  # where two particles share a cell, the nearer is written last
    at = tuple(index[order] for index in cell)
    log_ratio = np.log(2 * radius / DIAMETER_PX)[particle]
    maps[at] = np.column_stack([heat, x_offset, y_offset, log_ratio])[order]
    visible = (area > least_visible * np.pi * radius**2)[particle]
    heat_weight[at] = np.where(visible, 1, 0.5)[order]
    geometry_weight[at] = (heat**2 * visible)[order]
    return maps.transpose(0, 3, 1, 2), heat_weight, geometry_weight


def _loss(maps: Tensor, wanted: Tensor, heat_weight: Tensor, geometry_weight: Tensor) -> Tensor:
    heat = functional.binary_cross_entropy_with_logits(maps[:, 0], wanted[:, 0], reduction="none")
    # A confident peak on bare membrane is the costly mistake.
    false_peak = 6 * maps[:, 0].detach().sigmoid() * (wanted[:, 0] == 0)
    errors = (maps[:, 1:] - wanted[:, 1:]).abs()
    geometry = 0.4 * (errors[:, 0] + errors[:, 1]) + errors[:, 2]
    return (heat * (heat_weight + false_peak) + geometry * geometry_weight).mean()
