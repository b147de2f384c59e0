"""Permeability, resistances in series, rejection and concentration factor along a run."""

import numpy as np

from retentate.core import units, water
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.units import Quantity
from retentate.declared.results import Resistances
from retentate.flux_model.domain.logs.run import Run

_LMH_PER_BAR_IN_M_PER_PA_S = 1e-3 / 3600 / 1e5  # exact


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


def split_resistance(
    total_per_m: float, clean_lmh_bar: float, rinsed_lmh_bar: float | None
) -> Resistances:
    """Applies the resistance-in-series model. The permeabilities are at 20 °C."""
    membrane = resistance_per_m(clean_lmh_bar)
    after = resistance_per_m(rinsed_lmh_bar) if rinsed_lmh_bar else None
    return Resistances(
        total_per_m,
        membrane,
        total_per_m - membrane,
        reversible_per_m=after and total_per_m - after,
        irreversible_per_m=after and after - membrane,
    )


def rejection(run: Run, feed: Quantity | str, permeate: Quantity | str, time_min: Floats) -> Floats:
    """Returns the observed rejection 1 - Cp / Cf. Each concentration is a quantity or a column."""
    unit, other = (
        run.table.column(c).unit if isinstance(c, str) else c.unit for c in (feed, permeate)
    )
    if bool(unit) != bool(other):
        raise InputError("Give both concentrations a unit, or neither if they share one.")
    given = (
        c
        if isinstance(c, str)
        else units.convert(c.value, c.unit, unit, option("permeate_concentration"))
        for c in (feed, permeate)
    )
    in_feed, in_permeate = (run.condition(c, unit or None, time_min) for c in given)
    if (in_feed <= 0).any():
        raise InputError(f"{option('feed_concentration')} must be greater than zero.")
    return 1 - in_permeate / in_feed


def concentration_factor(feed_l: float, permeate_l: Floats) -> Floats:
    """Returns V0 / (V0 - Vp) for a batch whose retentate returns to the feed tank."""
    if permeate_l[-1] >= feed_l:
        raise InputError(
            f"The run gave {permeate_l[-1]:.3g} L of permeate, which is more than {option('feed_volume')}."
        )
    return np.asarray(feed_l / (feed_l - permeate_l))
