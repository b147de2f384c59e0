"""Which of an RO log's rows show the membranes at work."""

import numpy as np

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.spells import spells_of, within
from retentate.flux_model.domain.plant.levels import scatter
from retentate.flux_model.domain.plant.states import FLOWING_SHARE, typical_flux
from retentate.flux_model.domain.ro.evidence import LOWEST_NF_BAR
from retentate.flux_model.domain.ro.normalisation import Stage
from retentate.flux_model.domain.ro.ro_log import RoLog

REASONS = ("in operation", "standstill", "dead sensor", "too little driving pressure", "start-up")
WORKING, STANDSTILL, DEAD, WEAK, STARTING = range(5)
# All were chosen by judgement.
_DEAD_SHARE = 0.05  # of a sensor's usual reading
_BRIEF_MIN = 3 * 1440.0  # a permeate sensor that is dead for longer costs only its own measure
_HIGHEST_RECOVERY = 0.99
_START_UP_ROWS, _START_UP_MIN = 3, 60.0
_UNSETTLED, _UNSETTLED_SDS = 0.03, 4


def reasons_of(log: RoLog, stages: list[Stage]) -> Integers:
    """Classifies each row (n,) as one of REASONS. Refuses a log in which most make no sense."""
    first = log.stages[0]
    if not (first.permeate_flow > 0).any():
        raise InputError(f"{option('permeate_flow')} is never above zero.")
    flowing = first.permeate_flow > FLOWING_SHARE * typical_flux(first.permeate_flow)
    usual_bar = float(np.median(first.feed_bar[flowing]))
    if usual_bar < LOWEST_NF_BAR:
        raise InputError(
            f"The feed pressure is {figure(usual_bar, 2)} bar, too low for RO or NF. Check its unit. "
            "For UF, MF or an MBR, use `flux plant`."
        )
    still = ~flowing & (first.feed_bar < usual_bar / 2)
    dead, weak = _is_dead(log.feed_mg_l, flowing) | np.isnan(log.celsius), ~flowing
    for own, stage in zip(log.stages, stages, strict=True):
        _require_sense(stage, flowing & ~dead)
        dead |= (
            _is_dead(own.feed_bar, flowing)
            | ~(stage.recovery > 0)
            | (stage.recovery > _HIGHEST_RECOVERY)
        )
        dead |= np.isnan(stage.driving_bar)
        if own.concentrate_bar is not None:
            dead |= _is_dead(own.concentrate_bar, flowing)
        if own.permeate_mg_l is not None:
            silent = _is_dead(own.permeate_mg_l, flowing) & np.isfinite(own.permeate_mg_l)
            dead |= _brief(silent, log.minutes)
            stage.measures["salt_passage"][silent] = np.nan
        if (sound := flowing & ~dead).any():
            weak |= ~(stage.driving_bar > FLOWING_SHARE * np.median(stage.driving_bar[sound]))
    reasons = np.select([still, dead & flowing, weak | dead], [STANDSTILL, DEAD, WEAK], WORKING)
    reasons[_starting(log, stages, reasons)] = STARTING
    if (reasons == WORKING).sum() < 3:
        raise InputError(
            "The log has fewer than three rows in operation with every sensor working."
        )
    return reasons


def _brief(flags: Flags, minutes: Floats) -> Flags:
    """Keeps the stretches of flags (n,) that are short, and over before the log is."""
    first, last = spells_of(flags)
    lasting = (minutes[last] - minutes[first] > _BRIEF_MIN) | (last == len(flags) - 1)
    return within(flags, ~lasting)


def _is_dead(values: Floats, flowing: Flags) -> Flags:
    """A sensor that reads zero throughout may be right, as on pure water."""
    alive = values[flowing & (values > 0)]
    return ~(values > _DEAD_SHARE * np.median(alive)) if len(alive) else np.isnan(values)


def _require_sense(stage: Stage, rows: Flags) -> None:
    measures, recovery = stage.measures, stage.recovery
    faults = {
        f"The recovery is not between 0 and 99%. Check {option('concentrate_flow')} or "
        f"{option('recovery')}, and the flows' units.": ~(
            (recovery > 0) & (recovery <= _HIGHEST_RECOVERY)
        ),
        f"The permeate is as salty as the feed. Check {option('permeate_salinity')}, and the "
        "units.": measures.get("salt_passage", recovery) < 0,
        f"The concentrate pressure is above the feed's. Check {option('concentrate_pressure')}. "
        "Stages with a pump between them need both gauges each.": measures.get(
            "pressure_drop", recovery
        )
        < 0,
        "The osmotic pressure would exceed the feed pressure, so no water could pass. Check "
        f"{option('feed_salinity')} and its unit. If the membrane passes much salt, give "
        f"{option('permeate_salinity')}.": ~(stage.driving_bar > 0),
    }
    for message, faulty in faults.items():
        if rows.any() and faulty[rows].mean() > 0.5:
            raise InputError(message)


def _starting(log: RoLog, stages: list[Stage], reasons: Integers) -> Integers:
    """Returns the rows after each standstill, until the flows and the permeate have settled."""
    rows = np.flatnonzero(reasons == WORKING)
    if len(rows) < 4 * _START_UP_ROWS:
        return rows[:0]
    step_min = float(np.median(np.diff(log.minutes)))
    count = max(_START_UP_ROWS, round(_START_UP_MIN / step_min))
    restarts = np.flatnonzero(np.diff(np.cumsum(reasons == STANDSTILL)[rows], prepend=0))
    series = [
        log.stages[0].permeate_flow,
        *(values for stage in stages for values in stage.measures.values()),
    ]
    unsettled = np.zeros(len(rows), dtype=bool)
    for values in series if len(restarts) else ():
        logs = np.log(np.where(values[rows] > 0, values[rows], np.nan))
        if len(steps := np.diff(logs[np.isfinite(logs)])) < 2:
            continue
        tolerance = max(_UNSETTLED, _UNSETTLED_SDS * scatter(steps) / np.sqrt(2))
        for start in restarts:
            later = logs[start + count : start + 3 * count]
            later = later[np.isfinite(later)] if len(later) else logs[max(start - count, 0) : start]
            if np.isfinite(later).any():
                off = np.abs(logs[start : start + count] - np.nanmedian(later)) > tolerance
                unsettled[start : start + np.max(np.flatnonzero(off), initial=-1) + 1] = True
    return rows[unsettled]
