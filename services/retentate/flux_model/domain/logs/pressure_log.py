"""The log of a plant or a step test: flux and transmembrane pressure."""

from dataclasses import replace

import numpy as np

from retentate.core import units
from retentate.core.arrays import Flags, Floats
from retentate.core.encoding import MAX_LEVELS, Encoded, encode_levels
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.roles import Claim, claim
from retentate.core.table import Table
from retentate.core.units import Quantity
from retentate.declared.options import PressureLogOptions
from retentate.flux_model.domain.logs.alignment import Tag, on_rows_of
from retentate.flux_model.domain.logs.gauge import gauge_of, gauge_of_steps
from retentate.flux_model.domain.logs.log import Log
from retentate.flux_model.domain.logs.states import RELAXATION, STOP, named_as
from retentate.flux_model.domain.logs.unnamed import with_thermometer
from retentate.membrane import darcy, water
from retentate.membrane.series import spells


class PressureLog(Log):
    """`flux` and `tmp` are positive in filtration. They are in LMH and bar where their units are known.

    Attributes:
        to_20c: Multiplies a permeability to give it at 20 °C; 1 with no temperature.
        status: What the plant's record says that it was doing, if it has one.
    """

    def __init__(
        self, table: Table, options: PressureLogOptions, status: str = "", *, is_test: bool = False
    ) -> None:
        """`status` names a column. `is_test` says that someone stepped the settings, and held them still."""
        if bool(options.pressure) == (options.feed_pressure_bar is not None):
            first = option("feed_pressure")
            raise InputError(
                f"Give either {option('pressure')} for a column of TMP, or {first} and any other "
                "gauges, but not both."
            )
        options, table = with_thermometer(options, [table])
        gauges = {
            "pressure": options.pressure or None,
            "feed_pressure": options.feed_pressure_bar,
            "concentrate_pressure": options.retentate_pressure_bar,
            "permeate_pressure": options.permeate_pressure_bar,
        }
        if not (logged := [role for role, given in gauges.items() if isinstance(given, str)]):
            raise InputError(
                f"Name a column for at least one gauge, such as {option('feed_pressure')}."
            )
        super().__init__(
            table,
            options,
            {"flux": options.flux, **gauges},
            {"temperature": options.temperature_degc},
        )
        # Gauges with no unit must at least share it.
        has_unit = any(
            self.unit(role) if role in logged else given for role, given in gauges.items()
        )
        for role in logged if has_unit else ():
            self.require_unit(role, "bar")
        self.gauge_role, self.tmp_unit = logged[0], "bar" if has_unit else ""
        is_flux = options.area_m2 or self.unit("flux") in ("LMH", "kg/m2/h")
        if is_flux and self.unit("flux") not in ("LMH", "kg/m2/h", "kg/h"):
            self.require_unit("flux", "L/h")
        self.flux_unit = "LMH" if is_flux else self.table.column(options.flux).unit

        self.drop(np.isnan(self._reading()), "with no pressure near their time")
        self.drop(
            np.isnan(self.temperature_c(self.time_min)), "with no temperature near their time"
        )
        self.drop_repeats()
        if len(self.rows) < 3 or not ((flux := self["flux"]) > 0).any():
            raise InputError(
                f"{table.source} needs at least three rows with a pressure, and some must have a "
                "positive flux. Check the columns."
            )
        # The noise of an idle meter would otherwise pass for filtration.
        if flux.sum() < 0 and (flux < 0).sum() > (flux > 0).sum():
            raise InputError(
                f"{table.describe(options.flux)} is mostly negative. Flux must be positive during "
                "filtration, and empty where it is missing."
            )
        if not is_test:
            frozen = _frozen(self._reading()) & (flux > flux.max() / 10)
            self.drop(frozen, "frozen at one value", self.columns[self.gauge_role])
        self.count_from(self.timeline.minutes[self.rows[0]])
        self.flux = (
            self.per_area("flux", options.area_m2)
            if is_flux
            else self.table.numbers(options.flux)[self.rows]
        )
        self.to_20c = water.factor_to_20c(self.temperature_c(self.time_min))
        self.status = self.status_in(status) if status else None
        reading, resting = self._reading(), named_as(self.status, RELAXATION, STOP)
        # An atmosphere in bar, psi, kPa, mmHg and mbar, for a gauge that may be absolute.
        atmospheres = (1.013,) if has_unit else (1.013, 14.7, 101.3, 760, 1013)
        name = self.columns[self.gauge_role]
        is_difference = len(logged) > 1 or claim("pressure", name, "") == Claim.CERTAIN
        self.gauge = gauge_of(
            self.time_min, self.flux, reading, resting, () if is_difference else atmospheres
        )
        if is_test:
            self.gauge = gauge_of_steps(self.flux, reading, self.gauge)
        self.tmp = self.gauge.sign * (reading - self.gauge.zero)
        self.note(self.gauge.note)

    def tmp_limit(self, given: Quantity) -> float:
        """The limit may be written as the gauge reads it: negative, or absolute."""
        limit, gauge = in_unit(given, self.tmp_unit and "bar(g)", option("tmp_limit")), self.gauge
        is_absolute = units.is_absolute_pressure(given.unit)
        if gauge.zero and (is_absolute or limit < 0) and limit < gauge.zero:
            return gauge.zero - limit
        if not limit or (limit < 0 < gauge.sign) or (is_absolute and gauge.sign < 0 < limit):
            raise InputError(
                f"{option('tmp_limit')} of {given} does not suit this log. Give the difference across the "
                "membrane, above zero and in a plain unit such as bar."
            )
        return abs(limit)

    def _reading(self) -> Floats:
        feed = self["pressure" if "pressure" in self else "feed_pressure"]
        others = (self.get("concentrate_pressure", feed), self.get("permeate_pressure", 0.0))
        return np.asarray(darcy.tmp_bar(feed, *others))

    def status_in(self, name: str) -> Encoded:
        status = encode_levels(self.table, name, MAX_LEVELS)
        values = status.values
        # With a single label, an empty cell is the other state. With more, it is no change.
        if len(status.levels) > 1:
            tag = Tag.of(self.table, name, self.timeline.minutes, values)
            values = on_rows_of(self.base, tag, len(values), is_state=True)
        return replace(status, values=values[self.rows])


def in_unit(given: Quantity, unit: str, what: str, column: str = "pressure") -> float:
    """A column with no unit takes only bare numbers."""
    if given.unit and not unit:
        raise InputError(
            f"The {column} column has no unit. Give the column a unit, or give {what} as a bare "
            "number."
        )
    return units.quantity(str(given), unit, what) if unit else given.value


def _frozen(reading: Floats) -> Flags:
    """Marks where a gauge that changes at most readings (n,) rests twelve times as long as it often does."""
    starts, ends = spells(reading)
    lengths = ends - starts
    if len(lengths) < 50 or lengths.max() <= 12 or np.median(lengths) > 1:
        return np.zeros(len(reading), dtype=bool)
    return np.asarray(
        np.repeat(lengths > 12 * np.quantile(lengths, 0.95), lengths) & (reading != 0)
    )
