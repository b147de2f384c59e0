"""A log of flux and transmembrane pressure, for plant analysis and step tests."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units, water
from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.table import Table
from retentate.flux_model.domain.timeline import Timeline, in_time_order


@dataclass(frozen=True)
class PressureOptions:
    """The text fields of the PressureLog message, where each is explained."""

    time: str = ""
    flux: str = ""
    pressure: str = ""
    temperature: str = ""
    area: str = ""
    start: str = ""
    until: str = ""


@dataclass(frozen=True)
class PressureLog:
    """Readings in time order. Flux and pressure are positive during filtration.

    Attributes:
        time_min: From the first reading; row numbers if there is no time column.
        flux, tmp: In LMH and bar where their units are known, and otherwise as logged.
        to_20c: Multiplies a permeability to give it at 20 °C; 1 with no temperature.
        rows: Each reading's position in the table.
        suction: Whether the pressure was logged as negative.
    """

    time_min: Floats
    flux: Floats
    tmp: Floats
    to_20c: Floats
    flux_unit: str
    tmp_unit: str
    rows: Integers
    time_zero: str
    suction: bool = False


def pressure_log(table: Table, options: PressureOptions) -> PressureLog:
    if not options.flux or not options.pressure:
        raise InputError("Name the columns of flux and pressure with --flux and --pressure.")
    flux_unit = table.column(options.flux).unit
    flux = table.numbers(options.flux)
    if options.area and not units.convertible(flux_unit, "LMH"):
        area_m2 = units.positive_quantity(options.area, "m2", "--area")
        flux, flux_unit = table.numbers(options.flux, "L/h") / area_m2, "LMH"
    elif units.convertible(flux_unit, "LMH"):
        flux, flux_unit = table.numbers(options.flux, "LMH"), "LMH"
    tmp_unit = "bar" if table.column(options.pressure).unit else ""
    tmp = table.numbers(options.pressure, tmp_unit or None)

    timeline = Timeline.of(table, options.time) if options.time else None
    minutes = timeline.minutes if timeline else np.arange(float(len(flux)))
    usable = np.isfinite(flux + tmp + minutes)
    if timeline and usable.any():
        start = timeline.locate(options.start, "--from") if options.start else None
        end = timeline.locate(options.until, "--until", start) if options.until else np.inf
        usable &= (minutes >= (-np.inf if start is None else start)) & (minutes <= end)
    if usable.sum() < 3 or not (flux[usable] > 0).any():
        raise InputError(
            f"{table.source} needs three rows with a pressure, some with positive flux."
        )
    rows = in_time_order(table, minutes, np.flatnonzero(usable))
    rows = rows[np.r_[True, np.diff(minutes[rows]) > 0]]
    flux, tmp = flux[rows], tmp[rows]
    # The noise of an idle meter would otherwise pass for filtration.
    if flux.sum() < 0 and (flux < 0).sum() > (flux > 0).sum():
        raise InputError(
            f"{table.describe(options.flux)} is mostly negative. Flux must be positive during "
            "filtration, and empty where it is missing."
        )
    if suction := bool(np.average(tmp, weights=np.maximum(flux, 0)) < 0):
        tmp = -tmp
    return PressureLog(
        minutes[rows] - minutes[rows[0]],
        flux,
        tmp,
        water.factor_to_20c(_temperature_c(table, options.temperature, rows)),
        flux_unit,
        tmp_unit,
        rows,
        timeline.describe(minutes[rows[0]]) if timeline else "",
        suction,
    )


def _temperature_c(table: Table, text: str, rows: Integers) -> Floats:
    if not text:
        return np.full(len(rows), 20.0)
    if table.has(text) or not units.is_quantity(text):
        values = table.numbers(text, "degC")[rows]
    else:
        values = np.full(len(rows), units.quantity(text, "degC", "--temperature"))
    # A sensor that drops out reads nonsense for a while.
    sound = np.flatnonzero((values > 0) & (values < 100))
    if len(sound) < len(values) / 2 and len(sound) < np.isfinite(values).sum() / 2 + 1:
        raise InputError(
            f"--temperature {quoted(text)} is mostly outside 0 to 100 °C. Check its unit."
        )
    return np.interp(np.arange(len(values)), sound, values[sound])
