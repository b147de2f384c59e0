import re
import subprocess
from contextlib import contextmanager

import pytest

from tests.servers import RETENTATE, running


@contextmanager
def _workbench(env, *options, **how):
    command = [RETENTATE, "ui", "--port", "0", "--no-browser", *options]
    with running(command, env, stdout=subprocess.PIPE, text=True, **how) as process:
        yield re.search(r"http://[^\s,]+", process.stdout.readline())[0]
    assert process.returncode == 0


@pytest.fixture(scope="session")
def workbench():
    """Starts `retentate ui`, and yields the link that it prints."""
    return _workbench
