"""Flux as a function of concentration, times a function of time, as draws of their parameters.

Film theory: J = k ln(Cg / C). The osmotic model (Wijmans, Nakao and Smolders, 1984):
J = J0 (1 - (Cw / C*)^m), with Cw = C exp(J / k) at the wall. Pressure and cross-flow are relative to
the highest of the runs. Shapes: d draws, m points.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import wrightomega

from retentate.core.arrays import Floats

FILM, OSMOTIC, UNAFFECTED = range(3)


@dataclass(frozen=True)
class BatchModel:
    """Each attribute is (d, 1).

    Attributes:
        limit: Cg, or C* at the highest pressure.
        level_lmh: k for film theory, and otherwise J0.
        power, polarisation: The osmotic model's m, and its J0 / k.
        pressure_exponent: Of film theory's k. The osmotic model needs none.
        cross_flow_exponent: Of k.
        settled_loss, settling_per_min: Fouling that levels off.
        rate_per_min, order: Fouling that goes on, by Hermia's law with n = 2 - order.
    """

    kind: Floats
    limit: Floats
    level_lmh: Floats
    power: Floats
    polarisation: Floats
    pressure_exponent: Floats
    cross_flow_exponent: Floats
    settled_loss: Floats
    settling_per_min: Floats
    rate_per_min: Floats
    order: Floats

    def limit_at(self, pressure: Floats | float) -> Floats:
        return np.where(self.kind == OSMOTIC, self.limit * pressure ** (1 / self.power), self.limit)

    def clean_flux(
        self,
        concentration: Floats,
        pressure: Floats | float = 1.0,
        cross_flow: Floats | float = 1.0,
    ) -> Floats:
        """Returns LMH (d, m) before any fouling. It is zero from the limit on."""
        room = np.maximum(np.log(self.limit_at(pressure) / concentration), 0)
        transfer = cross_flow**self.cross_flow_exponent
        shape = np.where(self.kind == FILM, room * transfer * pressure**self.pressure_exponent, 1.0)
        if (rows := self.kind[:, 0] == OSMOTIC).any():
            # The implicit equation has a closed form in Wright's omega function.
            steep = (self.power * self.polarisation * pressure / transfer)[rows]
            held = wrightomega(np.log(steep) + steep - (self.power * room)[rows]) / steep
            shape[rows] = (
                np.maximum(1 - held, 0)
                * np.broadcast_to(pressure, shape.shape)[rows]
                * (room[rows] > 0)
            )
        return self.level_lmh * shape

    def unfouled(self, time_min: Floats) -> Floats:
        """Returns the share of flux (d, m) that time has left."""
        settled = 1 + self.settled_loss * np.expm1(-self.settling_per_min * time_min)
        return np.asarray(
            settled * (1 + self.order * self.rate_per_min * time_min) ** (-1 / self.order)
        )

    def clean_minutes(self, time_min: Floats) -> Floats:
        """Returns how long (d, m) a clean membrane needs for what this one passes by times (m,) from zero.

        Fouling is a factor, so any batch is a clean one on this clock.
        """
        left, middles = self.unfouled(time_min), self.unfouled((time_min[1:] + time_min[:-1]) / 2)
        gains = (left[:, 1:] + 4 * middles + left[:, :-1]) * np.diff(time_min) / 6
        return np.cumsum(np.pad(gains, ((0, 0), (1, 0))), axis=1)
