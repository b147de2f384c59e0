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


def transport_columns(
    run: Run, time_min: Floats, flux_lmh: Floats, osmotic_bar: Floats | None
) -> dict[str, Floats]:
    """Returns the flux at 20 °C, permeability and resistance (n,), where the run's data allow."""
    columns = {}
    temperature_c, pressure_bar = run.temperature_c(time_min), run.pressure_bar(time_min)
    if pressure_bar is not None and osmotic_bar is not None:
        columns["osmotic_bar"], pressure_bar = osmotic_bar, pressure_bar - osmotic_bar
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


def concentrations(
    run: Run,
    feed: Quantity | str,
    permeate: Quantity | str,
    time_min: Floats,
    factor: Floats | None = None,
) -> tuple[Floats, Floats, str]:
    """Returns the feed's and the permeate's (n,), and their unit. Each is given as a quantity or a column.

    If the feed concentrates by a `factor` (n,) in volume, a quantity is the value at the start.
    """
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
    if factor is not None and not isinstance(feed, str):
        passage = (in_permeate / in_feed)[np.isfinite(in_permeate).argmax()]
        gain = factor ** (1 - passage)
        return in_feed * gain, in_permeate * (1 if isinstance(permeate, str) else gain), unit
    return in_feed, in_permeate, unit
