"""A log of flux and transmembrane pressure, for plant analysis and step tests."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from retentate.core import units, water
from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.encoding import MAX_LEVELS, Encoded, encode_levels
from retentate.core.errors import InputError
from retentate.core.marks import recorded
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Column, Table
from retentate.declared.options import PressureLogOptions
from retentate.flux_model.domain.logs.alignment import (
    Tag,
    on_rows_of,
    on_shared_rows,
    reference_tag,
    shares_rows,
)
from retentate.flux_model.domain.logs.cleaning import as_gauge, cleaned, columns_among, with_clock
from retentate.flux_model.domain.logs.spikes import frozen_readings
from retentate.flux_model.domain.logs.suction import gauge_of
from retentate.flux_model.domain.logs.timeline import Timeline, in_time_order

_DERIVED_TMP = "TMP from the gauges"
# A plant's water warms and cools slowly, so its thermometer may drop out for this long.
_TEMPERATURE_GAP_MIN = 12 * 60.0  # chosen by judgement


@dataclass(frozen=True)
class PressureLog:
    """Readings in time order. Flux and pressure are positive during filtration.

    Attributes:
        time_min: From the first reading; row numbers if there is no time column.
        flux, tmp: In LMH and bar where their units are known, and otherwise as logged.
        to_20c: Multiplies a permeability to give it at 20 °C; 1 with no temperature.
        table: The log, less what was set aside.
        status: What the plant's record says that it was doing, if it has one.
        silent_min: How long the log goes on after the last reading that can be used.
        suction: Whether the pressure was logged as falling with the flux.
        gauge_zero: The reading from which a suction gauge's TMP was measured.
        logged_tmp_unit: The unit of the first pressure column.
        timeline, zero_min: The log's clock, and the first reading's time on it.
    """

    time_min: Floats
    flux: Floats
    tmp: Floats
    to_20c: Floats
    flux_unit: str
    tmp_unit: str
    time_zero: str
    table: Table
    silent_min: float = 0.0
    status: Encoded | None = None
    suction: bool = False
    logged_tmp_unit: str = ""
    timeline: Timeline | None = None
    zero_min: float = 0.0
    gauge_zero: float = 0.0


def pressure_log(
    table: Table, options: PressureLogOptions, status: str = "", *, is_long: bool = False
) -> PressureLog:
    """Cleans a table's flux, TMP and temperature, and aligns them in time. `status` names a column.

    `is_long` says that nobody holds the pressure still for a test, so that a gauge which does has frozen.
    """
    table, time = with_clock(table, options.time, options.interval_min)
    if bool(options.pressure) == (options.feed_pressure_bar is not None):
        raise InputError(
            f"Give either {option('pressure')} for the TMP, or the gauges, from {option('feed_pressure')}."
        )
    gauges = (
        options.feed_pressure_bar,
        options.retentate_pressure_bar,
        options.permeate_pressure_bar,
    )
    if not (pressures := columns_among(table, [options.pressure, *gauges])):
        raise InputError(
            f"Name a column for at least one gauge, such as {option('feed_pressure')}."
        )
    logged_unit = table.column(pressures[0]).unit
    used = [table.find(options.flux), *pressures, *columns_among(table, [options.temperature_degc])]
    table = as_gauge(cleaned(table, time, used, options.temperature_degc), options.pressure)
    timeline = Timeline.of(table, time) if time else None
    minutes = timeline.minutes if timeline else np.arange(float(len(table.rows)))
    pressure = pressures[0]
    if not options.pressure:
        table, pressure = _with_tmp(table, minutes, *gauges), _DERIVED_TMP
    names = [used[0], pressure]
    flux, flux_unit = _flux(table, options)
    tmp_unit = "bar" if table.column(pressure).unit else ""
    tmp = table.numbers(pressure, "bar(g)" if tmp_unit else None)

    wanted = timeline.between(options.start, options.until) if timeline else np.isfinite(minutes)
    tags = [Tag.of(table, name, minutes, v) for name, v in zip(names, (flux, tmp), strict=True)]
    # Each tag is checked in the file's order, before reading one at the other's times hides it.
    for name, values in zip(names, (flux, tmp), strict=True):
        in_time_order(table, minutes, np.flatnonzero(wanted & np.isfinite(values)), [name, *used])
    tags = [tags[0].with_steps_detected(tags[1]), tags[1].with_steps_detected(tags[0])]
    base = reference_tag(tags) if timeline else tags[0]
    if timeline and not (shares_rows(*tags) and shares_rows(*tags[::-1])):
        flux, tmp = (on_rows_of(base, tag, len(minutes)) for tag in tags)
        slower, other = names if base is tags[0] else names[::-1]
        table = table.noting(f"{quoted(other)} was read at the times of {quoted(slower)}.")
    celsius = temperature_c(table, options.temperature_degc, minutes)

    def flagged(rows: Integers) -> Flags:
        flags = np.zeros(len(minutes), dtype=bool)
        flags[rows] = True
        return flags

    rows = base.rows[wanted[base.rows]]
    own = names[base is tags[1]]
    marked = np.any([table.columns[name].marked for name in names], axis=0)
    for absent, lack in (
        (np.isnan(flux + tmp), "flux or pressure"),
        (np.isnan(celsius), "temperature"),
    ):
        lacking = flagged(rows) & absent
        table = recorded(table, own, lacking & ~marked, f"with no {lack} near their time")
        rows = rows[~lacking[rows]]
    if len(rows) < 3 or not (flux[rows] > 0).any():
        raise InputError(
            f"{table.source} needs three rows with a pressure, some with positive flux."
        )
    repeats = flagged(rows[1:][np.diff(minutes[rows]) == 0])
    table = recorded(table, own, repeats, "at the same time as the one before")
    rows = rows[~repeats[rows]]
    if (
        is_long
        and (frozen := frozen_readings(tmp[rows]) & (flux[rows] > flux[rows].max() / 10)).any()
    ):
        table = recorded(table, pressure, flagged(rows[frozen]), "frozen at one value")
        rows = rows[~frozen]
    flux, tmp = flux[rows], tmp[rows]
    # The noise of an idle meter would otherwise pass for filtration.
    if flux.sum() < 0 and (flux < 0).sum() > (flux > 0).sum():
        raise InputError(
            f"{table.describe(options.flux)} is mostly negative. Flux must be positive during "
            "filtration, and empty where it is missing."
        )
    states = _status(table, status, minutes, base, rows) if status else None
    gauge = gauge_of(minutes[rows], flux, tmp, states)
    tmp = gauge.zero - tmp if gauge.is_suction else tmp
    table = table.noting(gauge.note) if gauge.note else table
    last_min = max(minutes[tag.rows[wanted[tag.rows]]].max(initial=-np.inf) for tag in tags)
    return PressureLog(
        minutes[rows] - minutes[rows[0]],
        flux,
        tmp,
        water.factor_to_20c(celsius[rows]),
        flux_unit,
        tmp_unit,
        timeline.describe(minutes[rows[0]]) if timeline else "",
        table,
        float(last_min - minutes[rows[-1]]),
        states,
        gauge.is_suction,
        logged_unit,
        timeline,
        float(minutes[rows[0]]),
        gauge.zero,
    )


def _with_tmp(table: Table, minutes: Floats, *gauges: float | str | None) -> Table:
    """Adds the mean of the feed and retentate gauges, less the permeate's."""
    names = columns_among(table, gauges)
    # Gauges with no unit must at least share it.
    unit = (
        "bar(g)"
        if any(table.column(n).unit for n in names)
        or any(isinstance(g, float) and g for g in gauges)
        else None
    )
    read = on_shared_rows(table, minutes, {name: table.numbers(name, unit) for name in names})
    feed, retentate, permeate = (
        read[table.find(g)] if isinstance(g, str) else g or 0.0 for g in gauges
    )
    tmp = (feed if gauges[1] is None else (feed + retentate) / 2) - permeate
    derived = Column(pa.array(tmp, from_pandas=True), "bar" if unit else "")
    return table.with_columns({_DERIVED_TMP: derived})


def _flux(table: Table, options: PressureLogOptions) -> tuple[Floats, str]:
    unit = table.column(options.flux).unit
    if units.convertible(unit, "LMH"):
        return table.numbers(options.flux, "LMH"), "LMH"
    if not (area_m2 := options.area_m2):
        return table.numbers(options.flux), unit
    if units.convertible(unit, "kg/h"):  # plants meter water in tonnes
        flow_l_h = table.numbers(options.flux, "kg/h") * 1000 / water.density_kg_m3(20.0)
        return flow_l_h / area_m2, "LMH"
    return table.numbers(options.flux, "L/h") / area_m2, "LMH"


def temperature_c(table: Table, given: float | str | None, minutes: Floats) -> Floats:
    """Returns the temperature (n,) at each time, from a column or a constant. Without one it is 20 °C."""
    if not isinstance(given, str):
        return np.full(len(minutes), 20.0 if given is None else given)
    tag = Tag.of(table, given, minutes, table.numbers(given, "degC"))
    values = tag.interpolated_at(minutes, _TEMPERATURE_GAP_MIN)
    if np.isnan(values).all() or ((values < 0) | (values >= 100)).any():
        raise InputError(
            f"{option('temperature')} is mostly empty or outside 0 to 100 °C. Check its unit."
        )
    return values


def _status(table: Table, name: str, minutes: Floats, base: Tag, rows: Integers) -> Encoded:
    status = encode_levels(table, name, MAX_LEVELS)
    values = status.values
    # With a single label, an empty cell is the other state. With more, it is no change.
    if len(status.levels) > 1:
        values = on_rows_of(base, Tag.of(table, name, minutes, values), len(values), is_state=True)
    return replace(status, values=values[rows])
