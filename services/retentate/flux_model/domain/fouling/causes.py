"""Keeps a change of pressure, osmosis or concentration from being called fouling."""

from dataclasses import dataclass, replace

import numpy as np

from retentate.core.arrays import Floats
from retentate.declared.results import Diagnosis
from retentate.flux_model.domain.fouling.mechanism import diagnose
from retentate.flux_model.domain.fouling.method import Method
from retentate.flux_model.domain.logs.run import Run
from retentate.membrane.series import noise

_POLARISATION = 0.15  # the share of osmosis's effect that the wall's excess over the bulk may add


@dataclass(frozen=True)
class OtherCauses:
    """`left` (n,) is the share of the first flux that they alone would leave.

    Attributes:
        name: Those that changed, in words.
        is_pressure: Whether they act through the driving pressure, which was measured.
        doubt: The share of the flux that they may take beyond `left`.
    """

    left: Floats
    name: str
    is_pressure: bool
    doubt: float = 0.0
    fouling_probability: float = 0.0


def other_causes(run: Run, measured: dict[str, Floats], method: Method) -> OtherCauses | None:
    """A cause is named only if it changed by enough to move the flux."""
    time_min = measured["time_min"]
    if (applied := run.pressure_bar(time_min)) is not None:
        osmotic = measured.get("osmotic_bar", np.zeros(len(time_min)))
        known = np.isfinite(applied - osmotic)
        applied, osmotic = (
            np.interp(time_min, time_min[known], v[known]) for v in (applied, osmotic)
        )
        first, last = (
            np.median([applied[rows], osmotic[rows]], axis=1)
            for rows in (slice(3), slice(-3, None))
        )
        by_pump, by_salt = (last - first) / (first[0] - first[1])
        names = [f"{'rising' if by_salt > 0 else 'falling'} osmotic pressure"] * bool(
            abs(by_salt) > 0.01
        )
        names += [f"{'rising' if by_pump > 0 else 'falling'} pressure"] * bool(abs(by_pump) > 0.03)
        if names and not (method.batch and abs(by_salt) <= 0.01):
            left = (applied - osmotic) / (applied - osmotic)[0]
            return OtherCauses(
                left, " together with the ".join(names), True, _POLARISATION * abs(by_salt)
            )
    if method.batch:
        since_first = measured["concentration_factor"] / measured["concentration_factor"][0]
        factors = np.geomspace(1, since_first[-1], 100)
        flux = method.batch.model.clean_flux(factors)
        left = np.interp(since_first, factors, np.median(flux / flux[:, :1], axis=0))
        return OtherCauses(
            np.maximum(left, 1e-3),
            "rising concentration",
            False,
            0,
            method.batch.fouling_probability,
        )
    return None


def diagnose_fouling(time_min: Floats, flux_lmh: Floats, causes: OtherCauses | None) -> Diagnosis:
    """Compares the laws on what the other causes leave unexplained."""
    if not causes:
        return diagnose(time_min, flux_lmh)
    rest = flux_lmh / causes.left
    found, cause, tenth = diagnose(time_min, rest), causes.name, max(len(rest) // 10, 2)
    lost, explained = 1 - np.median(rest[-tenth:]) / np.median(rest[:tenth]), 1 - causes.left[-1]
    least = max(0.02, causes.doubt, 3 * noise(np.log(rest)) / np.sqrt(tenth))
    if not (lost > least if causes.is_pressure else causes.fouling_probability > 0.5):
        statement = (
            f"The {cause} explains the "
            f"{'fall' if explained > 0 else 'change'} in flux, so there is no fouling to name."
        )
        return replace(found, identified=False, plausible=[], statement=statement)
    if causes.is_pressure:
        effect = f"{'takes' if explained > 0 else 'adds'} {abs(explained):.0%} of the flux"
        return replace(
            found,
            statement=f"The {cause} {effect}. This effect was taken out before the laws were compared. "
            f"{found.statement}",
        )
    statement = (
        f"The {cause} takes about {explained:.0%} of the flux, and fouling probably takes some too. "
        "One run cannot show the mechanism of that fouling. To separate the two effects, use `flux "
        "batch` with several runs."
    )
    return replace(found, identified=False, statement=statement)
