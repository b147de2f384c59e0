"""Whether an RO train's flows and salt add up, and which sensor is at fault if they do not."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from retentate.core.arrays import Flags, Floats
from retentate.core.calendar import DAY_MIN, Calendar
from retentate.core.names import listed, quoted
from retentate.core.options import option
from retentate.flux_model.domain.logs.states import FLOWING_SHARE, typical_flux
from retentate.flux_model.domain.ro.ro_log import RoLog, Train

_FLOW_TOLERANCE = 0.04  # as a share of the feed: what three sound meters may differ by
_SALT_TOLERANCE = 0.12  # as a share: conductivity gives a brine's salt no more closely


def balanced(log: RoLog) -> tuple[Train, str | None]:
    """Returns the train without a meter that the others show to be wrong, and what was found."""
    train = log.train
    if train.feed_flow is None and train.concentrate_mg_l is None:
        return train, None
    permeate, concentrate, feed = train.permeate_flow, train.concentrate_flow, train.feed_flow
    running = np.where(permeate > FLOWING_SHARE * typical_flux(np.nan_to_num(permeate)), 1, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Each way to tell how many times the feed is concentrated, by the meter that it does without.
        factors = {"feed_flow": np.log(1 + permeate / concentrate) * running}
        by_salt = _salt_factor(train) * running
        if feed is not None:
            factors["concentrate_flow"] = -np.log1p(-np.minimum(permeate / feed, 0.999)) * running
            factors["permeate_flow 0"] = np.log(feed / concentrate) * running
            gap = (permeate + concentrate) / feed * running - 1
            if (off := _lasting(gap, _FLOW_TOLERANCE)).any():
                return _without_meter(log, factors, by_salt, gap, off)
    if not (
        off := _lasting(gap := np.expm1(by_salt - factors["feed_flow"]), _SALT_TOLERANCE)
    ).any():
        return train, None
    # Three flow meters that agree are all sound.
    keys = [
        "concentrate_salinity",
        "feed_salinity",
        *["concentrate_flow", "feed_flow", "recovery"] * (feed is None),
    ]
    moves = {key: np.log(np.abs(log[key]) + 1e-12) for key in keys if key in log.columns}
    if (sound := np.abs(gap) < _SALT_TOLERANCE / 2).sum() >= 5:
        key = max(
            moves, key=lambda k: abs(np.nanmedian(moves[k][off]) - np.nanmedian(moves[k][sound]))
        )
        moves = {key: moves[key]}
    names = " or ".join(quoted(log.columns[key]) for key in moves)
    return (
        train,
        f"{_said('The salt that leaves', log, gap, off)}. The sensor likely at fault is {names}.",
    )


def _salt_factor(train: Train) -> Floats:
    if train.concentrate_mg_l is None:
        return np.full(len(train.feed_mg_l), np.nan)
    known = (s.permeate_flow * s.permeate_mg_l for s in train.stages if s.permeate_mg_l is not None)
    permeate_mg_l = np.nan_to_num(sum(known) / train.permeate_flow)
    return np.asarray(
        np.log((train.concentrate_mg_l - permeate_mg_l) / (train.feed_mg_l - permeate_mg_l))
    )


def _lasting(gap: Floats, tolerance: float) -> Flags:
    """Marks the rows (n,) that are out of balance, if a tenth of the log is, or its end."""
    off, rows = np.zeros(len(gap), dtype=bool), np.flatnonzero(np.isfinite(gap))
    if len(rows) < 3:
        return off
    off[rows] = (
        np.abs(median_filter(gap[rows], max(len(rows) // 200, 2) * 2 + 1, mode="mirror"))
        > tolerance
    )
    return off & (off[rows].mean() > 0.1 or off[rows[-3:]].all())


def _said(what: str, log: RoLog, gap: Floats, off: Flags) -> str:
    days, size = log.time_min / DAY_MIN, float(np.median(gap[off]))
    since = Calendar(log.time_zero, days[-1]).said(days[off][0])
    return f"{what} is {abs(size):.0%} {'more' if size > 0 else 'less'} than the feed brings, since {since}"


def _without_meter(
    log: RoLog, factors: dict[str, Floats], by_salt: Floats, gap: Floats, off: Flags
) -> tuple[Train, str]:
    """The two sound meters give the recovery that the salt shows, or else the plant's usual one."""
    train, said = log.train, _said("The water that leaves", log, gap, off)
    if not np.isfinite(by_salt[off]).any():
        if (sound := np.abs(gap) < _FLOW_TOLERANCE / 2).sum() < 5:
            names = listed([name for key, name in log.columns.items() if "_flow" in key])
            return (
                train,
                f"{said}. One of {names} is at fault. To find out which, give "
                f"{option('concentrate_salinity')}.",
            )
        by_salt = np.full(len(gap), np.median(factors["feed_flow"][sound]))
    key = min(
        factors,
        key=lambda k: np.nan_to_num(abs(np.nanmedian((factors[k] - by_salt)[off])), nan=np.inf),
    )
    feed = np.asarray(train.feed_flow)
    if key == "concentrate_flow":
        train = replace(train, concentrate_flow=feed - train.permeate_flow)
    elif key != "feed_flow":
        if len(train.stages) > 1:
            return train, f"{said}. A stage's permeate meter is likely at fault."
        stage = replace(train.stages[0], permeate_flow=feed - train.concentrate_flow)
        train = replace(train, stages=[stage])
    return (
        train,
        f"{said}. The meter likely at fault is {quoted(log.columns[key])}, so the other two were used.",
    )
