"""The whole fouling analysis of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from retentate.core import units
from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.progress import Progress, ignore_progress
from retentate.core.wording import figure
from retentate.flux_model.domain.fouling import planning
from retentate.flux_model.domain.fouling.backtest import Score, backtest
from retentate.flux_model.domain.fouling.mechanism import Diagnosis, diagnose
from retentate.flux_model.domain.fouling.model import FoulingModel, fit_model, running_time
from retentate.flux_model.domain.logs.run import Run
from retentate.flux_model.domain.logs.screening import find_steps
from retentate.flux_model.domain.logs.series import FluxSeries
from retentate.flux_model.domain.transport import properties

_DEFAULT_THRESHOLDS = ("80%", "50%", "25%")
# A run gets a caution beyond these limits, which were chosen by judgement.
_MAX_PRESSURE_CHANGE, _MAX_TEMPERATURE_SPAN_C, _MIN_KEPT_SHARE = 0.1, 3.0, 0.8


@dataclass(frozen=True)
class FitOptions:
    """The optional fields of the FitFluxRequest message, where each is explained."""

    thresholds: Sequence[str] = ()
    volume_times: Sequence[str] = ()
    batch_volume: str = ""
    batch_time: str = ""
    clean_permeability: str = ""
    rinsed_permeability: str = ""
    feed_concentration: str = ""
    permeate_concentration: str = ""
    feed_volume: str = ""


@dataclass(frozen=True)
class Analysis:
    """`measured` has one row for each flux value that was kept."""

    series: FluxSeries
    measured: dict[str, Floats]
    model: FoulingModel
    diagnosis: Diagnosis
    backtest: tuple[Score, dict[str, Floats]] | None
    answers: dict[str, Any]
    cautions: list[str]


def analyse(run: Run, options: FitOptions, progress: Progress = ignore_progress) -> Analysis:
    """Fits the forecast, compares mechanisms, and backtests the run's second half on its first."""
    progress(0.1, "Measuring flux")
    series = run.series()
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]
    pauses = series.pauses()
    measured = {
        "time_min": time_min,
        "flux_lmh": flux_lmh,
        "normalised_flux": flux_lmh / flux_lmh[0],
        **properties.transport_columns(run, time_min, flux_lmh),
    }

    progress(0.3, "Fitting the laws")
    model = fit_model(time_min, flux_lmh, pauses)
    if options.feed_concentration or options.permeate_concentration:
        measured["rejection"] = properties.rejection(
            run, options.feed_concentration, options.permeate_concentration, time_min
        )
    if options.feed_volume:
        measured["concentration_factor"] = properties.concentration_factor(
            run, options.feed_volume, model.curve.volume_at(time_min)[0]
        )

    progress(0.55, "Comparing mechanisms")
    diagnosis = diagnose(running_time(time_min, model.inert_pauses), flux_lmh)
    answers = _answers(options, measured, model, pauses, float(series.end_min[series.kept][-1]))
    answers["capacity"] = planning.capacity(diagnosis)

    progress(0.7, "Backtesting")
    tested = backtest(time_min, flux_lmh, pauses, float(time_min[0] + time_min[-1]) / 2)
    cautions = _cautions(run, series)
    return Analysis(series, measured, model, diagnosis, tested, answers, cautions)


def _answers(
    options: FitOptions,
    measured: dict[str, Floats],
    model: FoulingModel,
    pauses: Floats,
    span_min: float,
) -> dict[str, Any]:
    initial_lmh = float(measured["flux_lmh"][0])
    thresholds_lmh = [
        initial_lmh * units.positive_quantity(text, "%", "--threshold") / 100
        if text.strip().endswith("%")
        else units.positive_quantity(text, "LMH", "--threshold")
        for text in options.thresholds or _DEFAULT_THRESHOLDS
    ]
    times_min = [
        units.positive_quantity(text, "min", "--volume-at") for text in options.volume_times
    ]
    answers: dict[str, Any] = {
        "thresholds": [
            planning.crossing(model.curve, flux, initial_lmh, span_min) for flux in thresholds_lmh
        ],
        "volumes": [
            planning.throughput(model.curve, time) for time in times_min or (span_min, 2 * span_min)
        ],
        "sizing": None,
        "resistances": None,
    }
    if options.batch_volume or options.batch_time:
        if not (options.batch_volume and options.batch_time):
            raise InputError("Sizing needs both --batch-volume and --batch-time.")
        answers["sizing"] = planning.sizing(
            model.curve,
            units.positive_quantity(options.batch_volume, "L", "--batch-volume"),
            units.positive_quantity(options.batch_time, "min", "--batch-time"),
            pauses,
        )
    if options.clean_permeability or options.rinsed_permeability:
        if not options.clean_permeability or "resistance_per_m" not in measured:
            raise InputError("Resistances need --clean-permeability, --pressure and --temperature.")
        last_min, last_lmh = measured["time_min"][-1:], measured["flux_lmh"][-1]
        # The resistance is taken at the fitted flux, which is less noisy than the last reading.
        total = measured["resistance_per_m"][-1] * last_lmh / model.curve.flux_at(last_min)[0][0]
        if np.isnan(total):
            raise InputError("Resistances need the pressure and temperature at the end of the run.")
        answers["resistances"] = properties.split_resistance(
            total, options.clean_permeability, options.rinsed_permeability
        )
    return answers


def _cautions(run: Run, series: FluxSeries) -> list[str]:
    time_min, flux_lmh = series.time_min[series.kept], series.flux_lmh[series.kept]
    cautions = [
        f"The flux steps by {change:+.0%} at {at_min:.4g} min, so the conditions probably changed. "
        "Fit one side of it, with --from or --until."
        for at_min, change in find_steps(time_min, flux_lmh)[:3]
    ]
    pressure_bar, temperature_c = run.pressure_bar(time_min), run.temperature_c(time_min)
    if pressure_bar is not None:
        low, high = np.nanquantile(pressure_bar, [0.05, 0.95])
        if high > low * (1 + _MAX_PRESSURE_CHANGE):
            cautions.append(
                f"The pressure moves from {low:.3g} to {high:.3g} bar, and the laws assume that "
                "it is constant."
            )
    span_c = 0.0 if temperature_c is None else np.nanmax(temperature_c) - np.nanmin(temperature_c)
    if span_c > _MAX_TEMPERATURE_SPAN_C:
        cautions.append(
            f"The temperature moves by {span_c:.1f} °C. The fit is to flux as "
            "measured, so it includes the change in viscosity."
        )
    left_out = series.left_out()
    if series.kept.mean() < _MIN_KEPT_SHARE or (left_out and not series.kept[-2:].any()):
        longest = max(left_out, key=lambda stretch: stretch.until_min - stretch.from_min)
        cautions.append(
            f"{(~series.kept).sum():,} of {len(series.kept):,} flux values were left out. "
            f"The longest stretch is from {longest.from_min:.4g} to {longest.until_min:.4g} min "
            f"({longest.reason})."
        )
    if series.starts_late:
        cautions.append(
            f"The first reading is {figure(series.start_min[0])} min after --from. No flow is "
            "assumed before it."
        )
    if run.timeline.kind == "number" and run.origin_min and not run.options.start:
        cautions.append(
            f"time_min counts from the first reading, at {run.timeline.describe(run.origin_min)} "
            "on the file's own scale. --from sets another start."
        )
    if run.blank_rows:
        cautions.append(
            f"Rows left out for lack of a time or a reading: {len(run.blank_rows):,}, starting "
            f"with row {run.blank_rows[0]}."
        )
    if series.window_min and not run.window_min and series.window_min != 1:
        cautions.append(
            f"Flux is averaged over {series.window_min:.3g} min, because the run is too short or "
            "its readings too coarse for one minute."
        )
    return cautions
