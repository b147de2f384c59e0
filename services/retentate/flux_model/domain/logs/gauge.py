"""Which way a gauge reads, and where its zero is. TMP is measured from the reading at no flow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from retentate.core import units
from retentate.core.arrays import Flags, Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.roles import Claim, claim
from retentate.core.table import Table
from retentate.flux_model.domain.logs.states import FLOWING_SHARE, lasting
from retentate.membrane.series import block_medians, fit_line, spells

_MIN_IDLE_READINGS = 10  # fewer may all be from a pump that is still stopping


@dataclass(frozen=True)
class Gauge:
    """The pressure that is shown is `sign` × (reading - `zero`), and the TMP is that less `offset`.

    A small offset stays in what is shown, since the plant's limits are set on this gauge.
    """

    sign: float
    zero: float = 0.0
    offset: float = 0.0
    note: str = ""


def gauge_of(
    time_min: Floats,
    flux: Floats,
    reading: Floats,
    resting: Flags | bool,
    atmospheres: Sequence[float] = (),
) -> Gauge:
    """Takes the zero from the pauses. `resting` marks those that the plant's status names.

    `atmospheres` are what the gauge may read in the open air, if it is absolute.
    """
    top = np.quantile(flux[flux > 0], 0.9)
    flowing, idle = flux > FLOWING_SHARE * top, np.abs(flux) < top / 20
    working = float(np.median(reading[flowing]))
    plain = Gauge(-1.0 if working < 0 else 1.0)
    if idle.sum() < _MIN_IDLE_READINGS or not working:
        return plain
    # A meter may read nothing in a backwash too, but no backwash lasts over three minutes.
    sure = idle & (resting | lasting(idle, time_min, 3.0))
    is_sure = sure.sum() >= _MIN_IDLE_READINGS
    rest = float(np.median(reading[sure if is_sure else idle]))
    if -FLOWING_SHARE <= rest / working <= 0.4:
        return replace(plain, offset=plain.sign * rest)
    # A valve may hold the pressure in a pause. A head of water is told by the reading falling from it.
    is_head = any(0.75 < rest / air < 1.4 for air in atmospheres) or _sinks(reading, flowing)
    if not (rest / working < 0.7 if working < 0 else rest > working and is_head):
        return plain
    # A head stays as it is, while a backwash needs more pressure as the membrane fouls.
    moved = [np.ptp(block_medians(v, len(v) // 5 + 1)) for v in (reading[idle], reading[flowing])]
    if is_sure or working > 0 or moved[0] < 0.15 * moved[1]:
        note = (
            "The gauge reads far from zero at rest, and falls under suction. TMP was measured from "
            "the reading at rest."
        )
        return Gauge(-1.0, rest, note=note)
    return replace(
        plain,
        note="In the short pauses the gauge reads far from zero, which was taken as a backwash. If "
        f"that reading is a head of water instead, give its value as {option('feed_pressure')}, "
        f"and the gauge's column as {option('permeate_pressure')}.",
    )


def gauge_of_steps(flux: Floats, reading: Floats, from_pauses: Gauge) -> Gauge:
    """Where pauses show no zero, takes it from the line through the first steps (n,) of a test."""
    flowing = flux > flux.max() / 50
    flux, reading = (block_medians(v[flowing], flowing.sum() // 40 + 1) for v in (flux, reading))
    top = int(np.argmax(flux >= np.quantile(flux, 0.9)))
    first = np.flatnonzero(flux[: top + 1] <= (flux[0] + 2 * flux[top]) / 3)
    if from_pauses.zero or from_pauses.offset or flux[top] < 1.3 * flux[0] or not np.ptp(reading):
        return from_pauses
    first = first if np.ptp(flux[first]) > flux[top] / 20 else np.array([0, top])
    line, sign = fit_line(flux[first], reading[first]), 1.0 if reading[top] >= reading[0] else -1.0
    if sign * reading[0] > 0 and sign == from_pauses.sign:
        # The gauge's own zero is near enough, unless four steps lie on a line that misses it.
        is_straight = (
            line.r2 > 0.9998 and len(np.unique(np.round(20 * flux[first] / flux[top]))) >= 4
        )
        return replace(from_pauses, offset=sign * line.intercept if is_straight else 0.0)
    zero = min(sign * line.intercept, (sign * reading).min() - np.ptp(reading) / 50)
    note = (
        "The gauge does not start from zero. Its zero was found by extending the first steps to no "
        "flow, and TMP was measured from there."
    )
    return Gauge(sign, sign * zero, note=note)


def _sinks(reading: Floats, flowing: Flags) -> bool:
    """Whether the reading mostly falls in a spell of flow, as suction does while a membrane fouls."""
    starts, ends = spells(flowing)
    quarter = (ends - 1 - starts) // 4
    changes = (reading[ends - 1 - quarter] - reading[starts + quarter])[
        (quarter > 0) & flowing[starts]
    ]
    return bool(len(changes) > 2 and np.mean(np.sign(changes)) < -3 / np.sqrt(len(changes)))


def as_gauge(table: Table, name: str | None) -> Table:
    """Settles what an absolute unit means on the column of transmembrane pressure.

    A controller that subtracts two absolute gauges may label the difference as they are. Under one
    atmosphere, that is told from a suction gauge by the column's name.
    """
    if not name or not units.is_absolute_pressure(unit := table.column(name).unit):
        return table
    is_difference = (
        claim("pressure", name, unit) == Claim.CERTAIN
        or claim("pressure_drop", name, unit) >= Claim.NAMED
    )
    gauge_bar = table.numbers(name, "bar(g)")
    # The weather moves a gauge that is open to the air by 0.02 bar.
    under_share = (gauge_bar < -0.02).sum() / max(np.isfinite(gauge_bar).sum(), 1)
    if not is_difference or under_share <= 0.25:
        return table.noting(
            f"{quoted(name)} is an absolute pressure, so one standard atmosphere was subtracted."
        )
    if under_share < 0.75:
        raise InputError(
            f"{table.describe(name)} is in {unit}, an absolute unit, and passes through one "
            "atmosphere. If the column is a pressure difference, give it a plain unit, as in "
            f"{option('units', f'{name}=psi')}."
        )
    values = pa.array(table.numbers(name, "bar"), from_pandas=True)
    return table.with_columns(
        {name: replace(table.column(name), values=values, unit="bar")}
    ).noting(
        f"{quoted(name)} is under one atmosphere, so it was taken as a difference, although "
        f"{unit} is an absolute unit."
    )
