"""Permeability, resistances in series, rejection and concentration factor along a run."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units, water
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.flux_model.domain.logs.run import Run

_LMH_PER_BAR_IN_M_PER_PA_S = 1e-3 / 3600 / 1e5  # exact


@dataclass(frozen=True)
class Resistances:
    """Resistances in 1/m at the end of the run. The last two need a rinsed permeability."""

    total_per_m: float
    membrane_per_m: float
    fouling_per_m: float
    reversible_per_m: float | None
    irreversible_per_m: float | None


def resistance_per_m(permeability_20c_lmh_bar: units.Magnitude) -> units.Magnitude:
    """Darcy's law: R = TMP / (viscosity × flux)."""
    return 1 / (water.viscosity_pa_s(20.0) * permeability_20c_lmh_bar * _LMH_PER_BAR_IN_M_PER_PA_S)


def transport_columns(run: Run, time_min: Floats, flux_lmh: Floats) -> dict[str, Floats]:
    """Returns the flux at 20 °C, permeability and resistance (n,), where the run's data allow."""
    columns = {}
    temperature_c, pressure_bar = run.temperature_c(time_min), run.pressure_bar(time_min)
    if temperature_c is not None:
        columns["flux_20c_lmh"] = flux_lmh * water.factor_to_20c(temperature_c)
    if pressure_bar is not None:
        columns["permeability_lmh_bar"] = flux_lmh / pressure_bar
    if pressure_bar is not None and temperature_c is not None:
        columns["permeability_20c_lmh_bar"] = columns["flux_20c_lmh"] / pressure_bar
        columns["resistance_per_m"] = resistance_per_m(columns["permeability_20c_lmh_bar"])
    return columns


def split_resistance(total_per_m: float, clean: str, rinsed: str) -> Resistances:
    """Applies the resistance-in-series model. `clean` and `rinsed` are permeabilities at 20 °C."""
    membrane = resistance_per_m(units.positive_quantity(clean, "LMH/bar", "--clean-permeability"))
    if not rinsed:
        return Resistances(total_per_m, membrane, total_per_m - membrane, None, None)
    after = resistance_per_m(units.positive_quantity(rinsed, "LMH/bar", "--rinsed-permeability"))
    return Resistances(
        total_per_m, membrane, total_per_m - membrane, total_per_m - after, after - membrane
    )


def rejection(run: Run, feed: str, permeate: str, time_min: Floats) -> Floats:
    """Returns the observed rejection 1 - Cp / Cf. Each concentration is a quantity or a column."""
    if not feed or not permeate:
        raise InputError("Rejection needs both --feed-concentration and --permeate-concentration.")
    given = {"--feed-concentration": feed, "--permeate-concentration": permeate}
    feed_unit, permeate_unit = (
        run.table.column(text).unit if run.is_column(text) else units.split_quantity(text, what)[1]
        for what, text in given.items()
    )
    if bool(feed_unit) != bool(permeate_unit):
        raise InputError("Give both concentrations a unit, or neither if they share one.")
    in_feed, in_permeate = (
        run.condition(text, feed_unit or None, what, time_min) for what, text in given.items()
    )
    if (in_feed <= 0).any():
        raise InputError("--feed-concentration must be greater than zero.")
    return 1 - in_permeate / in_feed


def concentration_factor(run: Run, feed_volume: str, volume_l_m2: Floats) -> Floats:
    """Returns V0 / (V0 - Vp) for a batch whose retentate returns to the feed tank."""
    if run.area_m2 is None:
        raise InputError("The concentration factor needs --area as well as --feed-volume.")
    feed_l = units.positive_quantity(feed_volume, "L", "--feed-volume")
    permeate_l = volume_l_m2 * run.area_m2
    if permeate_l[-1] >= feed_l:
        raise InputError(
            f"The run gave {permeate_l[-1]:.3g} L of permeate, which is more than --feed-volume."
        )
    return np.asarray(feed_l / (feed_l - permeate_l))
