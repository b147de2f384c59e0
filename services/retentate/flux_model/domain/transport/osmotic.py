"""The osmotic pressure across a bench membrane, where the concentrations allow it to be worked out."""

import re
from dataclasses import dataclass

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.options import FitFluxOptions
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.ro.osmosis import is_conductivity, osmotic_bar, tds_mg_l
from retentate.flux_model.domain.transport.properties import concentrations

_GAS_L_BAR = 0.0831446  # physical: for each mole and kelvin
_SALT = r"(?i)tds|nacl|sali|salt"
# All were chosen by judgement.
_HEAVIEST_SALT_G_MOL = 150.0
_TIGHT_LMH_BAR = 25.0  # an opener membrane holds no salt back
_MATTERS = 0.03


@dataclass(frozen=True)
class Osmosis:
    """`bar` (n,) is None if the solute is unknown, and `basis` says what it was taken to be."""

    bar: Floats | None = None
    basis: str = ""
    caution: str = ""


def osmosis_of(
    run: Run, options: FitFluxOptions, time_min: Floats, flux_lmh: Floats, factor: Floats | None
) -> Osmosis:
    """Van 't Hoff's law on the bulk concentrations, or for salinity the formula of `flux ro`."""
    given, applied = (
        (options.feed_concentration, options.permeate_concentration),
        run.pressure_bar(time_min),
    )
    if not (given[0] and given[1]) or applied is None:
        return Osmosis()
    feed, permeate, unit = concentrations(run, given[0], given[1], time_min, factor)
    celsius, mass = run.temperature_c(time_min), options.molar_mass_g_mol
    celsius = np.full(len(time_min), 20.0) if celsius is None else celsius
    by_mass = units.convertible(unit, "mg/L") or units.convertible(unit, "ppm")
    is_tight = np.nanmedian(flux_lmh / applied) < _TIGHT_LMH_BAR
    if units.convertible(unit, "mol/L") or (by_mass and mass):
        ions = options.ions or (1 if (mass or 0) > _HEAVIEST_SALT_G_MOL or not is_tight else 2)
        excess = feed - permeate
        mol_l = (
            tds_mg_l(excess, unit, "") / 1000 / mass
            if by_mass and mass
            else units.convert(excess, unit, "mol/L", "")
        )
        bar = ions * _GAS_L_BAR * (celsius + 273.15) * mol_l
        basis = (
            f"{ions:g} particles a formula unit, by van 't Hoff's law. {option('ions')} sets that"
        )
    elif is_conductivity(unit) or by_mass:
        bar = np.subtract(*(osmotic_bar(tds_mg_l(c, unit, ""), celsius) for c in (feed, permeate)))
        basis = "common salts, as in `flux ro`"
        if by_mass and not re.search(_SALT, str(given[0])):
            share = float(np.nanmax(bar / applied))
            caution = (
                f"If the solute is a salt, osmosis takes up to {share:.0%} of the pressure, and that is "
                f"counted here as fouling. Give {option('molar_mass')} to allow for it."
            )
            return Osmosis(caution=caution * bool(is_tight and _MATTERS < share < 1))
    else:
        return Osmosis()
    _require_possible(applied, bar)
    return Osmosis(bar, basis)


def _require_possible(applied: Floats, bar: Floats) -> None:
    if (bar >= applied).any():
        raise InputError(
            f"The osmotic pressure would reach {figure(float(np.nanmax(bar)))} bar, and no water could pass. "
            f"Check the concentrations' units, or give the solute's {option('ions')}."
        )
