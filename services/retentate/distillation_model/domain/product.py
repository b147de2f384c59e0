"""Which stream is the product: a distillate, or the residue as in stripping."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.distillation_model.domain.case import Case
from retentate.distillation_model.domain.evaporator import distillates
from retentate.distillation_model.domain.quantities import quantities


@dataclass(frozen=True)
class Product:
    """`stream` is as d2 or r1, and `purity` is the quantity that is followed in it."""

    stream: str
    purity: str

    def names(self, case: Case) -> list[str]:
        """What a physical model predicts, whatever was measured."""
        last = len(case.stages)
        flows = [f"d{n + 1}_f" for n in range(last)]
        own = [f"{self.stream}_f", f"recovery_{self.stream}"]
        return list(dict.fromkeys([*flows, self.purity, f"r{last}_f", *own]))


def product_of(case: Case, measured: Mapping[str, Floats]) -> Product:
    """Follows the purity that was measured, in the stream where it is highest."""
    for part in (case.product, *(c.name for c in case.components if c.product)):
        highest = {
            stream: np.nanmax(measured[f"{part}_{stream}"])
            for stream in ([case.product_stream] if case.product_stream else _streams(case))
            if f"{part}_{stream}" in measured
        }
        if highest:
            stream = max(highest, key=highest.__getitem__)
            return Product(stream, f"{part}_{stream}")
    stream = case.product_stream or _purer_stream(case)
    return Product(stream, f"{case.product}_{stream}")


def _streams(case: Case) -> list[str]:
    """An earlier stage's residue is only the next one's feed, so it counts only if the case says so."""
    last = len(case.stages)
    return [*(f"d{n}" for n in range(last, 0, -1)), f"r{last}"]


def _purer_stream(case: Case) -> str:
    low, high = np.transpose([stage.range_degc for stage in case.stages])
    streams, named = distillates(case, np.linspace(low, high, 9)), quantities(case)

    def best(stream: str) -> float:
        purity, share = (named[f"{n}_{stream}"].of(streams) for n in (case.product, "recovery"))
        return float(np.max(purity * (share > 0.2)))  # a trickle is no product, however pure

    return max((f"{letter}{len(case.stages)}" for letter in "dr"), key=best)
