"""The concentrations beside a bench membrane, and the osmotic pressure that they cause."""

from dataclasses import dataclass

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.options import FitFluxOptions
from retentate.flux_model.domain.fitting.curve import integral
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.salinity import Solute, osmotic_difference_bar
from retentate.membrane import batch, film


@dataclass(frozen=True)
class Osmosis:
    """`bar` (n,) is None if the solute is unknown, and `basis` says what it was taken to be."""

    bar: Floats | None = None
    basis: str = ""
    caution: str = ""


def concentrations(
    run: Run, time_min: Floats, factor: Floats | None = None
) -> tuple[Floats, Floats, str]:
    """Returns the feed's and the permeate's (n,), and their unit.

    If the feed concentrates by a `factor` (n,) in volume, a quantity is the value at the start.
    """
    unit, other = run.unit("feed_concentration"), run.unit("permeate_concentration")
    if bool(unit) != bool(other):
        raise InputError(
            "Give both concentrations a unit. If they have the same unit, you may also leave it "
            "out of both."
        )
    feed = run.at("feed_concentration", time_min)
    permeate = units.convert(
        run.at("permeate_concentration", time_min), other, unit, option("permeate_concentration")
    )
    if (feed <= 0).any():
        raise InputError(f"{option('feed_concentration')} must be greater than zero.")
    if factor is None or "feed_concentration" in run.columns:
        return feed, permeate, unit
    if "permeate_concentration" in run.columns:
        # What is left in the tank is what was there, less what the permeate took.
        known, left = np.isfinite(permeate), 1 / factor
        taken = np.interp(time_min, time_min[known], permeate[known])
        return (
            (feed - integral(np.r_[taken[0], taken], np.r_[0, 1 - left])[1:]) / left,
            permeate,
            unit,
        )
    gain = batch.concentration_ratio(factor, film.rejection(feed, permeate))
    return feed * gain, permeate * gain, unit


def osmosis_of(run: Run, options: FitFluxOptions, factor: Floats | None) -> Osmosis:
    """From the bulk concentrations, if they and the pressure are given."""
    time_min, flux_lmh = run.kept
    applied, celsius = run.pressure_bar(time_min), run.temperature_c(time_min)
    if not (options.feed_concentration and options.permeate_concentration) or applied is None:
        return Osmosis()
    feed, permeate, unit = concentrations(run, time_min, factor)
    name, usual = run.columns.get("feed_concentration", ""), float(np.nanmedian(flux_lmh / applied))
    solute = Solute(unit, name, options.molar_mass_g_mol, options.ions, usual)
    if not (found := osmotic_difference_bar(feed, permeate, celsius, solute)):
        return Osmosis()
    bar = found.bar
    if not found.is_known:
        share = float(np.nanmax(bar / applied))
        caution = (
            f"If the solute is a salt, its osmotic pressure is up to {share:.0%} of the applied "
            "pressure, and this result counts that as fouling. To allow for the salt, give "
            f"{option('molar_mass')}."
        )
        return Osmosis(caution=caution if solute.is_held_as_salt and 0.03 < share < 1 else "")
    if (bar >= applied).any():
        raise InputError(
            f"The osmotic pressure would reach {figure(float(np.nanmax(bar)))} bar, and no water could pass. "
            f"Check the concentrations' units, or give the solute's {option('ions')}."
        )
    return Osmosis(bar, found.basis)
