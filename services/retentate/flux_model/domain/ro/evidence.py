"""Tells a log of RO or NF, which works against an osmotic pressure, from one of UF or MF."""

import re

import numpy as np

from retentate.core import units
from retentate.core.arrays import Flags
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.wording import figure
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.ro.osmosis import is_conductivity, osmotic_bar, tds_mg_l

# All were chosen by judgement.
_TIGHT_BAR, _TIGHT_LMH_BAR = (
    6.0,
    5.0,
)  # even a gel-limited UF does not run at once so hard and so slowly
_ABOVE_UF_BAR = 10.0
LOWEST_NF_BAR, _LOOSEST_NF_LMH_BAR = 2.0, 15.0
# A smaller share of the TMP does not matter. Past the larger one, the salt cannot be held back.
_OSMOTIC_SHARES = (0.2, 1.5)
_RO_PASSES, _PASSES_SALT = 0.05, 0.8
_SALT_WORDS = re.compile(r"(?i)tds|dissolved solids|salin|salt|nacl")


def refuse_osmotic(log: PressureLog, filtering: Flags) -> None:
    if not log.tmp_unit or not filtering.any():
        return
    tmp_bar = float(np.median(log.tmp[filtering]))
    lmh_bar = (
        float(np.median(log.flux[filtering])) / max(tmp_bar, 1e-9)
        if log.flux_unit == "LMH"
        else np.nan
    )
    if tmp_bar >= _ABOVE_UF_BAR or (tmp_bar >= _TIGHT_BAR and not lmh_bar >= _TIGHT_LMH_BAR):
        evidence = f" and {figure(lmh_bar, 2)} LMH/bar" * bool(np.isfinite(lmh_bar))
    elif (
        tmp_bar < LOWEST_NF_BAR
        or lmh_bar > _LOOSEST_NF_LMH_BAR
        or not (salts := _salinities(log.table))
    ):
        return
    else:
        name = max(salts, key=salts.__getitem__)
        share = osmotic_bar(np.array([salts[name]]), 25.0)[0] / tmp_bar
        passes = len(salts) > 1 and min(salts.values()) > _PASSES_SALT * salts[name]
        if min(salts.values()) < _RO_PASSES * salts[name]:
            evidence = ", and holds back nearly all the salt"
        elif passes or not _OSMOTIC_SHARES[0] < share < _OSMOTIC_SHARES[1]:
            return
        else:
            evidence = f", of which the osmotic pressure of {quoted(name)} takes {share:.0%}"
    raise InputError(
        f"This log looks like RO or NF: it runs at {figure(tmp_bar, 2)} bar{evidence}. Changes of "
        "salinity and recovery would pass for fouling here. Use `flux ro`."
        + f" If it is UF, give {option('area')} to show that."
        * bool(np.isnan(lmh_bar) and tmp_bar < _ABOVE_UF_BAR)
    )


def _salinities(table: Table) -> dict[str, float]:
    """Returns the median mg/L of each column that is plainly a salinity."""
    found = {}
    for name, column in table.columns.items():
        is_tds = _SALT_WORDS.search(name) and any(
            units.convertible(column.unit, u) for u in ("mg/L", "ppm")
        )
        if column.type == "number" and (is_tds or is_conductivity(column.unit)):
            values = table.numbers(name)
            if (values > 0).any():
                found[name] = tds_mg_l(
                    np.median(values[values > 0], keepdims=True), column.unit, name
                )[0]
    return found
