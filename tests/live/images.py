"""Builds the images, under names of the test's own, and brings them to the cluster."""

import os
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from retentate.runtime.registry import SERVICES
from tests.live.shell import run, say

NAMES = (*SERVICES, "workbench")
_REGISTRY = os.environ.get("LIVE_REGISTRY", "")
_PUBLISHED = {"nats": "nats", "gateway": "traefik", "store": "pgsty/silo"}


def name_of(service, tag):
    return f"{_REGISTRY or 'retentate-live'}/{service}:{tag}"


def stand_ins():
    """Returns, by container, the published image and what runs in its place."""
    if not (prefix := os.environ.get("LIVE_STAND_INS")):
        return {}
    return {
        container: (image, f"{prefix}/{image.rpartition('/')[2]}:1")
        for container, image in _PUBLISHED.items()
    }


def build(source, tag):
    given = {name: os.environ.get(f"LIVE_{name}") for name in ("BASE", "PIP_OPTIONS")}
    options = [f"--build-arg={name}={value}" for name, value in given.items() if value]

    def build_one(service):
        naming = [f"--build-arg=SERVICE={service}", f"--tag={name_of(service, tag)}"]
        run("docker", "build", *options, *naming, source, env=os.environ | {"DOCKER_BUILDKIT": "1"})

    build_one("image-gan")  # first, so that the others find the layers that they share with it
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(build_one, NAMES))
    say(f"Built the images of {source.name}")


def report_sizes(tag):
    names = [name_of(service, tag) for service in NAMES]
    sizes = run("docker", "image", "inspect", "--format={{.Size}}", *names).split()
    say(", ".join(f"{n} {int(size) / 1e6:,.0f} MB" for n, size in zip(NAMES, sizes, strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        # The archive has each shared layer once, and a registry sends layers with gzip.
        run("docker", "save", "--output", archive := Path(folder, "all.tar"), *names)
        unpacked = archive.stat().st_size
        run("gzip", archive)
        packed = archive.with_suffix(".tar.gz").stat().st_size
    say(f"Together, with the base: {unpacked / 1e6:,.0f} MB, and {packed / 1e6:,.0f} MB to pull")


def send_to_cluster(tag):
    """With neither a registry nor a command to load them, the cluster must share Docker's images."""
    names = [name_of(service, tag) for service in NAMES]
    for name in names if _REGISTRY else ():
        run("docker", "push", name)
    if load := os.environ.get("LIVE_LOAD"):
        with subprocess.Popen(["docker", "save", *names], stdout=subprocess.PIPE) as saving:
            run(*shlex.split(load), stdin=saving.stdout)


def remove(tag):
    names = [name_of(service, tag) for service in NAMES]
    subprocess.run(["docker", "image", "rm", *names], capture_output=True)
