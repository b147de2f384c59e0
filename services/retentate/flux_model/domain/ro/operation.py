"""Which of an RO log's rows show the membranes at work."""

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.calendar import DAY_MIN
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.refusals import LOWEST_NF_BAR
from retentate.flux_model.domain.logs.states import FLOWING_SHARE, lasting, typical_flux
from retentate.flux_model.domain.ro.normalisation import Stage
from retentate.flux_model.domain.ro.ro_log import Train
from retentate.membrane.series import noise

REASONS = ("in operation", "standstill", "dead sensor", "too little driving pressure", "start-up")
WORKING, STANDSTILL, DEAD, WEAK, STARTING = range(5)
_HIGHEST_RECOVERY = 0.99  # as a share: with more, the concentrate's meter has failed


def reasons_of(train: Train, time_min: Floats, stages: list[Stage]) -> Integers:
    """Classifies each row (n,) as one of REASONS. Refuses a log in which most make no sense."""
    first = train.stages[0]
    if not (first.permeate_flow > 0).any():
        raise InputError(
            f"{option('permeate_flow')} is never above zero. Check that it names the right column."
        )
    flowing = first.permeate_flow > FLOWING_SHARE * typical_flux(first.permeate_flow)
    usual_bar = float(np.median(first.feed_bar[flowing]))
    if usual_bar < LOWEST_NF_BAR:
        raise InputError(
            f"The feed pressure is {figure(usual_bar, 2)} bar, too low for RO or NF. Check its unit. "
            "For UF, MF or an MBR, use `flux plant`."
        )
    still = ~flowing & (first.feed_bar < usual_bar / 2)
    dead, weak = _is_dead(train.feed_mg_l, flowing) | np.isnan(train.celsius), ~flowing
    for own, stage in zip(train.stages, stages, strict=True):
        _require_sense(stage, flowing & ~dead)
        dead |= _is_dead(own.feed_bar, flowing) | np.isnan(stage.driving_bar)
        dead |= ~(stage.recovery > 0) | (stage.recovery > _HIGHEST_RECOVERY)
        if own.concentrate_bar is not None:
            dead |= _is_dead(own.concentrate_bar, flowing)
        if own.permeate_mg_l is not None:
            silent = _is_dead(own.permeate_mg_l, flowing) & np.isfinite(own.permeate_mg_l)
            # A permeate sensor that is dead for three days, or to the end, costs only its own measure.
            to_the_end = np.logical_and.accumulate(silent[::-1])[::-1]
            dead |= silent & ~to_the_end & ~lasting(silent, time_min, 3 * DAY_MIN)
            stage.measures["salt_passage"][silent] = np.nan
        if (sound := flowing & ~dead).any():
            weak |= ~(stage.driving_bar > FLOWING_SHARE * np.median(stage.driving_bar[sound]))
    reasons = np.select([still, dead & flowing, weak | dead], [STANDSTILL, DEAD, WEAK], WORKING)
    reasons[_starting(first.permeate_flow, time_min, stages, reasons)] = STARTING
    if (reasons == WORKING).sum() < 3:
        raise InputError(
            "The log has fewer than three rows in operation with every sensor working."
        )
    return reasons


def _is_dead(values: Floats, flowing: Flags) -> Flags:
    """A sensor that reads zero throughout may be right, as on pure water."""
    alive = values[flowing & (values > 0)]
    return ~(values > np.median(alive) / 20) if len(alive) else np.isnan(values)


def _require_sense(stage: Stage, rows: Flags) -> None:
    def mostly(faulty: Flags) -> bool:
        return bool(2 * faulty[rows].sum() > rows.sum())

    if mostly(~((stage.recovery > 0) & (stage.recovery <= _HIGHEST_RECOVERY))):
        raise InputError(
            f"The recovery is not between 0 and 99%. Check {option('concentrate_flow')}, "
            f"{option('feed_flow')} or {option('recovery')}, and the flows' units."
        )
    if mostly(stage.measures.get("salt_passage", stage.recovery) < 0):
        raise InputError(
            f"The permeate is as salty as the feed. Check {option('permeate_salinity')}, and the units."
        )
    if mostly(stage.measures.get("pressure_drop", stage.recovery) < 0):
        raise InputError(
            f"The concentrate pressure is above the feed's. Check {option('concentrate_pressure')}. "
            "Stages with a pump between them need both gauges each."
        )
    if mostly(~(stage.driving_bar > 0)):
        raise InputError(
            "The osmotic pressure would exceed the feed pressure, so no water could pass. Check "
            f"{option('feed_salinity')} and its unit. If the membrane passes much salt, give "
            f"{option('permeate_salinity')}."
        )


def _starting(flow: Floats, time_min: Floats, stages: list[Stage], reasons: Integers) -> Integers:
    """Returns the rows after each standstill, for up to an hour or a row, until within 3% of settled."""
    rows = np.flatnonzero(reasons == WORKING)
    if len(rows) < 12:
        return rows[:0]
    count = max(1, round(60 / np.median(np.diff(time_min))))
    restarts = np.flatnonzero(np.diff(np.cumsum(reasons == STANDSTILL)[rows], prepend=0))
    series = [
        flow,
        *(v for stage in stages for v in stage.measures.values()),
    ]
    unsettled = np.zeros(len(rows), dtype=bool)
    for values in series if len(restarts) else ():
        logs = np.log(np.where(values[rows] > 0, values[rows], np.nan))
        tolerance = max(0.03, 4 * noise(logs[np.isfinite(logs)]))
        for start in restarts:
            later = logs[start + count : start + count + max(2 * count, 3)]
            later = later[np.isfinite(later)] if len(later) else logs[max(start - count, 0) : start]
            if np.isfinite(later).any():
                # Just after a cleaning, fouling itself is quick.
                moving = np.nanmax(later) - np.nanmin(later) if count == 1 else 0
                off = (
                    np.abs(logs[start : start + count] - np.nanmedian(later))
                    > tolerance + 2 * moving
                )
                unsettled[start : start + np.max(np.flatnonzero(off), initial=-1) + 1] = True
    return rows[unsettled]
