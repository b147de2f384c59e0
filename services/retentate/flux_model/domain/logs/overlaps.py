"""Tells exports that overlap, which are one log, from several runs in one file, which are not."""

import re

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.encoding import MAX_LEVELS, encode_levels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.roles import RUN_COLUMN
from retentate.core.table import Table
from retentate.flux_model.domain.logs.alignment import longest_step_min

_CLOCK_PART = re.compile(r"(?i)sec|^(ms|s|min|minutes?)$|index|count|^(no|nr|n|#)\.?$")


def repeated_readings(time_min: Floats, values: Floats, *, dated: bool) -> Flags | None:
    """Marks the readings (n,), in the file's order and none missing, that an earlier part has.

    Returns None if time goes back and the parts do not make one log. With `dated`, the times are
    timestamps, so parts may also come in the wrong order.
    """
    steps = np.diff(time_min)
    if (steps < 0).sum() > (steps > 0).sum():
        reverse = repeated_readings(time_min[::-1], values[::-1], dated=dated)
        return None if reverse is None else reverse[::-1]
    repeated = np.zeros(len(values), dtype=bool)
    if not (steps < 0).any():
        return repeated
    if not dated and (time_min[1:][steps < 0] <= time_min[0]).any():
        return None  # a timer that starts again begins a run, however like the last
    part, position = np.r_[0, np.cumsum(steps < 0)], np.arange(len(values))
    # A fast logger may stamp several readings alike.
    within_stamp = position - np.maximum.accumulate(position * np.r_[True, steps != 0])
    order = np.lexsort((within_stamp, time_min))
    again = (np.diff(time_min[order]) == 0) & (np.diff(within_stamp[order]) == 0)
    later, earlier = order[1:][again], order[:-1][again]
    # Two exports may round a reading differently, and revise a tenth of the log or a quarter of a part.
    differs = ~np.isclose(values[later], values[earlier], rtol=2e-3, atol=0)
    shared, disputed = (np.bincount(part[later], weights) for weights in (None, differs))
    is_revision = dated and disputed.sum() <= len(values) / 10
    if not is_revision and (disputed > np.maximum(shared / 4, dated)).any():
        return None
    repeated[later] = True

    kept = order[~repeated[order]]
    joins = np.diff(part[kept]) != 0
    if joins.all() and len(joins):
        return None
    # Parts that share readings continue each other across any gap.
    overlapping = np.isin(part[kept], np.r_[part[later], part[earlier]])
    unproven = joins & ~(overlapping[1:] & overlapping[:-1])
    if not unproven.any():
        return repeated
    gaps_min, jumps = np.diff(time_min[kept]), np.abs(np.diff(values[kept]))
    has_gap = gaps_min[unproven].max() > longest_step_min(time_min[kept])
    if not dated or joins.mean() > 0.4 or has_gap:  # separate runs alternate, or lie apart
        return None
    # Exports on different grids interleave, and must then agree to within their noise.
    interleaved = unproven.sum() > 2 * part[-1]
    disagree = interleaved and np.median(jumps[unproven]) > 2 * np.median(jumps[~joins])
    return None if disagree else repeated


def refuse_parallel_runs(table: Table, time_min: Floats, rows: Integers, used: list[str]) -> None:
    """Refuses rows that share their times, where another column names the run that each is from."""
    if not any(
        name not in used and column.type in ("text", "number")
        for name, column in table.columns.items()
    ):
        return
    in_order = np.sort(time_min[rows], kind="stable")
    repeats = np.count_nonzero(in_order[1:] == in_order[:-1])
    is_repeated = repeats >= max(3, len(rows) / 4)
    for name, column in table.columns.items():
        if name in used or column.type not in ("text", "number") or _CLOCK_PART.search(name):
            continue
        if not (is_repeated or RUN_COLUMN.fullmatch(name)):
            continue
        if not 1 < len(column.values.take(rows).unique()) <= min(MAX_LEVELS, len(rows) / 3):
            continue
        runs, stamps = encode_levels(table, name), np.unique(time_min[rows], return_inverse=True)[1]
        codes = np.nan_to_num(runs.values[rows], nan=-1).astype(np.int64) + 1
        still_repeated = len(rows) - len(np.unique(stamps * (codes.max() + 1) + codes))
        # Trains that are polled in turn share no time, but take turns.
        switches = np.mean(np.diff(codes[np.argsort(stamps, kind="stable")]) != 0)
        if still_repeated <= 0.1 * repeats if is_repeated else switches > 0.3:
            raise InputError(
                f"{table.source} holds several runs at the same times, which column {quoted(name)} "
                "tells apart. Keep one run in a file, or for bench runs use `flux compare`."
            )
