"""The report of `flux fit`."""

from dataclasses import astuple
from math import isnan

from retentate.core.wording import figure
from retentate.declared.results import Estimate, FoulingResult
from retentate.report import fouling_charts
from retentate.report.charts.plot import (
    Chart,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    interval,
    key_figure,
)

TITLE = "Fouling forecast"
_ROUNDING = 0.05  # a resistance is not known better than this share of the total
_QUANTITIES = {
    "flux_lmh": "Flux (LMH)",
    "normalised_flux": "Normalised flux, J/J₀",
    "flux_20c_lmh": "Flux at 20 °C (LMH)",
    "permeability_lmh_bar": "Permeability (LMH/bar)",
    "permeability_20c_lmh_bar": "Permeability at 20 °C (LMH/bar)",
    "osmotic_bar": "Osmotic pressure difference (bar)",
    "resistance_per_m": "Total resistance (1/m)",
    "rejection": "Rejection",
    "concentration_factor": "Volume concentration factor",
}
_PARAMETERS = {
    "initial_flux_lmh": "J₀ {} LMH",
    "steady_flux_lmh": "steady flux {} LMH",
    "exponent_n": "n {}",
}


def key_figures(result: FoulingResult) -> list[KeyFigure]:
    ahead = [row for row in result.thresholds if row.time_min.value > result.end_min]
    found = key_figure(
        "Flux at the end",
        result.last["flux_lmh"],
        "LMH",
        beside=f"from {figure(result.first['flux_lmh'])} LMH",
    )
    found += key_figure(
        "Area for the batch", result.sizing.area_m2 if result.sizing else None, "m²"
    )
    for row in (ahead or result.thresholds)[:1]:
        found += key_figure(f"Falls to {figure(row.flux_lmh)} LMH at", row.time_min, "min")
    for passed in result.volumes[-1:]:
        found += key_figure(
            f"Permeate by {figure(passed.time_min)} min", passed.volume_l_m2, "L/m²"
        )
    return found + key_figure(
        "Error in a backtest", result.backtest.error_pct if result.backtest else None, "%"
    )


def conclusion(result: FoulingResult) -> Conclusion:
    test, cautions = result.backtest, list(result.cautions)
    if test is None:
        trust = "The run has too few values for a backtest, so the forecast is untested."
    else:
        trust = (
            "In a backtest, the first half of this run was used to predict the second half. The "
            f"forecast was off by {test.error_pct:.1f}% on average, and {test.inside_band_pct:.0f}% "
            "of the values fell inside the 95% band. For comparison, the best Hermia law was off "
            f"by {test.hermia_error_pct:.1f}%, and repeating the last value by "
            f"{test.last_value_error_pct:.1f}%."
        )
        if test.inside_band_pct < 70:
            cautions.append(
                "The second half of the run did not follow the trend of the first half. If such "
                "changes continue, the intervals are too narrow."
            )
    if result.resistances and any(
        (value or 0) < -_ROUNDING * result.resistances.total_per_m
        for value in astuple(result.resistances)
    ):
        cautions.append(
            "A resistance is negative, so the permeabilities that you gave do not fit this run. "
            "Check their values and units."
        )
    findings = list(result.answers)
    if sizing := result.sizing:
        findings.append(
            f"To filter {figure(sizing.batch_l)} L in {figure(sizing.time_min)} min takes "
            f"{figure(sizing.area_m2.value)} m² ({interval(sizing.area_m2)}), before any safety "
            "factor. For a full sizing, use `flux size`."
        )
    return Conclusion([*findings, trust, result.mechanism.statement], cautions)


def sections(result: FoulingResult, tables: Tables) -> list[Section]:
    return [
        Section("Forecast", [fouling_charts.forecast(result, tables), *_answers(result)]),
        _backtest(result, tables),
        _mechanism(result),
        _measurements(result, tables),
        _left_out(result, tables),
        *[assumptions_section(result.roles)] * bool(result.roles),
    ]


def _answers(result: FoulingResult) -> list[str | Grid]:
    def when(time_min: Estimate) -> list[str]:
        low = f"{figure(time_min.low)} min or later"
        span = low if isnan(time_min.high) else f"{interval(time_min)} min"
        value = "Not foreseen" if isnan(time_min.value) else f"{figure(time_min.value)} min"
        return [value, "" if isnan(time_min.low) else span]

    rows = [
        [
            f"Flux falls to {figure(row.flux_lmh)} LMH ({row.share_of_initial:.0%})",
            *when(row.time_min),
        ]
        for row in result.thresholds
    ]
    for row in result.volumes:
        volume, area_m2 = row.volume_l_m2, result.area_m2
        in_all = f" ({figure(volume.value * area_m2)} L)" if area_m2 else ""
        question = f"Permeate by {figure(row.time_min)} min"
        rows.append([question, f"{figure(volume.value)} L/m²{in_all}", f"{interval(volume)} L/m²"])
    vmax = result.capacity.vmax_l_m2
    if result.feed_empty_min:
        rows.append(["The feed runs out", f"{figure(result.feed_empty_min)} min", ""])
    if not isnan(vmax.value):
        rows.append(["Vmax", f"{figure(vmax.value)} L/m²", f"{interval(vmax)} L/m²"])
    if sizing := result.sizing:
        question = f"Area for {figure(sizing.batch_l)} L in {figure(sizing.time_min)} min"
        area = sizing.area_m2
        rows.append([question, f"{figure(area.value)} m²", f"{interval(area)} m²"])
    note = "Vmax assumes standard blocking, which " + (
        "fits this run."
        if result.capacity.law_is_plausible
        else "fits this run worse than other laws do. Use the forecast volumes instead."
    )
    if isnan(vmax.value):
        return [Grid(["Question", "Answer", "95% interval"], rows)]
    if not sizing:
        note += " For the area that a batch needs, use `flux size`."
    return [Grid(["Question", "Answer", "95% interval"], rows), note]


def _backtest(result: FoulingResult, tables: Tables) -> Section:
    test = result.backtest
    if test is None:
        return Section("Backtest", ["A backtest needs five values in the first half of the run."])
    errors = {
        "The forecast": test.error_pct,
        f"Best single law ({test.single_law})": test.single_law_error_pct,
        f"Best Hermia law ({test.hermia_law})": test.hermia_error_pct,
        "Last value": test.last_value_error_pct,
    }
    grid = Grid(
        ["Method", f"Mean error on {test.withheld:,} withheld values"],
        [[method, f"{error:.1f}%"] for method, error in errors.items()],
        emphasised=[0],
    )
    return Section("Backtest", [fouling_charts.backtest(test.cut_min, tables), grid])


def _mechanism(result: FoulingResult) -> Section:
    mechanism = result.mechanism
    if not mechanism.plausible:
        return Section("Fouling mechanism", [mechanism.statement])

    def parameter(name: str, estimate: Estimate) -> str:
        template = _PARAMETERS.get(name, f"{name.removesuffix('_per_min')} {{}} /min")
        return template.format(f"{figure(estimate.value)} ({interval(estimate)})")

    rows = [
        [
            law.name,
            f"{law.probability:.0%}",
            f"{law.error_pct:.2f}%",
            "; ".join(parameter(*entry) for entry in law.parameters.items()),
        ]
        for law in mechanism.laws
    ]
    header = ["Law", "Probability", "Misfit", "Parameters (95% interval)"]
    note = (
        "The laws in bold all fit the data. Each rate is the share of the flux that its mechanism "
        "takes per minute at the start. A good fit supports a mechanism, but does not prove it."
    )
    grid = Grid(header, rows, range(len(mechanism.plausible)))
    return Section("Fouling mechanism", [mechanism.statement, grid, note])


def _measurements(result: FoulingResult, tables: Tables) -> Section:
    first, last = result.first, result.last
    blocks: list[str | Grid | Chart] = [
        Grid(
            ["Quantity", *(f"At {figure(row['time_min'])} min" for row in (first, last))],
            [
                [label, figure(first[k]), figure(last[k])]
                for k, label in _QUANTITIES.items()
                if k in first
            ],
        )
    ]
    if resistances := result.resistances:
        total = resistances.total_per_m
        rows = [
            [name.removesuffix("_per_m").capitalize(), figure(value), f"{value / total:.0%}"]
            for name, value in vars(resistances).items()
            if value is not None and total
        ]
        blocks.append(Grid(["Resistance at the end", "1/m", "Share"], rows))
    return Section("Measurements", blocks)


def _left_out(result: FoulingResult, tables: Tables) -> Section:
    most = 20  # stretches that are listed
    text = (
        f"Time counts from {result.time_zero}. {result.values_kept:,} flux values were "
        f"used and {result.values_left_out:,} left out."
    )
    if result.window_min:
        text += (
            f" Each value is a mean over {figure(result.window_min)} min, after removing "
            f"{result.spikes_dropped:,} spikes."
        )
    blocks: list[str | Grid | Chart] = [text]
    if "readings" in tables:
        blocks.append(fouling_charts.readings(result, tables))
    if stretches := result.left_out:
        rows = [
            [figure(row.from_min, 4), figure(row.until_min, 4), row.reason]
            for row in stretches[:most]
        ]
        blocks.append(Grid(["From (min)", "Until (min)", "Why"], rows))
        if len(stretches) > most:
            blocks.append("The rest are in left_out.csv.")
    return Section("What was left out", blocks)
