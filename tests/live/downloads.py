"""Fetches what a machine with no Docker, no cluster and no registry needs. It is kept in .tools/live."""

import sys
import tempfile
import tomllib
from pathlib import Path

from tests.live.shell import earlier_checkout, run, say
from tests.servers import ROOT

KEPT = ROOT / ".tools/live"
_DEBIAN = """
    docker.io containerd runc tini containernetworking-plugins mmdebstrap iptables conntrack
    libip4tc2 libip6tc2 libxtables12 libnfnetlink0 libnetfilter-conntrack3 libnftnl11 nginx
"""


def fetch():
    KEPT.mkdir(parents=True, exist_ok=True)
    steps = {"debian": _debian, "conda": _conda, "base.tar": _base, "wheels": _wheels}
    for name, step in steps.items():
        if not (KEPT / f"{name}.done").exists():
            say(f"Fetching {name}")
            step(KEPT / name)
            (KEPT / f"{name}.done").touch()


def _debian(folder):
    with tempfile.TemporaryDirectory() as packages:
        run("apt-get", "download", *_DEBIAN.split(), cwd=packages)
        for package in Path(packages).glob("*.deb"):
            run("dpkg-deb", "--extract", package, folder)
    for name in ("iptables", "iptables-save", "iptables-restore"):
        for link in (name, name.replace("ip", "ip6")):
            (folder / "usr/sbin" / link).unlink(missing_ok=True)
            (folder / "usr/sbin" / link).symlink_to("xtables-nft-multi")


def _conda(folder):
    channel = ["--override-channels", "--channel", "conda-forge"]
    packages = ["kubernetes-server", "kubernetes-client", "coredns", "minio-client"]
    run("micromamba", "create", "--yes", "--prefix", folder, *channel, *packages)


def _base(file):
    """It stands in for python:3.11-slim-bookworm."""
    mirrors = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    mirror = next(address for address in mirrors if address.endswith("/debian/"))
    contents = ["--variant=apt", "--include=python3-venv,wget,libstdc++6,ca-certificates"]
    run(KEPT / "debian/usr/bin/mmdebstrap", *contents, "bookworm", file, mirror)


def _wheels(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for source in (ROOT, earlier_checkout(Path(scratch))):
            project = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]
            wanted = [*project["dependencies"], "pip", "hatchling"]
            places = ["--wheel-dir", folder, "--find-links", folder]
            pins = ["--constraint", source / "constraints.txt"]
            run(sys.executable, "-m", "pip", "wheel", *places, *pins, *wanted)
