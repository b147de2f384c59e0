"""Identifies the code that a service runs, so that work is reused only where it would come out the same."""

import functools
import hashlib
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

_SHARED = ("core", "declared", "imaging", "nn", "runtime")
_LIBRARIES = (
    "imagecodecs",
    "numpy",
    "opencv-python-headless",
    "pillow",
    "rapidocr",
    "scipy",
    "tifffile",
    "torch",
)


@functools.cache
def code_digest(service: str) -> bytes:
    """Covers its source, any weights that ship with it, and the libraries that compute."""
    digest = hashlib.sha256()
    for package in (service.replace("-", "_"), *_SHARED):
        folder = Path(str(getattr(find_spec(f"retentate.{package}"), "origin", ""))).parent
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".safetensors", ".toml"):
                digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    digest.update(
        repr([d.version for name in _LIBRARIES for d in distributions(name=name)]).encode()
    )
    return digest.digest()
