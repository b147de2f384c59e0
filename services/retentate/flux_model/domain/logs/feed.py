"""Reads a falling balance as the feed, whose loss is the permeate."""

import re

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.table import Table
from retentate.flux_model.domain.logs.windows import window_rates

_FEED_NAME = r"(?i)feed|reserv|retent|tank|supply|zulauf|vorlage"
_PERMEATE_NAME = r"(?i)perm|filtrat|collect|product"
# All were chosen by judgement. A column not named as a feed must be this large, long and steady.
_MIN_FEED_G, _MIN_READINGS, _MAX_RISING_SHARE = 50, 20, 0.1
# Rates under this share of a high one are ignored. A feed has this many falling for each rising.
_IDLE_SHARE, _FALLS_PER_RISE = 0.1, 0.7


def is_falling(time_min: Floats, amount: Floats) -> bool:
    """Whether a cumulative amount (n,) goes down, apart from jumps such as a refill."""
    every = len(amount) // 20_000 + 1
    rates = window_rates(time_min[::every], amount[::every], np.ptp(time_min) / 60).rate_per_min
    rates = rates[np.isfinite(rates)]
    if not len(rates):
        return False
    moving = rates[np.abs(rates) > _IDLE_SHARE * np.quantile(np.abs(rates), 0.9)]
    # The first reading may be from before the vessel was put on.
    rates = rates[1:] if len(rates) > 5 else rates
    return bool((moving < 0).sum() > _FALLS_PER_RISE * (moving > 0).sum() and rates.sum() < 0)


def permeate_from_feed(table: Table, name: str, amount: Floats) -> tuple[Table, Floats]:
    """Returns the table with a note, and the loss of `amount` (n,), if that can be a feed."""
    is_feed = re.search(_FEED_NAME, name) or np.median(amount) < 0
    unit = next((u for u in ("g", "mL") if units.convertible(table.columns[name].unit, u)), "")
    is_large = unit and np.nanmax(table.numbers(name, unit)) >= _MIN_FEED_G
    # A feed gains only by a refill, whereas portions that were weighed apart scatter both ways.
    gains = np.diff(amount[:: max(len(amount) // 30, 1)])
    is_steady = np.mean(gains > 0) <= _MAX_RISING_SHARE and len(amount) >= _MIN_READINGS
    if not (is_feed or (is_large and is_steady and not re.search(_PERMEATE_NAME, name))):
        raise InputError(
            f"{table.describe(name)} falls. It should be the permeate collected so far. "
            "If it is the feed that is left, put `feed` in its name."
        )
    note = f"{quoted(name)} falls, so it was taken as the feed, and its loss as the permeate."
    return table.noting(note), amount[0] - amount
