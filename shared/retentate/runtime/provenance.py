"""Identifies the code that a service runs, so that work is reused only where it would come out the same."""

import functools
import hashlib
import re
import sys
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path

_SHARED = ("core", "declared", "imaging", "membrane", "nn", "runtime")


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


@functools.cache
def code_digest(service: str) -> bytes:
    """Covers its source, any weights that ship with it, and every library that Retentate requires."""
    digest = hashlib.sha256()
    for package in (service.replace("-", "_"), *_SHARED):
        folder = Path(str(getattr(find_spec(f"retentate.{package}"), "origin", ""))).parent
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".onnx", ".safetensors", ".toml"):
                digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    required = (line for line in requires("retentate") or () if "extra ==" not in line)
    names = {_plain(re.split(r"[^\w.-]", line)[0]) for line in required}
    # A library's folder names its version, and parsing all their metadata takes a tenth of a second.
    folders = (path.name for entry in sys.path for path in Path(entry).glob("*.dist-info"))
    digest.update(
        repr(sorted({f for f in folders if _plain(f.partition("-")[0]) in names})).encode()
    )
    return digest.digest()
