"""A generator that a released version stored must still draw the same tiles."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from retentate.client import Client
from retentate.image_gan.domain.generator import Generator, GeneratorConfig

# Grey levels that the earlier network's own code drew: along the diagonal, and in five particles.
DRAWN = {
    "format-1": ([113, 137, 118, 108, 142, 145, 135, 148, 147, 126], [181, 181, 179, 181, 190]),
    "release-0.2.0": (
        [113, 120, 120, 137, 130, 116, 108, 119, 124, 121],
        [177, 185, 183, 194, 187],
    ),
}


@pytest.mark.parametrize("store", DRAWN)
def test_an_old_generator_draws_the_same_membrane_and_particles(store, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{store}.zip"), tmp_path)
    with Client(home=tmp_path) as client:
        model = client.models.open("generator")
        config = GeneratorConfig.from_json(model.read("model/blueprint.json"))
        generator = Generator.load(config, model.read("model/weights.safetensors"))
    tile, particles = generator.tile(8, 150, [1])
    columns, rows = np.rint(particles[:5, :2]).astype(int).T
    membrane, beads = DRAWN[store]
    assert len(particles) == 36
    # Single precision differs between processors, and a grey level is rounded.
    assert np.diagonal(tile)[::15].tolist() == pytest.approx(membrane, abs=1)
    assert tile[rows, columns].tolist() == pytest.approx(beads, abs=1)
