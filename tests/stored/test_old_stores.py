"""What any released version stored must still open, and give the same answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from retentate.client import Client
from retentate.core.formats import FORMAT_VERSION
from retentate.report.kinds import TYPES
from tests.servers import retentate
from tests.stored.make import answers


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_store_opens_whole(version, tmp_path):
    home = tmp_path / "home"
    shutil.unpack_archive(Path(__file__).with_name(f"format-{version}.zip"), home)
    assert "all whole" in retentate("store", "check", env={"RETENTATE_HOME": str(home)}).stdout
    with Client(home=home) as client:
        reported = set()
        for catalog in (client.batches, client.models, client.results):
            for item in catalog.all():
                assert catalog.open(f"{item.name}@{item.version}").write(tmp_path / "out").exists()
                assert not any(
                    b"mathdefault" in svg.read_bytes() for svg in tmp_path.glob("out/*.svg")
                )
                reported.add(item.type)
        assert reported == set(TYPES) or version < FORMAT_VERSION
        assert all(len(client.data.frame(item.name)) for item in client.data.all())

        found = answers(client)
    for name, expected in json.loads((home / "answers.json").read_bytes()).items():
        # Single precision differs between processors, and a grey level is rounded.
        tolerance = {"detector": 0.05, "generator": 1}.get(name, 0)
        np.testing.assert_allclose(found[name], expected, rtol=1e-5, atol=tolerance, err_msg=name)
