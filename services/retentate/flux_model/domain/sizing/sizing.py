"""The result of a sizing, for a test at constant pressure or at constant flux."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Estimate, LawArea
from retentate.flux_model.domain.fitting.inference import estimate_of
from retentate.flux_model.domain.fitting.law_draws import SAFE_QUANTILE, LawDraws, widened

_FARTHEST = 100  # times the tested volume: a test says nothing of a capacity beyond that


@dataclass(frozen=True)
class Sizing:
    """Each draw's least area and capacity (d,), with the tables of the test and the forecast."""

    laws: LawDraws
    areas_m2: Floats
    capacities_l_m2: Floats
    limited_by: str
    flux_lmh: float
    tested_l_m2: float
    test: dict[str, Floats]
    forecast: dict[str, Floats]
    resistance_ratio: float
    max_pressure_bar: float | None = None

    @property
    def capacity_l_m2(self) -> Estimate:
        found = estimate_of(self.capacities_l_m2, 1 - SAFE_QUANTILE)
        if found.value < (farthest := _FARTHEST * self.tested_l_m2):
            return widened(found, found.value / self.tested_l_m2)
        return Estimate(np.inf, min(found.low, farthest), np.inf)

    def by_law(self) -> list[LawArea]:
        drawn, found = self.laws.drawn, []
        for number, (name, probability) in enumerate(drawn.probabilities.items()):
            own = self.areas_m2[drawn.chosen == number]
            area_m2 = float(np.median(own)) if len(own) else np.nan
            found.append(LawArea(name, probability, 100 * drawn.misfits[name], area_m2))
        return sorted(found, key=lambda law: -law.probability)
