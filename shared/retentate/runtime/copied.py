"""What a copy of a store has done."""

from dataclasses import dataclass, field


@dataclass
class Copied:
    """Each list has titles. `damaged` could not be copied, and `unmended` are not whole in the target."""

    items: int = 0
    size_bytes: int = 0
    skipped: list[str] = field(default_factory=list)
    mended: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    unmended: list[str] = field(default_factory=list)
