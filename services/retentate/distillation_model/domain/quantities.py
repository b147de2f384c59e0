"""What can be measured of a still's streams, and the names that it goes by."""

from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.distillation_model.domain.case import Case


@dataclass(frozen=True)
class Quantity:
    """A stream's flow over the feed's or, with `components`, their mass fraction in it.

    Attributes:
        stage: Counts from 0.
        recovery: Take the components' share of what was fed of them, rather than of the stream.
    """

    stage: int
    residue: bool = False
    components: tuple[int, ...] = ()
    recovery: bool = False

    def of(self, streams: Floats) -> Floats:
        """`streams` ends in the axes (stages + 1, components), as `distillates` gives them."""
        stream, chosen = np.zeros((2, *streams.shape[-2:]))
        stream[
            self.stage + 1 if self.residue else self.stage : None
            if self.residue
            else self.stage + 1
        ] = 1
        chosen[:, self.components] = 1
        flat = streams.reshape(*streams.shape[:-2], -1)
        if not self.components:
            return np.asarray(np.minimum(flat @ stream.ravel(), 1))
        part = flat @ (stream * chosen).ravel()
        whole = flat @ (chosen if self.recovery else stream).ravel()
        return np.asarray(np.minimum(part / np.maximum(whole, 1e-300), 1))


def quantities(case: Case) -> dict[str, Quantity]:
    """As d1_f, r2_f, omega3_d2, epa_r1 and recovery_d2."""
    product = tuple(index for index, component in enumerate(case.components) if component.product)
    parts = {case.product: product} | {c.name: (index,) for index, c in enumerate(case.components)}
    named = {}
    for stage in range(len(case.stages)):
        for letter in "dr":
            stream = f"{letter}{stage + 1}"
            named[f"{stream}_f"] = Quantity(stage, letter == "r")
            named |= {
                f"{name}_{stream}": Quantity(stage, letter == "r", own)
                for name, own in parts.items()
            }
            named[f"recovery_{stream}"] = Quantity(stage, letter == "r", product, recovery=True)
    return named


def temperature_names(case: Case) -> list[str]:
    return [f"t{stage + 1}_degc" for stage in range(len(case.stages))]


def stream_rows(case: Case, streams: Floats) -> list[dict[str, str | float]]:
    """The stream table of one setting."""
    named = {"feed": streams.sum(0)}
    for stage in range(len(case.stages)):
        named |= {f"D{stage + 1}": streams[stage], f"R{stage + 1}": streams[stage + 1 :].sum(0)}
    product = [component.product for component in case.components]
    return [
        {
            "stream": name,
            "flow_kg_h": flows.sum() * case.feed_rate_kg_s * 3600,
            "share_of_feed": flows.sum(),
            "purity": flows[product].sum() / max(flows.sum(), 1e-300),
            "recovery": flows[product].sum() / named["feed"][product].sum(),
        }
        | {
            f"x_{c.name}": flow / max(flows.sum(), 1e-300)
            for c, flow in zip(case.components, flows, strict=True)
        }
        for name, flows in named.items()
    ]
