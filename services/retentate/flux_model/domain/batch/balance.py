"""The mass balance of a batch that is concentrated, and diafiltered. `reduction` is ln(V0 / V)."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentate.core import units
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.units import Magnitude
from retentate.core.wording import joined
from retentate.membrane import batch
from retentate.membrane.series import first_crossing

MAX_DIAVOLUMES = 100  # ten times what any process washes with


@dataclass(frozen=True)
class Solid:
    name: str
    concentration: float
    rejection: float

    def after(self, reduction: Magnitude, diavolumes: Magnitude) -> Magnitude:
        ratio: Magnitude = batch.concentration_ratio(np.exp(reduction), self.rejection, diavolumes)
        return self.concentration * ratio


def solid_of(text: str, unit: str) -> Solid:
    """Reads `lactose=48 g/L:5%`, into the product's `unit`."""
    what = f"{option('components')} {quoted(text)}"
    if not (parts := re.fullmatch(r"(.+)=([^=:]+):([^=:]+)", text, re.DOTALL)):
        raise InputError(
            f'Write {what} as NAME=CONCENTRATION:REJECTION, such as "lactose=48 g/L:5%".'
        )
    concentration = in_unit(units.Quantity(*units.split_quantity(parts[2], what)), unit, what)
    rejection = (
        units.split_quantity(parts[3], what)[0] and units.quantity(parts[3], "%", what) / 100
    )
    if concentration <= 0 or not 0 <= rejection <= 1:
        raise InputError(
            f"{what} needs a concentration above zero, and a rejection from 0 to 100%."
        )
    return Solid(parts[1].strip(), concentration, rejection)


def in_unit(given: units.Quantity, unit: str, what: str) -> float:
    """Any unit of concentration will do, such as °Brix, if it is the same throughout."""
    if given.unit.casefold() == unit.casefold() and not units.convertible(given.unit, unit):
        return given.value
    if not units.convertible(given.unit, unit):
        raise InputError(f"Give {what} in {unit or 'no unit'}, to match the other concentrations.")
    return units.convert(given.value, given.unit, unit, what)


@dataclass(frozen=True)
class Balance:
    """A product that is taken to `final`, with other solids beside it."""

    product: Solid
    final: float
    solute_rejection: float
    others: Sequence[Solid] = ()

    def reduction(self, diavolumes: Magnitude) -> Magnitude:
        """What diafiltration washes out of the product must be made up by concentrating further."""
        gain = math.log(self.final / self.product.concentration)
        return (gain + (1 - self.product.rejection) * diavolumes) / self.product.rejection

    def left(self, solid: Solid, diavolumes: Magnitude) -> Magnitude:
        return solid.after(self.reduction(diavolumes), diavolumes)

    def removal(self, diavolumes: float) -> float:
        return 1 - self.left(Solid("", 1, self.solute_rejection), diavolumes)

    def purity(self, diavolumes: Magnitude) -> Magnitude:
        return self.final / sum(
            (self.left(s, diavolumes) for s in self.others), self.final + 0 * diavolumes
        )

    def diavolumes_for_removal(self, removal: float) -> float:
        if self.solute_rejection >= self.product.rejection:
            raise InputError(
                f"{option('solute_rejection')} must be below the product's rejection. Otherwise "
                "diafiltration cannot separate the solute from the product."
            )
        # Making up for the product that is washed out concentrates the solute too.
        left_share = (1 - removal) / Solid("", 1, self.solute_rejection).after(self.reduction(0), 0)
        needed = (
            batch.diavolumes(left_share, self.solute_rejection / self.product.rejection)
            if removal < 1
            else np.inf
        )
        if needed > MAX_DIAVOLUMES:
            raise InputError(
                f"That {option('removal')} would take over {MAX_DIAVOLUMES} diavolumes. Ask for a "
                "lower removal."
            )
        return float(needed)

    def diavolumes_for_purity(self, purity: float) -> float:
        grid = np.linspace(0, MAX_DIAVOLUMES, 100_001)
        purities = self.purity(grid)
        if purities.max() < purity or purity == 1:
            held = [
                solid.name
                for solid in self.others
                if solid.rejection >= 0.95 * self.product.rejection
            ]
            cause = f", because the membrane keeps {joined(held)} too" if held else ""
            raise InputError(
                f"{option('purity')} cannot be reached. The highest possible purity is "
                f"{min(purities.max(), 0.999):.1%}{cause}."
            )
        return float(first_crossing(grid, purities, purity))
