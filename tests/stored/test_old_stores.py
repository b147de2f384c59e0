"""What any released version stored must still open, and give the same answers."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from retentate.client import Client
from tests.servers import retentate
from tests.stored.make import answers, labels

FOLDER = Path(__file__).parent
# The start of each frozen store's SHA-256. format-1.zip is the store of release 0.1.0.
FROZEN = {
    "format-1.zip": "28431779eb9f77ff",
    "release-0.2.0.zip": "d7d47cb598b1fb2a",
    "release-0.3.0.zip": "f99eb37842daf883",
}


@pytest.mark.parametrize("store", sorted({*FROZEN, *(path.name for path in FOLDER.glob("*.zip"))}))
def test_an_old_store_opens_whole(store, tmp_path):
    assert hashlib.sha256((FOLDER / store).read_bytes()).hexdigest()[:16] == FROZEN.get(store)
    home = tmp_path / "home"
    shutil.unpack_archive(FOLDER / store, home)
    assert "all whole" in retentate("store", "check", env={"RETENTATE_HOME": str(home)}).stdout
    with Client(home=home) as client:
        for catalog in (client.batches, client.models, client.results):
            for item in catalog.all():
                assert catalog.open(f"{item.name}@{item.version}").write(tmp_path / "out").exists()
        assert all(len(client.data.frame(item.name)) for item in client.data.all())

        found = answers(client)
        if (home / "labels.json").exists():
            assert labels(client) == json.loads((home / "labels.json").read_bytes()) != []
            assert client.results.open("cutoff").item.name == "PES cut-off"
            assert client.monitors.update("train").readings == 480
    for name, expected in json.loads((home / "answers.json").read_bytes()).items():
        # Single precision differs between processors, and a grey level is rounded.
        tolerance = {"detector": 0.05, "generator": 1}.get(name, 0)
        np.testing.assert_allclose(found[name], expected, rtol=1e-5, atol=tolerance, err_msg=name)
