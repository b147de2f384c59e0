"""Builds the images, runs the real Compose file and overlays, and removes all that it made.

It uses your Docker, and the cluster that kubectl is set to. docs/deployment.md has its settings.
"""

import argparse
import secrets
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.live import cluster, compose, images
from tests.live.shell import earlier_checkout, run, say
from tests.servers import ROOT

parser = argparse.ArgumentParser("scripts/live", description=__doc__)
parser.add_argument("--only", choices=["compose", "cluster"])
parser.add_argument("--faults", type=int, default=1000, help="how many pods to delete")
options = parser.parse_args()
tag = f"retentate-live-{secrets.token_hex(3)}"
if options.only != "compose":
    say(f"The cluster is {run('kubectl', 'config', 'current-context')}, and the namespace {tag}")
with ExitStack() as cleaning:
    folder = Path(cleaning.enter_context(tempfile.TemporaryDirectory()))
    cleaning.callback(images.remove, tag)
    images.build(ROOT, tag)
    if options.only != "cluster":
        images.report_sizes(tag)
        compose.show_all(folder, tag)
    if options.only != "compose":
        cleaning.callback(images.remove, f"{tag}-earlier")
        images.build(earlier := earlier_checkout(folder), f"{tag}-earlier")
        images.send_to_cluster(tag)
        images.send_to_cluster(f"{tag}-earlier")
        cluster.show_all(folder, tag, earlier, options.faults)
say("All passed")
