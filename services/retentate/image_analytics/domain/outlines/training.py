"""Trains the outline network."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retentate.core.arrays import Pixels
from retentate.image_analytics.domain.outlines import inference as channels
from retentate.image_analytics.domain.outlines.inference import BEST_PX
from retentate.image_analytics.domain.outlines.network import OutlineNetwork
from retentate.image_analytics.domain.outlines.pictures import Picture
from retentate.imaging.precision import fast_precision

_CROP_PX = 128  # several of the best diameter
# A particle suits a scale fully between the middle two diameters, and not at all beyond the outer two.
_SUITED_PX = (2.5, 4.0, 60.0, 100.0)
# Gives a picture, the scale at which to show it, and whether its shades may be inverted.
Source = Callable[[np.random.Generator], tuple[Picture, float, bool]]


def any_scale(picture: Picture, rng: np.random.Generator) -> float:
    """Mostly suits the particles, but they must also be seen too large and too small."""
    low, high = ((6, 64), (64, 400), (2, 6))[rng.choice(3, p=[0.76, 0.17, 0.07])]
    median_px = np.median(picture.diameters_px[picture.diameters_px > 0])
    return float(min(low * (high / low) ** rng.random() / median_px, rng.uniform(1, 1.6)))


def _view(source: Source, room: tuple[int, ...], rng: np.random.Generator) -> Pixels:
    """Returns the image, the five targets and a weight (7, rows, columns), at most as large as the room."""
    picture, scale, invertible = source(rng)
    pixels, labels = picture.pixels, picture.labels
    if rng.random() < 0.5:
        pixels, labels = pixels.T, labels.T
    scales = scale * np.exp(rng.normal(0, 0.06) * np.array([1, -1]))
    sides = np.minimum((room / scales).astype(int), pixels.shape)
    places = rng.integers(pixels.shape, size=(6, 2))
    place = places[np.argmax(labels[*places.T] > 0)] + sides * rng.uniform(-1, 0, 2)
    top, left = np.clip(place, 0, pixels.shape - sides).astype(int)
    window = np.s_[top : top + sides[0], left : left + sides[1]]
    size = np.clip(np.rint(sides * scales), 2, room).astype(int)[::-1]
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    image: Pixels = cv2.resize(pixels[window].astype(np.float32), size, interpolation=how)
    labels = cv2.resize(
        labels[window].astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT
    )
    image = (image - picture.levels[0]) / picture.levels[1]
    image += rng.normal(0, 0.06) * np.minimum(image**2, 4) + rng.normal(0, 0.2)
    image *= rng.lognormal(0, 0.22) * (-1 if invertible and rng.random() < 0.2 else 1)
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1))
    if rng.random() < 0.3:
        image += rng.uniform(0, 0.25) * rng.standard_normal(image.shape, np.float32)
    stack = np.array([image, *_targets(labels, picture.diameters_px * scale)], np.float32)
    return stack[:, :: rng.choice([1, -1]), :: rng.choice([1, -1])]


def _targets(labels: Pixels, diameters_px: Pixels) -> list[Pixels]:
    cake, labels = labels < 0, np.maximum(labels, 0)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    edge = (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, cross) > 0) & (labels > 0)
    numbers = labels.astype(int)
    inner = cv2.distanceTransform(((labels > 0) & ~edge).astype(np.uint8), cv2.DIST_L2, 5)
    depth, deepest = (np.minimum(inner, 1e3) + 0.5) * (labels > 0), np.full(len(diameters_px), 1e-3)
    np.maximum.at(deepest, numbers.ravel(), depth.ravel().astype(float))
    logs = np.log(np.maximum(diameters_px, 1))
    fits = np.interp(logs, np.log(_SUITED_PX), [0, 1, 1, 0])
    # Small particles have few pixels, and count as much as large ones.
    weights = np.where(fits > 0, np.clip(24 / np.maximum(diameters_px, 1), 1, 3), 1)
    weight = cv2.dilate(weights[numbers].astype(np.float32), np.ones((3, 3), np.uint8))
    return [
        fits[numbers],
        depth / deepest[numbers],
        edge,
        logs[numbers] - np.log(BEST_PX),
        cake,
        weight,
    ]


def _fill(crop: Pixels, source: Source, rng: np.random.Generator) -> None:
    """A picture that is shown small leaves room for others."""
    if min(crop.shape[1:]) >= 28:
        view = _view(source, crop.shape[1:], rng)
        _, rows, columns = view.shape
        crop[:, :rows, :columns] = view
        _fill(crop[:, :rows, columns + 4 :], source, rng)
        _fill(crop[:, rows + 4 :], source, rng)


def crops(source: Source, rng: np.random.Generator, *, count: int = 12) -> Pixels:
    """Returns a step's images and targets. The `count` suits a CPU."""
    batch = np.zeros((count, 7, _CROP_PX, _CROP_PX), np.float32)
    for crop in batch:
        _fill(crop, source, rng)
    return batch


def outline_loss(found: Tensor, batch: Tensor) -> Tensor:
    fits, depth, edge, size, cake, weight = batch[:, 1:].unbind(1)
    entropy, inside = functional.binary_cross_entropy_with_logits, weight * fits
    depth_miss = functional.smooth_l1_loss(
        found[:, channels.DEPTH], depth, reduction="none", beta=0.1
    )
    size_miss = functional.smooth_l1_loss(found[:, channels.SIZE], size, reduction="none", beta=0.3)
    return (
        entropy(found[:, channels.FITS], fits, weight)
        + (depth_miss * (4 * inside + 0.3 * (fits == 0) * weight)).mean()
        + entropy(found[:, channels.EDGE], edge, 2 * inside + 0.1 * weight)
        + 0.5 * (size_miss * inside).mean()
        + 0.3 * entropy(found[:, channels.CAKE], cake, weight)
    )


def train(
    network: OutlineNetwork,
    batches: Callable[[np.random.Generator], Pixels],
    loss_of: Callable[[Tensor, Tensor], Tensor],
    steps: int,
    rate: float,
    seed: int,
    *,
    averaging: float = 0.995,
) -> Iterator[tuple[float, OutlineNetwork]]:
    """Yields each step's loss, and the running average of the weights, which is what to keep.

    Args:
        batches: Gives a step's images (count, 1 + targets, rows, columns).
        loss_of: Takes the network's answer and the batch.
        averaging: The decay of the weights' running mean, which spans 200 steps.
    """
    rng = np.random.default_rng(seed)
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = torch.optim.swa_utils.AveragedModel(
        network,
        multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(averaging),  # type: ignore[no-untyped-call]
        use_buffers=True,
    )
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=steps, pct_start=0.06
    )
    for _ in range(steps):
        batch = torch.from_numpy(batches(rng))
        with fast_precision("cpu"):
            found = network(batch[:, :1].contiguous(memory_format=torch.channels_last))
        loss = loss_of(found.float(), batch)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        average.update_parameters(network)
        assert isinstance(average.module, OutlineNetwork)
        yield loss.item(), average.module
