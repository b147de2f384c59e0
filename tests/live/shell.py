"""Runs the programs that the live test drives, and prints what it has shown."""

import subprocess
import time

from tests.servers import ROOT

# The commit of the release that an installation is upgraded from.
EARLIER_VERSION, EARLIER_COMMIT = "0.2.0", "fe05049"
_START_S = time.monotonic()


def run(*command, text=None, **options):
    """Returns what the command printed. If it fails, the error has that too."""
    done = subprocess.run(
        list(map(str, command)), input=text, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, (
        f"{command[:4]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    )
    return done.stdout.strip()


def say(text):
    print(f"{(time.monotonic() - _START_S) / 60:5.1f} min  {text}", flush=True)


def earlier_checkout(folder):
    run("git", "archive", "--output", folder / "earlier.tar", EARLIER_COMMIT, cwd=ROOT)
    (folder / "earlier").mkdir()
    run("tar", "--extract", "--file", folder / "earlier.tar", "--directory", folder / "earlier")
    return folder / "earlier"
