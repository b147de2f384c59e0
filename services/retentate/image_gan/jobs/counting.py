"""Counts particles in tiles through image-analytics, and makes generated counts agree with real ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from retentate.core.arrays import Floats, Pixels
from retentate.core.progress import Progress
from retentate.image_gan.domain.generator import Generator
from retentate.image_gan.domain.layout import Pattern
from retentate.imaging.paper import TILE_PX
from retentate.imaging.png import png_bytes
from retentate.runtime.channels import CALL_TIMEOUT_S, Channels
from retentate.runtime.status import typed_errors
from retentate.v1.image_analytics_pb2 import Detection, DetectParticlesRequest, FoundParticles
from retentate.v1.image_analytics_pb2_grpc import ImageAnalyticsServiceStub

_BYTES_PER_CALL = 2 << 20  # half of gRPC's limit on a message
_TILES_PER_CALL = 64  # so that a call ends within its deadline


def detect_particles(
    tiles: Iterable[Pixels], detection: Detection, peers: Channels
) -> list[FoundParticles]:
    stub, rows = ImageAnalyticsServiceStub(peers.to("image-analytics")), list[FoundParticles]()
    for pngs in _calls(map(png_bytes, tiles)):
        with typed_errors():
            found = stub.DetectParticles(
                DetectParticlesRequest(pngs=pngs, detection=detection), timeout=CALL_TIMEOUT_S
            )
        rows += found.images
    return rows


def tile_side_px(generator: Generator) -> int:
    """Large enough to hold a fair number of particles."""
    config = generator.config
    return (
        TILE_PX if config.preset == "paper" else int(np.clip(12 * config.diameter_px, TILE_PX, 640))
    )


def calibrated(
    generator: Generator,
    detection: Detection,
    peers: Channels,
    tile_count: int,
    progress: Progress,
    *,
    most_background: float = 0.05,
    layout_count: int = 2000,
) -> Generator:
    """The detector misses some drawn particles and sees some in bare membrane, so allow for both.

    Args:
        most_background: Of the highest density: a bare membrane shows no more.
        tile_count: Drawn and counted at each condition.
        layout_count: Enough for the mean count to about 1%.
    """
    config, side = generator.config, tile_side_px(generator)
    if config.layout is None:
        return generator
    anchors, rng = config.layout.anchors, np.random.default_rng(0)

    def density(layouts: Iterable[Floats]) -> float:
        patterns = (Pattern.inside(points, (side, side), config.diameter_px) for points in layouts)
        return float(np.mean([pattern.density for pattern in patterns]))

    def counted(tiles: Iterable[Pixels]) -> float:
        return density(
            np.column_stack([f.x_px, f.y_px]) for f in detect_particles(tiles, detection, peers)
        )

    background = counted(
        generator.tile(config.values[0], side, [1, n], bare=True, quick=True)[0]
        for n in range(tile_count)
    )
    # A higher background comes from an undertrained texture, and must not lower the counts.
    background = min(background, most_background * max(config.layout.densities))
    draft, gains = Generator(replace(config, background=background), generator.network), []
    for number, anchor in enumerate(anchors):
        progress(number / len(anchors), "Matching the counts")
        tiles, layouts = zip(
            *(draft.tile(anchor, side, [2, number, n], quick=True) for n in range(tile_count)),
            strict=True,
        )
        # Layouts cost little, so their mean is taken from many more than are drawn.
        laid = density(draft.particles(anchor, side, rng) for _ in range(layout_count))
        reached = laid * (counted(tiles) - background) / max(density(layouts), 1e-9)
        wanted = config.layout.density_at(anchor) - background
        gains.append((anchor, float(np.clip(wanted / reached, 0.7, 1.5)) if reached > 0 else 1.0))
    return Generator(replace(draft.config, gains=gains), generator.network)


def _calls(pngs: Iterable[bytes]) -> Iterator[list[bytes]]:
    waiting: list[bytes] = []
    for png in pngs:
        waiting.append(png)
        if len(waiting) == _TILES_PER_CALL or sum(map(len, waiting)) > _BYTES_PER_CALL:
            yield waiting
            waiting = []
    if waiting:
        yield waiting
