"""Puts readings that each have their own times on shared rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.core.table import Column, Table
from retentate.data_ingest.domain import limits


def shared_rows(
    series: list[Floats], members: list[Integers], source: str
) -> tuple[list[Integers], Integers, Floats]:
    """Gives readings of one moment one row, and loses none.

    Where a tag's time goes back, what follows stays a later block, for an analysis to judge.

    Returns:
        Each tag's new rows; and for each new row, an old row that it holds and its time.
    """
    moments, blocks = np.concatenate(series), list(map(_blocks, series))
    keys = [moments]
    if any(block.any() for block in blocks):
        keys.append(np.concatenate(blocks))
    repeats = list(map(_repeats, series, blocks))
    if any(own.any() for own in repeats):
        keys.insert(0, np.concatenate(repeats))
    order = np.lexsort(keys)
    fresh = _is_fresh(key[order] for key in keys)
    if int(fresh.sum()) * (len(series) + 1) > limits.MAX_CELLS:
        raise InputError(
            f"With a column for each of its {len(series):,} tags, {source} has over "
            f"{limits.MAX_CELLS:,} cells. Give the file directly to an analysis, which keeps only "
            "the tags that it uses."
        )
    slots = np.empty(len(order), int)
    slots[order] = np.cumsum(fresh, dtype=np.int32)
    slots -= 1
    ends, firsts = np.cumsum([len(times) for times in series])[:-1], order[fresh]
    return np.split(slots, ends), np.concatenate(members)[firsts], moments[firsts]


def _blocks(times: Floats) -> NDArray[np.int32]:
    """Counts how often a tag's time has gone back. A shuffled table is one block."""
    steps = np.diff(times)
    way = -1 if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) else 1
    blocks = np.cumsum(np.diff(times[::way], prepend=-np.inf) < 0, dtype=np.int32)[::way]
    return blocks if blocks.max(initial=0) <= len(times) / 5 else np.zeros_like(blocks)


def _repeats(times: Floats, blocks: NDArray[np.int32]) -> NDArray[np.int32]:
    """Counts each reading's forerunners that have its time and block."""
    order, repeats = np.lexsort((times, blocks)), np.zeros(len(times), np.int32)
    if not (fresh := _is_fresh([times[order], blocks[order]])).all():
        count = np.arange(len(times))
        repeats[order] = count - np.maximum.accumulate(count * fresh)
    return repeats


def _is_fresh(keys: Iterable[NDArray[Any]]) -> Flags:
    """Marks the first row, and each that differs from the one before it in some key."""
    differs = [np.r_[np.ones(len(key[:1]), dtype=bool), key[1:] != key[:-1]] for key in keys]
    return np.asarray(np.any(differs, axis=0))


def spread(table: Table, column: Column, rows: Integers, slots: Integers, length: int) -> Column:
    taken = np.full(length, -1)
    taken[slots] = rows
    values = column.values.take(pa.array(taken, mask=taken < 0))
    own_rows = np.where(taken < 0, 0, table.rows[taken])
    return replace(column, values=values, rows=own_rows)
