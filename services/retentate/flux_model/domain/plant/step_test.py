"""Critical and limiting flux, from a test that steps either the flux or the pressure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit

from retentate.core.arrays import Flags, Floats, Integers
from retentate.core.errors import InputError
from retentate.declared.results import Bracket, Estimate
from retentate.flux_model.domain.logs.plateaus import find_plateaus
from retentate.flux_model.domain.logs.pressure_log import PressureLog

# Le Clech and others (2003) call a rise of 0.1 mbar/min the start of fouling.
DEFAULT_THRESHOLD_BAR_MIN = 1e-4
# The rest were chosen by judgement.
_PERMEABILITY_LOSS = 0.1  # with pressure steps, fouling has begun once this share is lost
_RISE_ERRORS = 3  # with flux steps, a rise in TMP must exceed this many standard errors
_IDLE_SHARE = 0.02  # below this share of the highest flux, there is no flow
_MIN_MOVE = 0.02  # a larger change in log TMP between rows is a step
# This many first steps, this close to a line, show the gauge's zero.
_STRAIGHT_STEPS, _STRAIGHT = 4, 0.005
_REACHED_SHARE = 0.8  # a limiting flux is given only if the test reached this share of it


@dataclass(frozen=True)
class StepTest:
    """`stepped` is `flux` or `pressure`, and `judged_by` is `tmp_rise` or `permeability`.

    The limiting flux is None if flux does not level off.
    """

    stepped: str
    judged_by: str
    steps: dict[str, Floats]
    critical_flux: Bracket
    limiting_flux: Estimate | None
    curve: dict[str, Floats]


def from_no_flow(log: PressureLog) -> PressureLog:
    """Measures TMP from the reading that no flow would give, if the gauge starts below zero or runs down."""
    rows = np.flatnonzero(log.flux > _IDLE_SHARE * log.flux.max())
    first = rows[: max(len(rows) // 20, 1)]
    top = rows[log.flux[rows] >= np.quantile(log.flux[rows], 0.9)]
    (low, high), (early, late) = (
        [np.median(values[own]) for own in (first, top)] for values in (log.flux, log.tmp)
    )
    if high < 1.3 * low or 0 < early <= late:
        return log
    tmp = log.tmp * np.sign(late - early)
    rising = rows[(rows <= top[0]) & (log.flux[rows] <= (low + 2 * high) / 3)]
    zero = np.polyfit(log.flux[rising], tmp[rising], 1)[1] if len(rising) > 1 else np.inf
    zero = min(zero, tmp[first].min() - 0.02 * abs(late - early))
    note = (
        "The gauge does not rise from zero, so TMP was measured from where the first steps point."
    )
    return replace(log, tmp=tmp - zero, table=log.table.noting(note))


def analyse_steps(log: PressureLog, threshold_per_min: float | None, *, timed: bool) -> StepTest:
    """The flux-step method (Le Clech and others, 2003), or its equivalent in pressure steps.

    The threshold is in the log's TMP unit a minute. Without one, any significant rise counts.
    """
    flowing = np.flatnonzero((log.flux > _IDLE_SHARE * log.flux.max()) & (log.tmp > 0))
    stepped, plateaus = "pressure", [slice(row, row + 1) for row in range(len(flowing))]
    if timed and not _one_row_a_step(log.tmp[flowing]):
        # The controlled quantity is the one that needs fewer levels to describe it.
        by_tmp, by_flux = find_plateaus(log.tmp[flowing]), find_plateaus(log.flux[flowing])
        misfits = [_misfit(v[flowing], p) for v, p in ((log.tmp, by_flux), (log.flux, by_tmp))]
        fewer = len(by_flux) < len(by_tmp) or (
            len(by_flux) == len(by_tmp) and misfits[0] > misfits[1]
        )
        stepped, plateaus = ("flux", by_flux) if fewer else ("pressure", by_tmp)
    count = len(plateaus) if timed else len(np.unique(log.tmp[flowing]))
    if count < 3:
        raise InputError(f"A step test needs three steps, and this one has {count}.")
    rows = np.array([_step(log, flowing[plateau]) for plateau in plateaus]).T
    names = ("start_min", "flux", "tmp", "tmp_rise_per_min", "rise_error")
    steps = dict(zip(names, rows, strict=True))
    steps["permeability_20c"] = steps["flux"] / steps["tmp"]
    steps["permeability_20c"] *= [np.median(log.to_20c[flowing[plateau]]) for plateau in plateaus]

    # Only the way up counts, since on the way down the membrane is already fouled.
    setting = steps["flux" if stepped == "flux" else "tmp"]
    rising = np.flatnonzero(setting >= np.maximum.accumulate(setting))
    if not timed or len(rising) < 3:
        rising = np.argsort(setting, kind="stable")
    flux, tmp = steps["flux"][rising], steps["tmp"][rising]
    by_rise = stepped == "flux" and np.isfinite(steps["tmp_rise_per_min"]).all()
    if by_rise:
        noise = _RISE_ERRORS * steps["rise_error"] + 1e-12 * steps["tmp"]
        fouls = (steps["tmp_rise_per_min"] > np.maximum(threshold_per_min or 0, noise))[rising]
    else:
        permeability = steps["permeability_20c"][rising]
        permeability = permeability * tmp / (tmp - _offset(tmp, permeability * tmp))
        fouls = permeability < (1 - _PERMEABILITY_LOSS) * np.maximum.accumulate(permeability)
    limit, curve = _limiting_flux(tmp, flux)
    # When flux is imposed, the bend in the curve is fouling over time and not a limit.
    limit = limit if stepped == "pressure" else None
    judged_by = "tmp_rise" if by_rise else "permeability"
    return StepTest(stepped, judged_by, steps, _bracket(flux, fouls), limit, curve)


def _offset(tmp: Floats, flux: Floats) -> float:
    """Returns the TMP at which the first steps' line has no flux, if they lie on one."""
    tmp, flux = tmp[:_STRAIGHT_STEPS], flux[:_STRAIGHT_STEPS]
    if len(np.unique(tmp)) < _STRAIGHT_STEPS or flux[-1] < 2 * flux[0]:
        return 0.0
    slope, intercept = np.polyfit(tmp, flux, 1)
    is_straight = np.abs(flux - slope * tmp - intercept).max() < _STRAIGHT * flux[-1]
    return float(-intercept / slope) if is_straight and slope * tmp[0] > -intercept else 0.0


def _one_row_a_step(tmp: Floats) -> bool:
    """Whether the pressure moves clearly at every row, on its way up and perhaps down again."""
    moves = np.diff(np.log(tmp))
    turns = np.count_nonzero(np.diff(np.sign(moves)))
    return bool((np.abs(moves) > _MIN_MOVE).all() and turns <= 1)


def _bracket(flux: Floats, fouls: Flags) -> Bracket:
    first = int(np.max(np.flatnonzero(~fouls), initial=-1)) + 1
    if first == len(flux):
        return Bracket(above=float(flux[-1]))
    # If more pressure gave no more flux, the step before had already reached the critical flux.
    below = float(flux[: first + 1].max())
    lower = flux[:first][flux[:first] < 0.99 * below]
    return Bracket(above=float(lower[-1]) if len(lower) else None, below=below)


def _misfit(values: Floats, plateaus: list[slice]) -> float:
    return sum(float(values[rows].std() / values[rows].mean()) for rows in plateaus)


def _step(log: PressureLog, rows: Integers) -> tuple[float, ...]:
    """Measures a step after its first quarter, in which the pressure is still settling."""
    settled = rows[len(rows) // 4 :]
    late, rise, error = rows[len(rows) // 2 :], np.nan, np.nan
    if len(settled) >= 4:
        time_min, tmp = log.time_min[settled], log.tmp[settled]
        (rise, _), covariance = np.polyfit(time_min - time_min[0], tmp, 1, cov=True)
        error = np.sqrt(covariance[0, 0])
    return log.time_min[rows[0]], np.median(log.flux[late]), np.median(log.tmp[late]), rise, error


def _limiting_flux(tmp: Floats, flux: Floats) -> tuple[Estimate | None, dict[str, Floats]]:
    """Fits J = Jlim (1 - exp(-(TMP / P)^m)), which leaves the origin as steeply as the data does."""

    def shape(logs: Floats, pressure: Floats) -> Floats:
        limit, scale, sharpness = np.exp(logs)
        return np.asarray(-limit * np.expm1(-((pressure / tmp.max() / scale) ** sharpness)))

    def misfits(logs: Floats) -> Floats:
        return np.asarray(np.r_[shape(logs, tmp) - flux / flux.max(), 0.02 * logs[2]])

    fit = least_squares(misfits, [0.1, -1, 0], bounds=([-2, -6, -1], [5, 6, 1.5]))
    grid = np.linspace(0, 1.15 * tmp.max(), 100)
    curve = {"tmp": grid, "flux": shape(fit.x, grid) * flux.max()}
    limit = float(np.exp(fit.x[0]) * flux.max())
    if flux.max() < _REACHED_SHARE * limit or len(np.unique(tmp)) < 4:
        return None, curve
    degrees_of_freedom = max(len(flux) - 3, 1)
    variance = (
        2 * fit.cost / degrees_of_freedom * np.sum(np.linalg.pinv(np.asarray(fit.jac))[0] ** 2)
    )
    factor = np.exp(min(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance), 5))
    return Estimate(limit, limit / factor, limit * factor), curve
