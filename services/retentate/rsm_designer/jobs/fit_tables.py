"""The tables of one response's fit, those behind the report's plots among them."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from retentate.core.arrays import Floats
from retentate.rsm_designer.domain import diagnostics, geometry
from retentate.rsm_designer.domain.analysis import ResponseAnalysis
from retentate.rsm_designer.domain.experiment import Experiment
from retentate.rsm_designer.domain.support import Support
from retentate.rsm_designer.domain.taguchi import level_means
from retentate.rsm_designer.domain.terms import column_names, term_name
from retentate.rsm_designer.jobs.mixture_tables import mixture_slices

Rows = list[dict[str, Any]]
_GRID = 25  # along each axis, which draws smooth contours


def tables_of(experiment: Experiment, analysis: ResponseAnalysis) -> dict[str, Rows]:
    advice, support = analysis.box_cox, Support(analysis.fit.runs, experiment.constraints)
    return {
        "anova": [asdict(source) for source in analysis.anova],
        "fit": [asdict(analysis.statistics)],
        "coefficients": _coefficients(experiment, analysis),
        "runs": _runs(experiment, analysis),
        "box_cox": _rows(power=advice.grid, log_likelihood=advice.log_likelihood) if advice else [],
        "effects": _effects(analysis),
        "main_effects": [asdict(mean) for mean in level_means(experiment, analysis.response)],
        **(
            mixture_slices(analysis, support)
            if analysis.fit.runs.is_mixture
            else _slices(experiment, analysis, support)
        ),
    }


def _rows(**columns: Any) -> Rows:
    return [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]


def _coefficients(experiment: Experiment, analysis: ResponseAnalysis) -> Rows:
    fit, factors, names = analysis.fit, experiment.factors, ["intercept"]
    for effect in fit.effects:
        names += (
            [effect.name(factors)]
            if len(effect.terms) > 1
            else column_names(effect.terms[0], factors)
        )
    if (block := experiment.block) and not fit.runs.hard_factors:
        present = np.unique(block.values[analysis.rows]).astype(int)
        names += [f"block[{block.levels[number]}]" for number in present[:-1]]
    own, freedoms = slice(int(fit.runs.is_mixture), None), fit.column_freedoms()
    coefficients = fit.coefficients[own]
    errors = np.sqrt(fit.variance * np.diag(fit.unscaled_covariance))[own]
    margins = stdtrit(freedoms, 0.975) * errors
    return _rows(
        term=names[own],
        coded=coefficients,
        standard_error=errors,
        low=coefficients - margins,
        high=coefficients + margins,
        vif=diagnostics.inflation_factors(fit)[own],
        df=freedoms,
    )


def _effects(analysis: ResponseAnalysis) -> Rows:
    """Lenth's effects, the largest first."""
    if not (lenth := analysis.lenth):
        return []
    terms = sorted(lenth.effects, key=lambda term: -abs(lenth.effects[term]))
    effects = np.array([lenth.effects[term] for term in terms])
    return _rows(
        term=[term_name(term, analysis.fit.runs.factors) for term in terms],
        effect=effects,
        t=effects / lenth.standard_error,
        half_normal_score=ndtri(1 - (np.arange(len(terms)) + 0.5) / len(terms) / 2),
        active=np.abs(effects) > lenth.margin,
    )


def _runs(experiment: Experiment, analysis: ResponseAnalysis) -> Rows:
    fit, influence = analysis.fit, analysis.influence
    return _rows(
        run=experiment.numbers[analysis.rows],
        row=experiment.rows[analysis.rows],
        measured=analysis.response.values[analysis.rows],
        predicted=analysis.surface.transform.invert(fit.fitted),
        transformed=fit.z,
        fitted=fit.fitted,
        residual=fit.z - fit.fitted if fit.runs.hard_factors else fit.residuals,
        leverage=fit.leverage,
        studentized=influence.studentized,
        cooks_distance=influence.cooks_distance,
        dffits=influence.dffits,
    )


def _slices(
    experiment: Experiment, analysis: ResponseAnalysis, support: Support
) -> dict[str, Rows]:
    """Cuts through the surface, with other factors in the middle of the region or at their first levels."""
    factors, fit = experiment.factors, analysis.fit
    centre = support.middle(geometry.level_combinations(factors)[0])
    low, high = fit.runs.coded.min(axis=0), fit.runs.coded.max(axis=0)

    def predicted(points: Floats) -> Floats:
        return analysis.surface.predict(factors, points)[0]

    def marked(points: Floats) -> dict[str, Any]:
        return {"predicted": predicted(points), **support.marks(points)}

    def varied(changes: dict[int, Floats | float], count: int) -> Floats:
        points = np.tile(centre, (count, 1))
        for index, values in changes.items():
            points[:, index] = values
        return points

    def shown(index: int, coded: float) -> str:
        factor = factors[index]
        return (
            factor.levels[int(coded)]
            if factor.levels
            else f"{factor.centre + coded * factor.half_range:.4g}"
        )

    numeric = [index for index, factor in enumerate(factors) if not factor.levels]
    strength = [fit.partial_f_test("", span).ss for span in fit.spans]
    ranked = [fit.effects[index].terms[0] for index in np.argsort(strength)[::-1]]
    # The factors in the strongest terms come first.
    leading = list(dict.fromkeys([i for term in ranked for i in numeric if term[i]] + numeric))
    tables: dict[str, Rows] = {
        name: [] for name in ("perturbation", "interaction", "contour", "steepest_path")
    }
    for index in leading[:8]:
        line = np.linspace(low[index], high[index], _GRID)
        tables["perturbation"] += _rows(
            factor=[factors[index].name] * _GRID, coded=line, **marked(varied({index: line}, _GRID))
        )

    if pair := next(
        (np.flatnonzero(t).tolist() for t in ranked if sum(t) == 2 and max(t) == 1), None
    ):
        across, held = sorted(pair, key=lambda index: bool(factors[index].levels))
        line = (
            np.unique(fit.runs.coded[:, across])
            if factors[across].levels
            else np.linspace(-1, 1, _GRID)
        )
        for level in range(min(len(factors[held].levels), 6)) or (-1, 1):
            tables["interaction"] += _rows(
                factor=[factors[across].name] * len(line),
                setting=factors[across].actual(line),
                held=[f"{factors[held].name} = {shown(held, level)}"] * len(line),
                **marked(varied({across: line, held: level}, len(line))),
            )

    if len(leading) >= 2:
        a, b = sorted(leading[:2])
        x, y = (
            v.ravel() for v in np.meshgrid(*(np.linspace(low[i], high[i], _GRID) for i in (a, b)))
        )
        tables["contour"] = _rows(
            x_factor=[factors[a].name] * len(x),
            y_factor=[factors[b].name] * len(x),
            x=factors[a].actual(x),
            y=factors[b].actual(y),
            **marked(varied({a: x, b: y}, len(x))),
        )
    for direction, sign in (("ascent", 1), ("descent", -1)) if numeric else ():
        if len(path := geometry.steepest_path(analysis.surface, factors, centre, sign, support)):
            tables["steepest_path"] += _rows(
                direction=[direction] * len(path),
                coded_distance=np.linalg.norm(path - centre, axis=1).round(6),
                **{f"set {factors[i].name}": factors[i].actual(path[:, i]) for i in numeric},
                predicted=predicted(path),
                far_from_runs=support.far(path),
            )
    return tables
