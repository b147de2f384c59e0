"""Flux recovery, and reversible and irreversible fouling, from the phases of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.declared.results import Estimate, FoulingCycle
from retentate.flux_model.domain.logs.phases import FOULANT, WATER
from retentate.flux_model.domain.recovery.protocol import PhaseReadings
from retentate.membrane import darcy
from retentate.membrane.series import find_outliers, fit_line, interval, lag_correlation

_LEAST_ERROR = 0.002  # as a share: the pressure and temperature are not held better than this


@dataclass(frozen=True)
class Level:
    """A phase's permeability, its standard error, and the share by which it was still changing."""

    value: float
    error: float
    drift: float


def level_of(phase: PhaseReadings) -> Level:
    """Water's is the mean of the later half, after compaction. A foulant's is the end of a line."""
    is_foulant = phase.kind == FOULANT
    # A value at either end may straddle two phases.
    edge = 1 + len(phase.time_min) // 20 * (not is_foulant)
    inner = slice(edge, -edge) if len(phase.time_min) > 5 else slice(None)
    times, logs = phase.time_min[inner], np.log(phase.permeability[inner])
    # Coarse rounding matters more than compaction.
    is_coarse = phase.rounding_lmh > np.median(phase.flux_lmh) / 20
    count = max(round(len(logs) * (0.3 if is_foulant else 0.8 if is_coarse else 0.5)), 3)
    times, logs = times[-count:] - phase.time_min[-1], logs[-count:]
    if len(logs) < 3:
        return Level(float(np.exp(logs[-1] if is_foulant else logs.mean())), np.nan, 0.0)
    rounding = phase.rounding_lmh / phase.flux_lmh[inner][-count:].min()
    # An odd value belongs to the next phase, or to a stop.
    usual = ~find_outliers(
        logs, times, longest=1 + len(logs) // 8, least=max(_LEAST_ERROR, 1.5 * rounding)
    )
    times, logs = times[usual], logs[usual]
    slope = fit_line(times, logs).slope
    level = logs - slope * times if is_foulant else logs
    memory = np.clip(lag_correlation(level), -0.5 if is_coarse else 0, 0.8)
    freedom = len(logs) - 1 - is_foulant
    error = np.sqrt(level.var() / freedom * (1 + memory) / (1 - memory))
    # The end of a line is twice as unsure as a mean.
    error *= (1 + is_foulant) * interval(0, 1, freedom).high / interval(0, 1).high
    # The plain mean, unlike that of logarithms, is the volume over the time.
    value, drift = float(np.exp(level).mean()), slope * float(np.ptp(times))
    is_drifting = abs(drift) > 2 * np.std(logs - slope * times)
    return Level(value, value * float(np.hypot(error, _LEAST_ERROR)), drift if is_drifting else 0.0)


def cycles_of(phases: Sequence[PhaseReadings], *, has_pressure: bool) -> list[FoulingCycle]:
    """Each foulant is compared with the first water after it, and with the water before the first."""
    kinds, levels = [phase.kind for phase in phases], list(map(level_of, phases))
    waters = [index for index, kind in enumerate(kinds) if kind == WATER]
    pairs = [
        (before, max(between), after)
        for before, after in pairwise(waters)
        if (between := [i for i in range(before, after) if kinds[i] == FOULANT])
    ]
    if not pairs:
        raise InputError(
            "A recovery needs water both before and after a foulant, but the phases are "
            f"{', '.join(kinds[:10])}. If that is wrong, name the phases in a column and give "
            f"{option('phase')}."
        )
    clean = levels[pairs[0][0]]
    cycles = []
    for before, fouled, after in ([levels[index] for index in indices] for indices in pairs):
        recovery = _share(after.value, after.error, clean)
        back = _share(after.value - fouled.value, np.hypot(after.error, fouled.error), clean)
        membrane, rinsed, total = (
            darcy.resistance_per_m(level.value) for level in (clean, after, fouled)
        )
        cycles.append(
            FoulingCycle(
                recovery,
                Estimate(*np.clip([back.value, back.low, back.high], 0, 1)),
                Estimate(*np.clip([1 - recovery.value, 1 - recovery.high, 1 - recovery.low], 0, 1)),
                _share(after.value, after.error, before),
                reversible_per_m=max(total - rinsed, 0.0) if has_pressure else None,
                irreversible_per_m=max(rinsed - membrane, 0.0) if has_pressure else None,
            )
        )
    return cycles


def cautions_of(phases: Sequence[PhaseReadings], cycles: Sequence[FoulingCycle]) -> list[str]:
    cautions = [
        f"The water flux from {figure(phase.time_min[0])} min on was still changing, by "
        f"{drift:+.0%} in the second half of that phase. Next time, run water until the flux is "
        "steady."
        for phase in phases
        if phase.kind == WATER and abs(drift := level_of(phase).drift) > 0.04
    ]
    if any(cycle.flux_recovery.low > 1 for cycle in cycles):
        cautions.append(
            "The water flux ends above its start. Check whether the membrane was damaged or not "
            "fully wetted, whether the pressure or temperature changed, and whether the files are "
            "in the right order."
        )
    return cautions


def _share(value: float, error: float, of: Level) -> Estimate:
    share = value / of.value
    return Estimate(*interval(share, np.hypot(error, share * of.error) / of.value))
