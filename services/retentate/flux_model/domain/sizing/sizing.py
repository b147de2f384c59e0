"""What a sizing is, for either kind of test."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Estimate, LawArea
from retentate.flux_model.domain.fouling.law_draws import LawDraws
from retentate.flux_model.domain.inference import estimate_of

# Too small a filter loses a batch, and too large a one only money. This quantile of the area was
# tuned on the simulated filters of `benchmarks/bench.py`.
_SAFE = 0.85
# No law is exact. Intervals allow this deviation, and this more for each e-fold beyond the test.
_LAW_ERROR, _EXTRAPOLATION_ERROR = 0.005, 0.04
_FARTHEST = 100  # times the tested volume, by judgement; a test says nothing of a capacity beyond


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
        found = estimate_of(self.capacities_l_m2, 1 - _SAFE)
        if found.value < (farthest := _FARTHEST * self.tested_l_m2):
            return _widened(found, found.value / self.tested_l_m2)
        return Estimate(np.inf, min(found.low, farthest), np.inf)

    def by_law(self) -> list[LawArea]:
        drawn, found = self.laws.drawn, []
        for number, (name, probability) in enumerate(drawn.probabilities.items()):
            own = self.areas_m2[drawn.chosen == number]
            area_m2 = float(np.median(own)) if len(own) else np.nan
            found.append(LawArea(name, probability, 100 * drawn.misfits[name], area_m2))
        return sorted(found, key=lambda law: -law.probability)


def safe_area(areas_m2: Floats, tested_m2: float) -> Estimate:
    """`tested_m2` is the area on which the batch would be the test's load."""
    found = estimate_of(areas_m2, _SAFE)
    return _widened(found, tested_m2 / found.value)


def _widened(found: Estimate, beyond: float) -> Estimate:
    margin = 2 * (_LAW_ERROR + _EXTRAPOLATION_ERROR * np.log(max(beyond, 1)))
    below, above = np.hypot(np.log([found.low / found.value, found.high / found.value]), margin)
    return Estimate(found.value, found.value * np.exp(-below), found.value * np.exp(above))


def first_reaching(values: Floats, level: float, along: Floats) -> Floats:
    """Returns `along` (d, m) where each row of `values` (d, m) first reaches a level, or infinity."""
    rows, after = np.arange(len(values)), (values >= level).argmax(axis=1)
    before = np.maximum(after - 1, 0)
    share = (level - values[rows, before]) / np.maximum(
        values[rows, after] - values[rows, before], 1e-300
    )
    found = along[rows, before] + np.clip(share, 0, 1) * (along[rows, after] - along[rows, before])
    return np.where(values[rows, after] >= level, found, np.inf)
