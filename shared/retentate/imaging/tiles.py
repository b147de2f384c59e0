"""An image as 4 by 4 tiles, stored together as one shard."""

import numpy as np
import safetensors.numpy

from retentate.core.arrays import Pixels
from retentate.core.formats import FORMAT_VERSION

GRID = 4  # from the paper


def tiles_of(pixels: Pixels) -> list[Pixels]:
    """Row by row. They differ by a pixel where a side does not divide, so that nothing is lost."""
    return [tile for band in np.array_split(pixels, GRID) for tile in np.array_split(band, GRID, 1)]


def to_shard(pixels: Pixels) -> bytes:
    tiles = {f"tile{n:02d}": np.ascontiguousarray(tile) for n, tile in enumerate(tiles_of(pixels))}
    return safetensors.numpy.save(tiles, {"format_version": str(FORMAT_VERSION)})


def from_shard(shard: bytes) -> Pixels:
    tiles = [tile for _, tile in sorted(safetensors.numpy.load(shard).items())]
    return np.block([tiles[start : start + GRID] for start in range(0, GRID**2, GRID)])
