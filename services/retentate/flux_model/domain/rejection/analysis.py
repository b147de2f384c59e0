"""`flux rejection`: how a solute passes a membrane, from steady points at several fluxes."""

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.core.table import Table
from retentate.core.units import Quantity
from retentate.core.wording import figure, joined, with_ends
from retentate.declared.options import FitRejectionOptions
from retentate.declared.results import RejectionResult, RejectionSeries
from retentate.flux_model.domain.findings import Findings, estimates_table, roles, stacked
from retentate.flux_model.domain.logs.salinity import Solute, osmotic_difference_bar
from retentate.flux_model.domain.logs.series_of import in_series, series_of, shares_in, with_values
from retentate.flux_model.domain.rejection.models import (
    SPIEGLER_KEDEM,
    curve_of,
    fitted_series,
    water_permeability,
)
from retentate.membrane import film, ro, solutes

_OF_ONE = ("reflection", "solute_permeability_lmh", "b_lmh", "a_lmh_bar", "better")
_KINDS = r"membrane|module|element|salt|solute|compound|species|dye|ion\b"
_WORST_MISFIT = 0.05  # in the rejection: beyond this a model does not describe the points


def analyse_rejection(table: Table, options: FitRejectionOptions) -> Findings:
    if bool(options.rejection) == bool(options.permeate_concentration):
        raise InputError(
            f"Give either {option('rejection')}, or {option('permeate_concentration')} together "
            f"with {option('feed_concentration')}."
        )
    passed = options.rejection or options.permeate_concentration
    given = (options.flux, passed, options.pressure, options.feed_concentration, options.recovery)
    table = with_values(table, [name for name in given if isinstance(name, str) and name])
    series, points, curves = [], {}, {}
    parts = series_of(
        table, options.by, options.flux, passed, [options.pressure, options.recovery], _KINDS
    )
    for name, own in parts.items():
        with in_series(name):
            points[name] = read = _points(own, options)
        bar = read.get("pressure_bar")
        a = (
            None
            if bar is None
            else water_permeability(read["flux_lmh"], bar, read.get("osmotic_bar"))
        )
        series.append(
            fitted_series(name, read["flux_lmh"], read.get("real_rejection", read["rejection"]), a)
        )
        curves[name] = curve_of(series[-1], read["flux_lmh"].max())
    is_osmotic = all(
        "osmotic_bar" in read and (read["pressure_bar"] > read["osmotic_bar"]).all()
        for read in points.values()
    )
    result = RejectionResult(
        **({key: getattr(series[0], key) for key in _OF_ONE} if len(series) == 1 else {}),
        series=series,
        cautions=_cautions(list(points.values()), options),
        roles=roles(
            **{
                key: getattr(options, key)
                for key in (
                    "flux",
                    "rejection",
                    "feed_concentration",
                    "permeate_concentration",
                    "pressure",
                    "recovery",
                )
            },
            polarisation=f"film theory, with k = {options.mass_transfer_lmh:.3g} LMH"
            if options.mass_transfer_lmh
            else "none",
            osmotic_pressure=options.pressure
            and (
                "from the concentrations, at 25 °C"
                if is_osmotic
                else "the intercept of flux against pressure"
            ),
        ),
    )
    tables = {
        "series": estimates_table(series),
        "points": stacked(points),
        "curves": stacked(curves),
    }
    return Findings(result, _headline(series), tables, next(iter(parts.values())))


def _points(table: Table, options: FitRejectionOptions) -> dict[str, Floats]:
    is_flow = units.convertible(table.column(options.flux).unit, "L/h")
    if is_flow and not options.area_m2:
        raise InputError(f"Give the membrane area, as in {option('area', '140 cm2')}.")
    flux_lmh = table.numbers(options.flux, "L/h" if is_flow else "LMH") / (
        (is_flow and options.area_m2) or 1
    )
    if (flux_lmh <= 0).any():
        raise InputError(f"The flux in {table.place(int(flux_lmh.argmin()))} must be above zero.")
    feed, unit = _values(table, options.feed_concentration)
    if options.rejection:
        observed = shares_in(table, options.rejection)
    else:
        permeate, other = _values(table, options.permeate_concentration)
        if bool(unit) != bool(other):
            raise InputError(
                "Give both concentrations a unit. If they have the same unit, you may also leave "
                "it out of both."
            )
        observed = film.rejection(
            feed, units.convert(permeate, other, unit, option("permeate_concentration"))
        )
    if not np.median(observed) > 0:
        raise InputError(
            "Nothing is held back, so there is no rejection to fit. Check the columns and their units."
        )
    # The feed that the membrane meets is the channel's mean, and more at the wall.
    wall = (
        ro.mean_salinity_mg_l(1.0, _recovery(table, options), 1 - observed)
        if options.recovery
        else 1.0
    )
    real = film.rejection(wall, 1 - observed)
    if options.mass_transfer_lmh:
        wall = (
            1
            - observed
            + (wall - 1 + observed) * np.exp(np.minimum(flux_lmh / options.mass_transfer_lmh, 20))
        )
        real = solutes.real_rejection(
            real, np.minimum(flux_lmh, 20 * options.mass_transfer_lmh), options.mass_transfer_lmh
        )
    found = {"flux_lmh": flux_lmh, "rejection": observed}
    if options.recovery or options.mass_transfer_lmh:
        found["real_rejection"] = real
    if options.pressure:
        found["pressure_bar"] = bar = table.numbers(options.pressure, "bar(g)")
        name = options.feed_concentration if isinstance(options.feed_concentration, str) else ""
        solute = Solute(
            unit, name, options.molar_mass_g_mol, options.ions, float(np.median(flux_lmh / bar))
        )
        osmotic = (
            osmotic_difference_bar(feed * wall, feed * (1 - observed), 25.0, solute)
            if unit
            else None
        )
        if osmotic and osmotic.is_known:
            found["osmotic_bar"] = osmotic.bar
    return found


def _values(table: Table, given: Quantity | str | None) -> tuple[Floats, str]:
    if isinstance(given, str) and given:
        return table.numbers(given), table.column(given).unit
    value, unit = (given.value, given.unit) if isinstance(given, Quantity) else (np.nan, "")
    return np.full(len(table.rows), value), unit


def _recovery(table: Table, options: FitRejectionOptions) -> Floats:
    if isinstance(options.recovery, str):
        shares = shares_in(table, options.recovery)
    else:
        values, unit = _values(table, options.recovery)
        shares = values / (100 if unit or values[0] > 1 else 1)
    if not ((shares > 0) & (shares < 1)).all():
        raise InputError(f"{option('recovery')} must be between 0 and 100%.")
    return shares


def _cautions(points: list[dict[str, Floats]], options: FitRejectionOptions) -> list[str]:
    falls = 0
    for own in points:
        rejection = own.get("real_rejection", own["rejection"])[np.argsort(own["flux_lmh"])]
        falls += rejection.max() - rejection[-1] > max(0.1 * (1 - rejection.max()), 0.002)
    advice = (
        "Check"
        if options.mass_transfer_lmh
        else "Concentration polarisation has this effect. To allow for it, give"
    )
    cautions = [
        "The rejection falls again at high flux, which neither model can "
        f"follow. {advice} {option('mass_transfer')}."
    ] * bool(falls)
    if any(len(np.unique(own["flux_lmh"])) < 4 for own in points):
        cautions.append(
            "With fewer than four fluxes, the data can hardly show which model is better. Measure "
            "at more fluxes."
        )
    return cautions


def _headline(series: list[RejectionSeries]) -> str:
    if len(series) > 1:
        b_lmh, better = (
            [own.b_lmh.value for own in series],
            sum(own.better == SPIEGLER_KEDEM for own in series),
        )
        models = f" Spiegler-Kedem fits better than solution-diffusion in {better} of them."
        models *= any(own.reflection for own in series)
        if len(series) < 6:
            each = joined(f"{figure(own.b_lmh.value)} for {own.name}" for own in series)
            return f"The solute permeability B, in LMH, is {each}.{models}"
        return (
            f"In {len(series)} series, the solute permeability B is from {figure(min(b_lmh))} to "
            f"{figure(max(b_lmh))} LMH.{models}"
        )
    [own] = series
    water = (
        f" The water permeability A is {with_ends(own.a_lmh_bar, 'LMH/bar')}."
        if own.a_lmh_bar
        else ""
    )
    if own.better == SPIEGLER_KEDEM and own.reflection and own.solute_permeability_lmh:
        return (
            "Spiegler-Kedem fits better. The reflection coefficient σ is "
            f"{with_ends(own.reflection)}, and the solute permeability P is "
            f"{with_ends(own.solute_permeability_lmh, 'LMH')}.{water}"
        )
    if own.diffusion_misfit > _WORST_MISFIT:
        return (
            "Neither model describes the points: solution-diffusion misses the rejections by "
            f"{100 * own.diffusion_misfit:.0f} percentage points. If the table has several "
            f"membranes or solutes, name their column with {option('by')}."
        )
    return (
        "Solution-diffusion describes the points. The solute permeability B is "
        f"{with_ends(own.b_lmh, 'LMH')}.{water}"
    )
