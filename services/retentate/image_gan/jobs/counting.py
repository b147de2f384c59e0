"""Counts particles in tiles through image-analytics, and makes generated counts agree with real ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from retentate.core.arrays import Floats, Pixels
from retentate.core.progress import Progress
from retentate.image_gan.domain.generator import Generator
from retentate.imaging.paper import TILE_PX
from retentate.imaging.png import png_bytes
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1.image_analytics_pb2 import Detection, DetectParticlesRequest
from retentate.v1.image_analytics_pb2_grpc import ImageAnalyticsServiceStub

_BYTES_PER_CALL, _TILES_PER_CALL = 2 << 20, 64
_CALIBRATION_TILES, _CALIBRATION_LAYOUTS = 48, 1500


def counted(tiles: Iterable[Pixels], detection: Detection, peers: Channels) -> Floats:
    """Returns a row for each tile: its count, its clusters and its Gini index."""
    stub, rows = ImageAnalyticsServiceStub(peers.to("image-analytics")), []
    for pngs in _calls(map(png_bytes, tiles)):
        with typed_errors():
            found = stub.DetectParticles(
                DetectParticlesRequest(pngs=pngs, detection=detection), timeout=CALL_TIMEOUT_S
            )
        rows += [(len(image.x_px), image.clusters, image.gini) for image in found.images]
    return np.array(rows)


def tile_side_px(generator: Generator) -> int:
    """Large enough to hold a fair number of particles."""
    plan = generator.blueprint
    return TILE_PX if plan.preset == "paper" else int(np.clip(12 * plan.diameter_px, TILE_PX, 640))


def calibrated(
    generator: Generator, detection: Detection, peers: Channels, progress: Progress
) -> Generator:
    """The detector misses some drawn particles and sees some in bare membrane, so allow for both."""
    plan, side = generator.blueprint, tile_side_px(generator)
    if plan.layout is None:
        return generator
    area, anchors = (side / plan.diameter_px) ** 2, plan.layout.anchors
    bare = (
        generator.tile(plan.values[0], side, [1, n], bare=True)[0]
        for n in range(_CALIBRATION_TILES)
    )
    background = float(counted(bare, detection, peers)[:, 0].mean()) / area
    draft, gains, rng = (
        Generator(replace(plan, background=background), generator.network),
        [],
        np.random.default_rng(0),
    )
    for number, anchor in enumerate(anchors):
        progress(number / len(anchors), "Matching the counts")
        tiles, layouts = zip(
            *(draft.tile(anchor, side, [2, number, n]) for n in range(_CALIBRATION_TILES)),
            strict=True,
        )
        found = counted(tiles, detection, peers)[:, 0].sum() - len(tiles) * background * area
        # Layouts cost little, so their mean is taken from many more than are drawn.
        more = (draft.particles(anchor, side, rng)[:, :2] for _ in range(_CALIBRATION_LAYOUTS))
        laid = np.mean(
            [np.all((points >= -0.5) & (points < side - 0.5), axis=1).sum() for points in more]
        )
        reached = laid * found / max(sum(map(len, layouts)), 1)
        wanted = (plan.layout.density_at(anchor) - background) * area
        gains.append((anchor, float(np.clip(wanted / reached, 0.7, 1.5)) if reached > 0 else 1.0))
    return Generator(replace(draft.blueprint, gains=gains), generator.network)


def _calls(pngs: Iterable[bytes]) -> Iterator[list[bytes]]:
    waiting: list[bytes] = []
    for png in pngs:
        waiting.append(png)
        if len(waiting) == _TILES_PER_CALL or sum(map(len, waiting)) > _BYTES_PER_CALL:
            yield waiting
            waiting = []
    if waiting:
        yield waiting
