"""Spells of a plant's log: runs of flagged rows, and the rows that its status names."""

import numpy as np

from retentate.core.arrays import Flags, Integers
from retentate.core.encoding import Encoded

# What a status starts with.
RELAXING, BACKWASHING, STOPPED = ("relax",), ("back", "bw"), ("stop", "standby", "off")


def spells_of(flags: Flags) -> tuple[Integers, Integers]:
    """Returns the first and last row (k,) of each run of flags (n,)."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2] - 1


def within(flags: Flags, chosen: Flags) -> Flags:
    """Keeps the flags (n,) of the chosen spells (k,)."""
    first, last = spells_of(flags)
    kept = flags.copy()
    kept[flags] = np.repeat(chosen, last - first + 1)
    return kept


def named(status: Encoded, words: tuple[str, ...]) -> Flags:
    levels = [n for n, text in enumerate(status.levels) if text.casefold().startswith(words)]
    return np.isin(status.values, levels)
