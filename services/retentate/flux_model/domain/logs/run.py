"""The log of a bench run: its permeate, as flux or as a total, and the conditions."""

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.roles import ROLES, Claim, claim
from retentate.core.table import Column, Table
from retentate.core.units import Quantity
from retentate.core.wording import counted, figure
from retentate.declared.options import PermeateLogOptions
from retentate.flux_model.domain.logs.alignment import longest_step_min
from retentate.flux_model.domain.logs.description import Description
from retentate.flux_model.domain.logs.flux import FluxSeries, series_from_flux, series_from_volume
from retentate.flux_model.domain.logs.log import Given, Log
from retentate.flux_model.domain.logs.lots import is_dripping, misread, telling_rows
from retentate.membrane.permeate import window_rates
from retentate.membrane.series import spells

MIN_VALUES = 5  # flux values: a law has up to three parameters, and its noise needs two more


class Run(Log):
    """`readings` are flux in LMH, or the permeate so far in L/m² if `cumulative`, at `reading_min`."""

    def __init__(
        self,
        table: Table,
        options: PermeateLogOptions,
        slow: Given | None = None,
        *,
        is_whole: bool = True,
        needs_time: bool = True,
    ) -> None:
        """`slow` has further channels. `is_whole` is false for one phase of a longer log.

        Unless it `needs_time`, rows of flux with no times are separate points.
        """
        if isinstance(options.flux, Quantity):  # the value that a pump was set to
            column = Column(
                pa.array(np.full(len(table.rows), options.flux.value)), options.flux.unit
            )
            table, options = (
                table.with_columns({str(options.flux): column}),
                replace(options, flux=str(options.flux)),
            )
        # A log that is only a balance's lines needs no column named.
        time = options.time and table.find(options.time)
        others = [
            n for n, column in table.columns.items() if n != time and column.type != "timestamp"
        ]
        is_weight = len(others) == 1 and units.convertible(table.columns[others[0]].unit, "g")
        if is_weight and not (options.flux or options.mass or options.volume):
            options = replace(options, mass=others[0])
        self.options = options
        role = next((role for role in ("flux", "mass", "volume") if getattr(options, role)), "")
        if not (
            role and (options.time or options.interval_min or (role == "flux" and not needs_time))
        ):
            raise InputError(
                f"Name the time column with {option('time')}, or give {option('interval')}. Name the "
                f"readings with one of {option('flux')}, {option('mass')} and {option('volume')}."
            )
        conditions = {"pressure": options.pressure_bar, "temperature": options.temperature_degc}
        super().__init__(
            table, options, {role: getattr(options, role)}, {**conditions, **(slow or {})}
        )
        self.cumulative = role != "flux"
        self.area_m2 = options.area_m2
        self.column = self.columns[role]
        if self.unit(role) not in ROLES[role].units:
            self.require_unit(role, {"flux": "LMH", "mass": "g", "volume": "mL"}[role])
        self.require_unit("pressure", "bar")
        self._require_one_run()
        if options.start:
            self.count_from(self.timeline.locate(options.start, option("start")))
        elif role == "flux" and self.is_timed:
            self._count_from_missing_start()
        values = self.per_area(role, self.area_m2, options.density_kg_l)
        firsts, ends = spells(time_min := np.maximum(self.time_min, 0))
        self.reading_min, counts = time_min[firsts], ends - firsts
        # Readings that share a time are averaged, but a mean of totals would smear an emptying.
        middles = values[firsts + (counts - 1) // 2]
        self.readings = middles if self.cumulative else np.add.reduceat(values, firsts) / counts
        if not self.cumulative and self.is_timed and is_dripping(self.readings):
            self.cumulative, gains = True, self.readings[1:] * np.diff(self.reading_min) / 60
            self.readings = np.r_[0, np.cumsum(gains)]
            self.note(
                "The logged flow comes in single drops, so the drops were added up to a volume."
            )
        if self.cumulative and self._is_falling():
            self._take_as_feed(role, self[role])
        elif self.cumulative and is_whole and self._counts_from_zero():
            self.reading_min = np.r_[0, self.reading_min + self.origin_min]
            self.readings = np.r_[0, self.readings]
            self.count_from(0.0)
            self.note(
                "The log has no row for time zero. The run was taken to start at time zero, with "
                "no permeate."
            )

    @cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """The minutes and the L/m² of the cumulative readings that say what has passed."""
        rows = telling_rows(self.reading_min, self.readings)
        if len(wild := rows[misread(self.reading_min[rows], self.readings[rows])]):
            self.note(
                f"{counted(len(wild), 'reading')} of {quoted(self.column)} did not agree with the "
                "readings before and after, and went unused. The first is at "
                f"{figure(self.reading_min[wild[0]])} min."
            )
        rows = np.setdiff1d(rows, wild, assume_unique=True)
        return self.reading_min[rows], self.readings[rows]

    @cached_property
    def series(self) -> FluxSeries:
        """The screened flux, over windows if the readings are cumulative."""
        if self.cumulative:
            return series_from_volume(*self.totals, self.options.window_min)
        return series_from_flux(self.reading_min, self.readings)

    @cached_property
    def kept(self) -> tuple[Floats, Floats]:
        """The minutes and the flux of the values that describe the membrane."""
        series = self.series
        if series.kept.sum() < MIN_VALUES:
            raise InputError(
                f"{self.table.source} gives only {series.kept.sum()} usable flux values, and a fit needs "
                f"{MIN_VALUES}. Check that permeate flows between {option('start')} and {option('until')}"
                + (f", or set another {option('window')}." if self.cumulative else ".")
            )
        # From the tightest membrane at a low pressure, to an open sieve.
        if not 1e-4 < (usual_lmh := np.median(series.flux_lmh[series.kept])) < 1e8:
            raise InputError(
                f"{self.table.describe(self.column)} gives a flux of {usual_lmh:.2g} LMH, which no "
                "membrane has. Check the unit of that column, the unit of time, and "
                f"{option('area')}."
            )
        return series.time_min[series.kept], series.flux_lmh[series.kept]

    @cached_property
    def description(self) -> Description:
        return Description(self.kept[1], self.pressure_bar(self.kept[0]), self.series)

    @cached_property
    def after_step(self) -> "Run":
        """The run from its last large step on, with all before that as a pause. With none, the run itself."""
        if not (steps := self.description.large_steps):
            return self
        later = copy(self)
        del later.kept, later.description
        later.series = self.series.since(min(steps[-1][0], self.kept[0][-MIN_VALUES]))
        return later

    @property
    def lead_min(self) -> float:
        """How long a log of flux against elapsed time had run, by its own count, before its first reading."""
        is_elapsed = self.timeline.kind == "number" and not (self.options.start or self.cumulative)
        return (
            self.origin_min
            if is_elapsed and 0 < self.origin_min < self.reading_min[-1] / 4
            else 0.0
        )

    def pressure_bar(self, at_min: Floats, *, in_steps: bool = False) -> Floats | None:
        """A gauge that reads below zero is on the suction side. With no pressure there is no value."""
        if "pressure" not in self:
            return None
        values = self.at("pressure", at_min, in_steps=in_steps)
        if not (usual_bar := np.nanmedian(values)):
            raise InputError(
                f"{option('pressure')} is zero for most of the run. Check the column, or choose a "
                f"stretch with {option('start')} and {option('until')}."
            )
        return np.where(values * usual_bar > 0, np.abs(values), np.nan)

    def blank_rows(self) -> list[int]:
        """Returns the file's rows that lack a time or a reading, unless most do, as other tags' rows."""
        column, minutes = self.table.columns[self.column], self.timeline.minutes
        wanted = self.timeline.between(self.options.start, self.options.until) | np.isnan(minutes)
        blank = np.flatnonzero(
            np.isnan(self.table.numbers(self.column) + minutes) & wanted & ~column.marked
        )
        are_its_own = 2 * len(blank) < len(self.rows) or len(self.table.columns) < 3
        return [self.table.locate(index)[1] for index in blank] if are_its_own else []

    def _count_from_missing_start(self) -> None:
        """A run whose first value or two are missing still began at its first row."""
        minutes = self.timeline.minutes
        earlier = minutes[minutes < self.origin_min]
        if 0 < len(earlier) <= 2 and self.origin_min - earlier.min() <= 2.1 * np.median(
            np.diff(self.time_min)
        ):
            self.count_from(earlier.min())

    def _counts_from_zero(self) -> bool:
        """Whether only the row of zeros is missing, so that the first amount matches the first time."""
        time_min, amounts = self.reading_min, self.readings
        is_elapsed = self.timeline.kind == "number" or self.timeline.unit.lower().startswith("m")
        if self.options.start or not is_elapsed or not 0 < self.origin_min < 0.55 * time_min[-1]:
            return False
        row = max(int(np.searchsorted(time_min, max(self.origin_min, time_min[-1] / 50))), 1)
        in_as_long = (amounts[row] - amounts[0]) / time_min[row] * self.origin_min
        return bool(in_as_long / 2 < amounts[0] < 5 * in_as_long)

    def _is_falling(self) -> bool:
        """Whether the total goes down, apart from jumps such as a refill or the vessel being put on."""
        every, window_min = len(self.readings) // 20_000 + 1, np.ptp(self.reading_min) / 60
        rates = window_rates(
            self.reading_min[::every], self.readings[::every], window_min
        ).rate_per_min
        rates = rates[np.isfinite(rates)][int(len(rates) > 5) :]
        moving = (
            rates[np.abs(rates) > np.quantile(np.abs(rates), 0.9) / 10] if len(rates) else rates
        )
        return bool(rates.sum() < 0 and (moving < 0).sum() > 0.7 * (moving > 0).sum())

    def _take_as_feed(self, role: str, amount_kg: Floats) -> None:
        """A column that is not named as a feed must look like one: 50 g or more, long and steady."""
        unit = self.table.columns[self.column].unit
        is_named = claim("feed_left", self.column, unit) >= Claim.NAMED or np.median(amount_kg) < 0
        # A feed gains only by a refill, whereas portions that were weighed apart scatter both ways.
        is_steady = np.mean(np.diff(amount_kg[:: max(len(amount_kg) // 30, 1)]) > 0) <= 0.1
        is_like = is_steady and len(amount_kg) >= 20 and amount_kg.max() >= 0.05
        if not (is_named or (is_like and claim(role, self.column, unit) < Claim.CERTAIN)):
            raise InputError(
                f"{self.table.describe(self.column)} falls, but it should be the permeate collected "
                "so far. If each value is one portion, add the portions up. If the column is the "
                "feed that is left, put `feed` in its name."
            )
        self.note(
            f"{quoted(self.column)} falls, so it was taken as the feed. What the feed lost was "
            "taken as the permeate."
        )
        self.readings = self.readings[0] - self.readings

    def _require_one_run(self) -> None:
        """A folder's files are one run only if each starts where the last one stopped."""
        minutes = self.time_min if self.table.files else np.zeros(1)
        for gap in np.flatnonzero(
            np.diff(minutes) > max(longest_step_min(minutes), minutes[-1] / 20)
        ):
            earlier, later = (self.table.locate(row)[0] for row in self.rows[gap : gap + 2])
            if earlier != later:
                raise InputError(
                    f"{later} starts {figure(minutes[gap + 1] - minutes[gap])} min after {earlier} "
                    "ends, so they are not one run. Give one of them, or use `flux compare`."
                )
