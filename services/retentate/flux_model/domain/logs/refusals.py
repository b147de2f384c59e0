"""Refuses a log that is plainly another kind of experiment, and names the command for that."""

import numpy as np

from retentate.core.arrays import Flags
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.roles import unit_for
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.description import RISE, rise_of
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.salinity import as_tds_mg_l, salt_pressure_bar
from retentate.flux_model.domain.logs.unnamed import changing, readings_of

LOWEST_NF_BAR = 2.0  # the loosest NF runs at about this, and UF mostly below it


def rising_gauges(run: Run) -> list[str]:
    """Names the columns of pressure that rise while the flux stays level, though none was named."""
    if "pressure" in run.columns or not run.description.is_flat:
        return []
    during = run.table.take(run.timeline.rows_from(run.origin_min + run.kept[0][[0, -1]]))
    readings = readings_of("pressure", [during])
    return [
        name
        for name in changing("pressure", [during])
        if rise_of(np.abs(readings[name])) > 2 * RISE
    ]


def require_one_condition(run: Run, *, large_steps: float = 0) -> None:
    """Refuses a log that is several phases or runs, or has more large steps than `large_steps`."""
    source, described = run.table.source, run.description
    choose = f"To use only one stretch of the log, give {option('start')} and {option('until')}."
    if described.rises_with_pressure:
        raise InputError(
            f"In {source} the flux and the pressure rise together. For clean water at several "
            "pressures use `flux permeability`, and for a step test `flux steps`."
        )
    if described.is_recovery:
        raise InputError(
            f"In {source} the flux is steady, falls, and comes back, as with water, a foulant and "
            f"water again. Use `flux recovery`. {choose}"
        )
    if len(described.large_steps) > large_steps:
        at_min, change = described.large_steps[0]
        raise InputError(
            f"The flux in {source} steps by {change:+.0%} at {figure(at_min)} min, so the log is "
            f"not one run at one setting. {choose} For several runs in one file, use `flux compare` "
            f"with {option('group')}. For water and a foulant, use `flux recovery`. For a step "
            "test, use `flux steps`. For backflushes, use `flux plant`."
        )


def require_constant_pressure(run: Run, *, large_steps: float = 0) -> None:
    require_one_condition(run, large_steps=large_steps)
    if run.description.held == "flux" or rising_gauges(run):
        raise InputError(
            f"In {run.table.source} the pressure rises while the flux is held constant, but this "
            "analysis is for constant pressure. To size a filter, use `flux size`. For a plant's "
            "log, use `flux plant`."
        )


def require_no_osmosis(log: PressureLog, filtering: Flags) -> None:
    """Refuses RO or NF. Even a gel-limited UF stays under 10 bar, and passes 5 LMH/bar from 6 bar."""
    if not log.tmp_unit or not filtering.any():
        return
    tmp_bar = max(float(np.median(log.tmp[filtering])), 1e-9)
    lmh_bar = float(np.median(log.flux[filtering])) / tmp_bar if log.flux_unit == "LMH" else np.nan
    if tmp_bar >= 10 or (tmp_bar >= 6 and not lmh_bar >= 5):
        evidence = f" and {figure(lmh_bar, 2)} LMH/bar" if np.isfinite(lmh_bar) else ""
    elif tmp_bar < LOWEST_NF_BAR or lmh_bar > 15 or not (evidence := _salt_held_back(log, tmp_bar)):
        return
    advice = (
        f" If it is UF, give {option('area')}, so that its permeability can be checked."
        if np.isnan(lmh_bar) and tmp_bar < 10
        else ""
    )
    raise InputError(
        f"This log looks like RO or NF: it runs at {figure(tmp_bar, 2)} bar{evidence}. This "
        "analysis would mistake changes of salinity and recovery for fouling. Use `flux "
        f"ro`.{advice}"
    )


def _salt_held_back(log: PressureLog, tmp_bar: float) -> str:
    salts = {
        name: as_tds_mg_l(np.median(values[values > 0]), unit_for(role, unit), name)
        for role in ("feed_salinity", "permeate_salinity")
        for name, values in readings_of(role, [log.table]).items()
        if (values > 0).any() and (unit := log.table.columns[name].unit)
    }
    if not salts:
        return ""
    name = max(salts, key=salts.__getitem__)
    passage = min(salts.values()) / salts[name]
    share = salt_pressure_bar(salts[name], 25.0) / tmp_bar
    if passage < 0.05:
        return ", and holds back nearly all the salt"
    # A smaller share of the TMP does not matter, and with a larger the salt cannot be held back.
    matters = 0.2 < share < 1.5 and (len(salts) == 1 or passage <= 0.8)
    return f", of which the osmotic pressure of {quoted(name)} takes {share:.0%}" if matters else ""
