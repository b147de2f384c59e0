import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from retentate.client import Client
from retentate.simulate.fouling import balance_log
from tests.servers import ROOT, minio_server, nats_server

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")
# A run in the background ignores these, and so would the programs that tests send them to.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

REFERENCE_DATA = Path(os.environ.get("RETENTATE_REFERENCE_DATA", ROOT.parent / "shared/data"))


def pytest_addoption(parser):
    for marker in ("servers", "slow"):
        parser.addini(f"{marker}_tests", f"Parts of the ids of tests marked {marker}.", "linelist")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"nats_url", "s3_env", "user"} & set(item.fixturenames):
            item.add_marker("servers")
        for marker in ("servers", "slow"):
            if any(part in item.nodeid for part in config.getini(f"{marker}_tests")):
                item.add_marker(marker)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test may reach the user's own store or servers."""
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        for name in [name for name in os.environ if name.startswith("RETENTATE_")]:
            patch.delenv(name)
        patch.setenv("RETENTATE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the real data is absent; set RETENTATE_REFERENCE_DATA")
    return REFERENCE_DATA


@pytest.fixture(scope="session")
def s3_env(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as env:
        yield env


@pytest.fixture(scope="module")
def nats_url(tmp_path_factory):
    with nats_server(tmp_path_factory.mktemp("nats")) as url:
        yield url


@pytest.fixture
def client(tmp_path):
    with Client(home=tmp_path / "home") as opened:
        yield opened


@pytest.fixture(scope="session")
def cake_log(tmp_path_factory):
    """A simulated hour on 10 cm², with J = 1500 / sqrt(1 + 0.1 t) LMH for t in minutes."""
    time_s = np.arange(3601.0)
    weight_g = balance_log(time_s, 1500 / np.sqrt(1 + time_s / 600), 10e-4, seed=1, vessel_g=400)
    stamps = pd.Timestamp("2025-03-14 09:00") + pd.to_timedelta(time_s, "s")
    path = tmp_path_factory.mktemp("logs") / "cake.csv"
    pd.DataFrame({"Date": stamps, "Weight (g)": weight_g.round(2)}).to_csv(path, index=False)
    return path
