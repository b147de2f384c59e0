"""Salinity as it is logged, and the osmotic pressure that a membrane feels from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.roles import claim, unit_for
from retentate.core.units import Magnitude
from retentate.membrane import osmosis

# Natural salts exert about 10% less than as much NaCl, and polarisation adds about 5%.
salt_pressure_bar = partial(osmosis.osmotic_pressure_bar, of_nacl=0.95)


def as_tds_mg_l(values: Magnitude, unit: str, what: str) -> Magnitude:
    """Converts TDS, or conductivity at 25 °C. As in the trade, ppm is mg/L, and µS is µS/cm."""
    if not (fixed := unit_for("feed_salinity", unit)):
        units.require_unambiguous(unit, what)
        raise InputError(
            f"{what} is in {quoted(unit)}, which is neither TDS (mg/L) nor conductivity (uS/cm)."
        )
    values = units.convert(values, unit, fixed, what)
    return osmosis.tds_mg_l(values) if fixed.startswith("uS") else values


@dataclass(frozen=True)
class Solute:
    """What is known of a solute: its concentration's unit and column, and the membrane's permeability."""

    unit: str
    column: str
    molar_mass_g_mol: float | None
    ions: float | None
    permeability_lmh_bar: float

    @property
    def is_held_as_salt(self) -> bool:
        return self.permeability_lmh_bar < 25  # a more open membrane holds no salt back


@dataclass(frozen=True)
class Osmotic:
    """`bar` is only what a salt would give, unless the solute `is_known`.

    `basis` says what it was taken to be.
    """

    bar: Floats
    basis: str
    is_known: bool


def osmotic_difference_bar(
    feed: Floats, permeate: Floats, celsius: Floats | float, solute: Solute
) -> Osmotic | None:
    """Van 't Hoff's law on the concentrations (n,), or for salinity the formula of `flux ro`."""
    unit, mass, salt_unit = (
        solute.unit,
        solute.molar_mass_g_mol,
        unit_for("feed_salinity", solute.unit),
    )
    by_mass = salt_unit in ("mg/L", "ppm")
    if units.convertible(unit, "mol/L") or (by_mass and mass):
        # Common salts weigh under 150 g/mol, and give two ions.
        ions = solute.ions or (2 if solute.is_held_as_salt and (mass or 0) <= 150 else 1)
        excess = feed - permeate
        mol_l = (
            as_tds_mg_l(excess, unit, "") / 1000 / mass
            if by_mass and mass
            else units.convert(excess, unit, "mol/L", "")
        )
        basis = (
            f"van 't Hoff's law, with {ions:g} particles for each formula unit. To change that "
            f"number, give {option('ions')}"
        )
        return Osmotic(osmosis.van_t_hoff_bar(mol_l, celsius, ions), basis, is_known=True)
    if not salt_unit:
        return None
    bar = np.subtract(
        *(salt_pressure_bar(as_tds_mg_l(c, unit, ""), celsius) for c in (feed, permeate))
    )
    return Osmotic(
        bar, "common salts, as in `flux ro`", bool(claim("feed_salinity", solute.column, unit))
    )
