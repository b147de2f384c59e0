"""The image-gan service."""

from retentate.runtime.platform import Platform
from retentate.runtime.registry import Service


def create(platform: Platform) -> Service:
    """Each of its calls is a declared analysis."""
    return Service()
