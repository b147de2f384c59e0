"""The one log that every analysis of readings over time starts from."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from retentate.core import units
from retentate.core.arrays import Flags, Floats
from retentate.core.calendar import DAY_MIN, Calendar
from retentate.core.errors import InputError
from retentate.core.marks import recorded
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.roles import ROLES, unit_for
from retentate.core.table import Table
from retentate.flux_model.domain.logs.alignment import Tag, on_rows_of, reference_tag, shares_rows
from retentate.flux_model.domain.logs.cleaning import cleaned, with_clock
from retentate.flux_model.domain.logs.gauge import as_gauge
from retentate.flux_model.domain.logs.timeline import Clock, Timeline, require_one_clock
from retentate.flux_model.domain.logs.unnamed import noting_thermometers
from retentate.membrane import water

Otherwise = TypeVar("Otherwise")
Given = Mapping[str, object]  # by role, a column's name, a Quantity, a number in its unit, or None


class Log:
    """A table's chosen stretch, cleaned and in time order, with a channel for each role.

    A channel's key is its role, followed by a number if it belongs to a stage.

    Attributes:
        table: The table, with a record of what was set aside and why.
        rows: The table's row (n,) for each time.
        time_min: Rising, from `origin_min` on the `timeline`. With no time column, they
            are the rows' numbers.
        silent_min: How long the table goes on after the last of them.
    """

    def __init__(self, table: Table, clock: Clock, paired: Given, slow: Given) -> None:
        """Reads the channels.

        Args:
            table: The user's table.
            clock: The options that name its time, and choose a stretch.
            paired: Channels that jump together when the rig changes state. Each row has the first two.
            slow: Channels that are interpolated, such as the temperature.
        """
        table, time = with_clock(table, clock)
        self.given = {key: v for key, v in {**paired, **slow}.items() if v is not None and v != ""}
        self.columns = {key: table.find(v) for key, v in self.given.items() if isinstance(v, str)}
        used, thermometer = list(self.columns.values()), self.columns.get("temperature")
        table = as_gauge(cleaned(table, time, used, thermometer), self.columns.get("pressure"))
        self.table = table if "temperature" in self.given else noting_thermometers(table)
        self.is_timed = bool(time)
        self.timeline = Timeline.of(table, time) if time else Timeline.counting(len(table.rows))
        minutes, wanted = self.timeline.minutes, self.timeline.between(clock.start, clock.until)

        tags = {key: self.tag(key) for key in paired if key in self.columns}
        names, leading = [self.columns[key] for key in tags][:2], list(tags)[:2]
        # Each tag is checked in the file's order, before reading one at the other's times hides it.
        for key, other, name in zip(leading, leading[::-1], names, strict=True):
            known = np.sort(tags[key].rows[np.isfinite(tags[key].values)], kind="stable")
            require_one_clock(table, minutes, known[wanted[known]], [name, *used])
            tags[key] = tags[key].with_steps_detected(tags[other])
        self.base = reference_tag([tags[key] for key in leading]) if time else tags[leading[0]]
        self._own = next(self.columns[key] for key in leading if tags[key] is self.base)
        self.rows, self._paired = self.base.rows[wanted[self.base.rows]], dict[str, Floats]()
        for key, tag in tags.items():
            is_moved = bool(time) and not shares_rows(tag, self.base)
            self._paired[key] = on_rows_of(self.base if is_moved else tag, tag, len(minutes))
            if is_moved:
                self.note(
                    f"{quoted(self.columns[key])} was read at the times of {quoted(self._own)}."
                )
        self._last_min = max(
            minutes[t.rows[wanted[t.rows]]].max(initial=-np.inf) for t in tags.values()
        )
        self.rows = self.rows[
            ~np.any([table.columns[name].marked[self.rows] for name in names], axis=0)
        ]
        self.count_from(0.0)
        self.drop(np.isnan(sum(self[key] for key in leading)), "with no reading to go with them")
        if len(np.unique(minutes[self.rows[:: max(len(self.rows) // 100, 1)]])) < 2:
            ends = (self.timeline.describe(end(minutes)) for end in (np.nanmin, np.nanmax))
            raise InputError(
                f"{table.source} has fewer than two times with {' and '.join(map(quoted, names))} "
                f"in the chosen stretch. The log runs from {' to '.join(ends)}. Choose a stretch "
                "within that."
            )
        self.count_from(minutes[self.rows[0]])

    def __contains__(self, key: str) -> bool:
        return key in self.given

    def __getitem__(self, key: str) -> Floats:
        """Returns a channel (n,) in `unit(key)`, with NaN where it is missing."""
        return self._paired[key][self.rows] if key in self._paired else self.at(key, self.time_min)

    def get(self, key: str, otherwise: Otherwise) -> Floats | Otherwise:
        return self[key] if key in self.given else otherwise

    def count_from(self, origin_min: float) -> None:
        self.origin_min = float(origin_min)
        # Rounding removes the floating-point error of subtracting large timestamps.
        self.time_min: Floats = np.round(self.timeline.minutes[self.rows] - origin_min, 7)

    @property
    def silent_min(self) -> float:
        return float(self._last_min - self.timeline.minutes[self.rows[-1]])

    @property
    def time_zero(self) -> str:
        return self.timeline.describe(self.origin_min) if self.is_timed else ""

    def unit(self, key: str) -> str:
        """Returns the role's unit that a column is held in, or else the one that was given."""
        if key not in self.columns:
            return str(getattr(self.given[key], "unit", ""))
        role, logged = key.split()[0], self.table.column(self.columns[key]).unit
        return (unit_for(role, logged) if role in ROLES else "") or logged

    def require_unit(self, key: str, unit: str) -> None:
        """Refuses a column whose unit is missing, or not of the kind of `unit`."""
        if key in self.columns:
            self.table.take(self.rows[:1]).numbers(str(self.given[key]), unit)

    def tag(self, key: str) -> Tag:
        name = self.columns[key]
        values = self.table.numbers(name, self.unit(key) or None)
        return Tag.of(self.table, name, self.timeline.minutes, values)

    def own_tag(self, key: str) -> Tag:
        """Leaves out readings beyond the chosen stretch, where the conditions may have differed."""
        return self.tag(key).within(self.origin_min, self.timeline.minutes[self.rows[-1]])

    def at(self, key: str, at_min: Floats, *, in_steps: bool = False) -> Floats:
        """Interpolates a channel at times (m,), but not across a long gap.

        Water changes slowly, so a gap is long from a tenth of the log, and in a log of days from 12 hours.
        With `in_steps`, a column that is mostly empty holds each value until the next.
        """
        if key not in self.columns:
            return np.full(
                len(at_min), getattr(self.given[key], "value", self.given[key]), dtype=float
            )
        tag, span_min = self.own_tag(key), float(self.time_min[-1])
        if in_steps and 2 * len(tag.rows) < len(self.rows):
            return tag.at(at_min, 1e-6, is_state=True)
        values = tag.interpolated_at(at_min, DAY_MIN / 2 if span_min > DAY_MIN else span_min / 10)
        if len(values) and np.isnan(values).all():
            raise InputError(f"{self.table.describe(self.columns[key])} is empty during the run.")
        if np.isnan(values).any():
            self.note(
                f"{quoted(self.columns[key])} has a long gap. Results that need this column are "
                "empty there."
            )
        return values

    def temperature_c(self, at_min: Floats, otherwise_c: float = 20.0) -> Floats:
        if "temperature" not in self:
            return np.full(len(at_min), otherwise_c)
        self.require_unit("temperature", "degC")
        values = self.at("temperature", at_min)
        if ((values < 0) | (values > 100)).any():
            raise InputError(
                f"{option('temperature')} gives {values[np.nanargmax(np.abs(values - 50))]:.4g} °C, "
                "but water is liquid from 0 to 100 °C. Check its unit."
            )
        return values

    def factor_to_20c(self, at_min: Floats) -> Floats:
        """Returns the factor from a flux to that at 20 °C, at rising times (m,). It bridges gaps."""
        factor = water.factor_to_20c(self.temperature_c(at_min))
        known = np.isfinite(factor)
        return np.asarray(np.interp(at_min, at_min[known], factor[known]))

    def per_area(
        self, key: str, area_m2: float | None, density_kg_l: float | None = None
    ) -> Floats:
        """Returns a channel of permeate (n,) as LMH, or as L/m² so far."""
        unit, values = self.unit(key), self[key]
        if unit in ("L/h", "kg/h", "L", "kg"):
            if area_m2 is None:
                raise InputError(f"Give the membrane area, as in {option('area', '3.77 cm2')}.")
            values = values / area_m2
        if unit.startswith("kg") and not density_kg_l:
            density_kg_l = (
                water.density_kg_m3(np.nanmedian(self.temperature_c(self.time_min))) / 1000
            )
        return values / density_kg_l if unit.startswith("kg") and density_kg_l else values

    def note(self, sentence: str) -> None:
        self.table = self.table.noting(sentence)

    def drop(self, where: Flags, reason: str, column: str = "") -> None:
        """Takes out these of the log's rows (n,), and records why."""
        if not where.any():
            return
        flags = np.zeros(len(self.table.rows), dtype=bool)
        flags[self.rows[where]] = True
        self.table = recorded(self.table, column or self._own, flags, reason)
        self.rows, self.time_min = self.rows[~where], self.time_min[~where]

    def set_aside(self, calendar: Calendar, most: int = 5000) -> dict[str, Any]:
        """Returns the table of when each reading in use was set aside, and why."""
        rows, days = [], (self.timeline.minutes - self.origin_min) / DAY_MIN
        is_within = (days >= 0) & (days <= (self.time_min[-1] + self.silent_min) / DAY_MIN)
        for name in dict.fromkeys(self.columns.values()):
            own = [entry for entry in self.table.set_aside if entry.column == name]
            listed = {row: entry.reason for entry in own for row in entry.rows}
            either = (
                " or ".join(dict.fromkeys(e.reason for e in own if e.count > len(e.rows)))
                or "no value"
            )
            marked = np.flatnonzero(self.table.columns[name].marked & is_within)
            for row in marked[:: len(marked) // most + 1]:
                rows.append((days[row], name, listed.get(self.table.locate(row, name)[1], either)))
        day, column, reason = zip(*sorted(rows), strict=True) if rows else ((), (), ())
        texts = {"column": np.array(column, dtype=str), "reason": np.array(reason, dtype=str)}
        return {"time": calendar.iso(np.array(day)), "day": np.array(day), **texts}

    def drop_repeats(self) -> None:
        self.drop(np.diff(self.time_min, prepend=np.nan) == 0, "at the same time as the one before")

    def logged_scale(self, key: str, standard: str) -> tuple[str, float]:
        """Returns the unit to show a channel in, and how many of it are one `standard`."""
        logged = self.table.column(self.columns[key]).unit if key in self.columns else standard
        if not units.convertible(logged, standard):
            return standard, 1.0
        if units.is_absolute_pressure(logged):  # what is shown is a difference
            logged = "psi" if "psi" in logged.lower() else standard
        return logged, units.convert(1.0, standard, logged, logged)
