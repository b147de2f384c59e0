"""Chooses how a run is forecast: by the average of laws, by exact laws, or as a feed that concentrates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.options import option
from retentate.declared.options import FitFluxOptions
from retentate.flux_model.domain.fitting.batch_fit import (
    BatchFit,
    ConcentrationRun,
    fit_batch_model,
)
from retentate.flux_model.domain.fitting.batch_model import UNAFFECTED
from retentate.flux_model.domain.fitting.curve import Curve
from retentate.flux_model.domain.fitting.forecast import reading_scatter
from retentate.flux_model.domain.fitting.law_draws import LawDraws, constant_pressure_draws
from retentate.flux_model.domain.fitting.model import (
    FoulingModel,
    drawn_curve,
    fit_model,
    running_time,
)
from retentate.flux_model.domain.fitting.points import FluxPoints
from retentate.flux_model.domain.logs.run import MIN_VALUES, Run
from retentate.membrane.series import wobbles

_TELLING_FACTOR = 1.25  # a smaller factor cannot show how concentration lowers the flux


@dataclass(frozen=True)
class Method:
    """A fitted forecast.

    Attributes:
        refit: Gives the curve from the run up to a time alone, unless it is the average of laws.
        batch: The fit against concentration, if the rising concentration lowers the flux.
    """

    name: str
    model: FoulingModel
    refit: Callable[[float], Curve] | None = None
    batch: BatchFit | None = None
    caution: str = ""


def fit_forecast(run: Run, options: FitFluxOptions, seed: int) -> Method:
    """After a large step each side is fitted alone, and the later one is forecast."""
    if not (at_min := run.after_step.series.since_min):
        return _at_one_setting(run, options, seed)
    early = slice(max(int(np.searchsorted(run.kept[0], at_min)), MIN_VALUES))
    before = fit_model(run.kept[0][early], run.kept[1][early], run.series.pauses()).curve
    if options.feed_volume_l and run.area_m2:
        passed_l = run.area_m2 * float(before.volume_at(np.array([at_min]))[0][0])
        options = replace(options, feed_volume_l=options.feed_volume_l - passed_l)
    after = _at_one_setting(run.after_step, options, seed)
    model = replace(after.model, curve=before.then(after.model.curve, at_min))
    return replace(after, name=f"{after.name}, from the step on", model=model)


def _at_one_setting(run: Run, options: FitFluxOptions, seed: int) -> Method:
    if not (options.feed_volume_l and run.area_m2):
        return _on_endless_feed(run, options.law, seed)
    points, feed_l_m2 = FluxPoints.of(run), options.feed_volume_l / run.area_m2
    factor = float(ConcentrationRun(points, feed_l_m2, 1).concentration(points.permeate_l_m2)[-1])
    if factor >= _TELLING_FACTOR and not options.law and not run.description.is_flat:

        def fitted(own: FluxPoints) -> BatchFit:
            return fit_batch_model(
                [ConcentrationRun(own, feed_l_m2, 1)], seed, may_be_unaffected=True
            )

        def course(fit: BatchFit) -> Callable[[Floats], tuple[Floats, Floats]]:
            return partial(fit.model.flux_and_volume, feed_l_m2)

        batch = fitted(points)
        if np.mean(batch.model.kind == UNAFFECTED) < 0.8:
            if options.batch_volume_l:
                raise InputError(
                    "The flux falls as the feed concentrates, so the area for "
                    f"{option('batch_volume')} depends on the final concentration. Use `flux "
                    "batch`, and then `flux diafilter`."
                )
            curve, refit = _drawn(run, points, course(batch), lambda own: course(fitted(own)))
            model = FoulingModel(curve, run.series.pauses(), batch.drawn.probabilities)
            return Method(
                "flux against concentration, as in `flux batch`", model, refit, batch=batch
            )
    method = _on_endless_feed(run, options.law, seed)
    caution = (
        f"The feed concentrated only {factor:.2f}-fold, which is too little to show how "
        "concentration lowers the flux. As the feed runs low, the flux may fall sooner than "
        "forecast."
    )
    return replace(
        method,
        model=replace(method.model, curve=method.model.curve.until_empty(feed_l_m2)),
        caution=caution if factor < _TELLING_FACTOR else "",
    )


def _on_endless_feed(run: Run, law: str, seed: int) -> Method:
    # Volumes that were read by hand are few, and may follow a law to within their own errors.
    if law or (run.cumulative and len(run.totals[0]) <= 65):
        points = FluxPoints.of(run)
        laws = (
            constant_pressure_draws(points, law, seed)
            if law or points.edges_l_m2 is not None
            else None
        )
        if laws and (law or _is_exact(points, laws)):
            curve, refit = _drawn(
                run,
                points,
                laws.flux_and_volume,
                lambda own: constant_pressure_draws(own, law, seed).flux_and_volume,
            )
            name = (
                f"{laws.laws[0].name}, taken as exact" if law else "the laws, fitted to the volume"
            )
            return Method(
                name,
                FoulingModel(curve, run.series.pauses(), laws.drawn.probabilities),
                refit,
            )
    return Method("the average of all laws", fit_model(*run.kept, run.series.pauses()))


def _is_exact(points: FluxPoints, laws: LawDraws) -> bool:
    assert points.edges_l_m2 is not None
    gains = np.diff(points.edges_l_m2) * (np.exp(laws.drawn.fitted) / points.flux_lmh - 1)
    # A reading's own error is gone by the next, whereas a law's adds up.
    left = np.cumsum(gains)
    return bool(
        np.std(left)
        < max(0.002 * points.edges_l_m2[-1], 1.2 * np.sqrt(np.mean(wobbles(left) ** 2)))
    )


Course = Callable[[Floats], tuple[Floats, Floats]]


def _drawn(
    run: Run, points: FluxPoints, course: Course, again: Callable[[FluxPoints], Course]
) -> tuple[Curve, Callable[[float], Curve]]:
    pauses, (time_min, flux_lmh) = run.series.pauses(), run.kept

    def curve_until(cut_min: float, own: Course | None = None) -> Curve:
        early, stops = time_min <= cut_min, pauses[pauses[:, 0] < cut_min]
        running = running_time(time_min[early], stops)
        own = own or again(points.until(max(float(running[-1]) * (1 + 1e-9), points.time_min[3])))
        return drawn_curve(
            own, float(running[-1]), stops, reading_scatter(running, flux_lmh[early])
        )

    return curve_until(np.inf, course), curve_until
