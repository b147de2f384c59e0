"""`flux cutoff`: the molar mass of which a membrane holds back 90%."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.wording import figure, joined, with_ends
from retentate.declared.options import FindCutoffOptions
from retentate.declared.results import CutoffResult, CutoffSeries, Estimate
from retentate.flux_model.domain.findings import Findings, estimates_table, roles, stacked
from retentate.flux_model.domain.fitting.binning import means_of
from retentate.flux_model.domain.fitting.small_fit import SmallFit, small_fit
from retentate.flux_model.domain.logs.series_of import in_series, series_of, shares_in, with_values
from retentate.membrane import solutes
from retentate.membrane.series import first_crossing

_HELD = 0.9  # the share that defines a cut-off
Shape = Callable[[Floats, Floats], Floats]


def analyse_cutoff(table: Table, options: FindCutoffOptions) -> Findings:
    table = with_values(table, [options.molar_mass, options.rejection])
    # Bare numbers from 50 to beyond 1,000 cannot be kilodaltons. Any others need their unit.
    masses = table.numbers(options.molar_mass)
    if not table.column(options.molar_mass).unit and masses.min() >= 50 and masses.max() >= 1000:
        table = table.with_units({options.molar_mass: "Da"}).noting(
            "The molar masses were taken as Da."
        )
    unit = "g/mol" if units.convertible(table.column(options.molar_mass).unit, "g/mol") else "Da"
    parts = series_of(table, options.by, options.molar_mass, options.rejection)
    series, points, curves = [], {}, {}
    for name, own in parts.items():
        with in_series(name):
            mass_da, rejection = (
                own.numbers(options.molar_mass, unit),
                shares_in(own, options.rejection),
            )
            found, curves[name] = _sieving(name, mass_da, rejection)
        series.append(found)
        points[name] = {"molar_mass_da": mass_da, "rejection": rejection}
    result = CutoffResult(
        cutoff_da=series[0].cutoff_da if len(series) == 1 else None,
        series=series,
        roles=roles(molar_mass=options.molar_mass, rejection=options.rejection),
    )
    tables = {
        "series": estimates_table(series),
        "points": stacked(points),
        "curves": stacked(curves),
    }
    return Findings(result, _headline(series), tables, next(iter(parts.values())))


def _shaped(is_normal: bool, logs: Floats, p: Floats) -> Floats:
    """`p` has the logarithms of the cut-off and the spread, and perhaps the highest rejection."""
    top, away = p[2] if len(p) > 2 else 1.0, (logs - p[0]) / np.exp(p[1])
    if not is_normal:
        return np.asarray(top * expit(logit(_HELD / top) + 1.7 * away))
    return np.asarray(solutes.sieving_rejection(np.exp(logs), np.exp(p[0]), np.exp(p[1])))


def _best_fit(logs: Floats, rejection: Floats, start: float) -> tuple[SmallFit, Shape]:
    def fitted(shape: Shape, count: int) -> tuple[SmallFit, Shape]:
        bounds = [(logs.min() - 8, logs.max() + 8), (-4.0, 2.5), (_HELD + 1e-3, 1.0)][:count]
        return small_fit(
            lambda p: shape(logs, p) - rejection, [start, -0.3, 0.97][:count], bounds
        ), shape

    best = min(
        (fitted(partial(_shaped, is_normal), 2) for is_normal in (True, False)),
        key=lambda f: f[0].misfit,
    )
    # A membrane with defects lets some of even the largest solutes pass.
    leaky = fitted(partial(_shaped, False), 3)
    return leaky if leaky[0].beats(best[0]) else best


def _sieving(
    name: str, mass_da: Floats, rejection: Floats
) -> tuple[CutoffSeries, dict[str, Floats]]:
    """The curve places the cut-off, but only between the solutes whose own readings lie on its two sides."""
    if mass_da.min() <= 0 or len(sizes := np.unique(mass_da)) < 2:
        raise InputError(
            f"A cut-off needs two or more molar masses above zero. Check {option('molar_mass')}."
        )
    logs, means = np.log(sizes), means_of(rejection, np.searchsorted(sizes, mass_da))
    if means[-1] < means[0] - 0.1:
        raise InputError(
            f"{option('rejection')} falls as the solutes get larger. If the column holds the share "
            "that passes the membrane, convert it: rejection = 1 − that share."
        )
    read = float(first_crossing(logs, logit(np.clip(means, 0.01, 0.999)), logit(_HELD)))
    fit, shape = _best_fit(np.log(mass_da), rejection, min(read, logs[-1]))
    if means.max() < _HELD or means.min() > _HELD:
        cutoff = (
            Estimate(np.nan, sizes[-1], np.nan)
            if means.max() < _HELD
            else Estimate(np.nan, 0.0, sizes[0])
        )
    else:
        # Noise may put several solutes out of order, and they all bracket it.
        first = max(int(np.argmax(means >= _HELD)) - 1, 0)
        last = min(int(np.max(np.flatnonzero(means < _HELD), initial=-1)) + 1, len(sizes) - 1)
        found = fit.estimate(0, is_logarithm=True)
        value = found.value if sizes[first] <= found.value <= sizes[last] else float(np.exp(read))
        low, high = np.array([found.low, found.high]) * value / found.value
        ends = (
            np.fmax(low, sizes[max(first - 1, 0)]),
            np.fmin(high, sizes[min(last + 1, len(sizes) - 1)]),
        )
        cutoff = Estimate(value, *ends)
    grid = np.linspace(logs[0] - 0.2, logs[-1] + 0.2, 80)
    curve = shape(grid, fit.values)
    half = (
        float(np.exp(first_crossing(grid, curve, 0.5)))
        if means.min() < 0.5 < min(means.max(), curve[-1])
        else None
    )
    series = CutoffSeries(name, cutoff, len(sizes), fit.misfit, half_da=half)
    return series, {"molar_mass_da": np.exp(grid), "rejection": curve}


def _headline(series: list[CutoffSeries]) -> str:
    def said(cutoff: Estimate) -> str:
        if np.isfinite(cutoff.value):
            return with_ends(cutoff, "Da") if len(series) == 1 else f"{figure(cutoff.value)} Da"
        return f"above {figure(cutoff.low)} Da" if cutoff.low else f"below {figure(cutoff.high)} Da"

    outside = " 90% rejection lies outside the data." * any(
        np.isnan(s.cutoff_da.value) for s in series
    )
    if len(series) == 1:
        return f"The cut-off is {said(series[0].cutoff_da)}.{outside}"
    return f"The cut-off is {joined((f'{said(s.cutoff_da)} for {s.name}' for s in series), 4)}.{outside}"
