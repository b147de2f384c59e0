"""A filtration run, from a table and what the user says about it."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units, water
from retentate.core.arrays import Floats, Integers
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.table import Table
from retentate.flux_model.domain.screening import flow_level
from retentate.flux_model.domain.series import FluxSeries, series_from_flux, series_from_volume
from retentate.flux_model.domain.timeline import Timeline, in_time_order

MIN_VALUES = 5


@dataclass(frozen=True)
class LogOptions:
    """The text fields of the PermeateLog message, where each is explained."""

    time: str = ""
    flux: str = ""
    mass: str = ""
    volume: str = ""
    area: str = ""
    start: str = ""
    until: str = ""
    window: str = ""
    pressure: str = ""
    temperature: str = ""
    density: str = ""


class Run:
    """The chosen stretch of a log, in time order.

    Attributes:
        time_min: From `origin_min` on the timeline. Distinct and rising.
        readings: Flux in LMH, or cumulative permeate in L/m² if `cumulative`.
        blank_rows: The file's rows that were left out for lack of a time or a reading.
    """

    def __init__(self, table: Table, options: LogOptions) -> None:
        self.table, self.options = table, options
        column = options.flux or options.mass or options.volume
        if not options.time or not column:
            raise InputError(
                "Name the time column with --time, and one of --flux, --mass, --volume."
            )
        self.cumulative = not options.flux
        self.area_m2 = (
            units.positive_quantity(options.area, "m2", "--area") if options.area else None
        )
        self.window_min = (
            units.positive_quantity(options.window, "min", "--window") if options.window else None
        )
        self.timeline = Timeline.of(table, options.time)
        self._rows = self._select(np.isfinite(table.numbers(column)))
        self._row_time_min = self.timeline.minutes[self._rows] - self.origin_min
        self.time_min, self.readings = self._distinct(self._permeate(column))

    def series(self) -> FluxSeries:
        if not self.cumulative:
            series = series_from_flux(self.time_min, self.readings)
        else:
            series = series_from_volume(self.time_min, self.readings, self.window_min)
            rates = np.nan_to_num(series.flux_lmh)
            if (
                len(rates)
                and np.quantile(rates, 0.8) < 0
                and flow_level(-rates) > flow_level(rates)
            ):
                raise InputError(
                    f"{self.table.describe(self.options.mass or self.options.volume)} falls. "
                    "It should be the permeate collected so far."
                )
        if series.kept.sum() < MIN_VALUES:
            raise InputError(
                f"{self.table.source} gives only {series.kept.sum()} usable flux values, and a "
                f"fit needs {MIN_VALUES}. Check that permeate flows between --from and --until"
                + (", or shorten --window." if self.cumulative else ".")
            )
        return series

    def condition(self, text: str, unit: str | None, what: str, at_min: Floats) -> Floats:
        """Returns a quantity, or a column interpolated to the given times."""
        if not self.is_column(text):
            value = (
                units.quantity(text, unit, what) if unit else units.split_quantity(text, what)[0]
            )
            return np.full(len(at_min), value)
        values = self.table.numbers(text, unit)[self._rows]
        known = np.isfinite(values)
        if not known.any():
            raise InputError(f"{self.table.describe(text)} is empty during the run.")
        return np.interp(at_min, self._row_time_min[known], values[known])

    def is_column(self, text: str) -> bool:
        return self.table.has(text) or not units.is_quantity(text)

    def temperature_c(self, at_min: Floats) -> Floats | None:
        if not self.options.temperature:
            return None
        values = self.condition(self.options.temperature, "degC", "--temperature", at_min)
        if not (values.min() >= 0 and values.max() <= 100):
            raise InputError(
                f"--temperature {quoted(self.options.temperature)} gives "
                f"{values[np.abs(values - 50).argmax()]:.4g} °C, but water is liquid from 0 to 100."
            )
        return values

    def pressure_bar(self, at_min: Floats) -> Floats | None:
        if not self.options.pressure:
            return None
        values = self.condition(self.options.pressure, "bar", "--pressure", at_min)
        if np.median(values) <= 0:
            raise InputError(
                f"--pressure {quoted(self.options.pressure)} must be positive. Give a suction "
                "pressure without its sign."
            )
        return np.where(values > 0, values, np.nan)

    def _select(self, has_reading: np.typing.NDArray[np.bool_]) -> Integers:
        minutes, options = self.timeline.minutes, self.options
        complete = has_reading & np.isfinite(minutes)
        if not complete.any():
            raise InputError(f"No row of {self.table.source} has both a time and a reading.")
        first, last = minutes[complete].min(), minutes[complete].max()
        start = self.timeline.locate(options.start, "--from") if options.start else None
        self.origin_min = float(first) if start is None else start
        end = self.timeline.locate(options.until, "--until", start) if options.until else last
        inside = (minutes >= self.origin_min - 1e-7) & (minutes <= end + 1e-7)
        self.blank_rows: list[int] = self.table.rows[
            ~complete & (inside | np.isnan(minutes) | (start is None and minutes < first))
        ].tolist()
        rows = np.flatnonzero(complete & inside)
        if len(np.unique(minutes[rows])) < 2:
            raise InputError(
                f"{self.table.source} has fewer than two times in the chosen stretch. It runs from "
                f"{self.timeline.describe(first)} to {self.timeline.describe(last)}."
            )
        return in_time_order(self.table, minutes, rows)

    def _permeate(self, column: str) -> Floats:
        given = self.table.column(column).unit
        if self.options.flux:
            forms = [("LMH", False, False), ("kg/m2/h", True, False)]
            forms += [("L/h", False, True), ("kg/h", True, True)]
        elif self.options.mass:
            forms = [("g" if not given else "kg", True, True), ("kg/m2", True, False)]
        else:
            forms = [("mL" if not given else "L", False, True), ("L/m2", False, False)]
        unit, is_mass, needs_area = next(
            (form for form in forms if units.convertible(given, form[0])), forms[0]
        )
        values = self.table.numbers(column, unit)[self._rows]
        if needs_area:
            if self.area_m2 is None:
                raise InputError('Give the membrane area, as in --area "3.77 cm2".')
            values = values / self.area_m2
        return values / self._density_kg_l() if is_mass else values

    def _density_kg_l(self) -> float:
        if self.options.density:
            return units.positive_quantity(self.options.density, "kg/L", "--density")
        temperature_c = self.temperature_c(self._row_time_min)
        typical_c = 20.0 if temperature_c is None else float(np.median(temperature_c))
        return water.density_kg_m3(typical_c) / 1000

    def _distinct(self, values: Floats) -> tuple[Floats, Floats]:
        """Averages readings that share a time stamp."""
        # Rounding removes the dust of subtracting large timestamps.
        times = np.maximum(np.round(self._row_time_min, 7), 0)
        distinct, group, counts = np.unique(times, return_inverse=True, return_counts=True)
        if self.cumulative:  # the middle one, since a mean would smear a spike or an emptying
            return distinct, values[np.cumsum(counts) - 1 - counts // 2]
        return distinct, np.bincount(group, values) / counts
