"""The settings that a model may be searched over, and the factors that its runs leave unknown."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.constraints import Constraint, parse_constraints
from retentate.core.coverage import ONLY_NOISE
from retentate.core.names import split_suffix
from retentate.core.wording import joined
from retentate.rsm_designer.domain.analysis import ResponseAnalysis
from retentate.rsm_designer.domain.experiment import Experiment
from retentate.rsm_designer.domain.regression import SIGNIFICANCE, Regression
from retentate.rsm_designer.domain.split_plot import SplitPlot
from retentate.rsm_designer.domain.terms import term_columns


def constraints_of(experiment: Experiment) -> list[Constraint]:
    factors = experiment.factors
    found = parse_constraints(experiment.constraints, [f.name for f in factors if not f.levels])
    if parts := [factor for factor in factors if factor.total]:
        text = f"{' + '.join(split_suffix(f.name)[0] for f in parts)} = {parts[0].total:g}"
        found.append(
            Constraint(text, {f.name: 1.0 for f in parts}, parts[0].total, is_equality=True)
        )
    free = [
        c for c, f in zip(experiment.inputs, factors, strict=True) if not f.levels and not f.total
    ]
    if len(free) < 2:
        return found
    names, settings = [column.name for column in free], np.column_stack([c.values for c in free])
    if not experiment.declared & {*names}:
        found += _sphere(names, settings)
    if experiment.may_hide_constraints:
        found += _cut_corners(names, settings, is_planned=experiment.is_optimal_plan)
    return found


def _sphere(names: list[str], settings: Floats) -> list[Constraint]:
    """A composite design with axial runs beyond its cube covers a ball, and not the box around them."""
    centres = (settings.max(axis=0) + settings.min(axis=0)) / 2
    halves = np.ptp(settings, axis=0) / 2
    coded = np.abs(settings - centres) / halves
    is_axial = (coded > 0.1).sum(axis=1) == 1
    cube = coded[(coded > 0.1).all(axis=1)]
    if not len(cube) or cube.max() > 0.9 or not (coded[is_axial] > 0.98).any(axis=0).all():
        return []
    slopes, middles = (
        dict(zip(names, values.tolist(), strict=True)) for values in (halves**-2, centres)
    )
    text = "no further from the centre than the runs"
    return [
        Constraint(
            text, slopes, float((coded**2).sum(axis=1).max()), centres=middles, inferred=True
        )
    ]


def _cut_corners(
    names: list[str], settings: Floats, *, is_planned: bool, near: float = 0.02
) -> list[Constraint]:
    """Runs that fill a square but for one corner, with two on the cut's ends, were kept out of it.

    Args:
        near: Settings within this share of each range are the same.
    """
    low, width, found = settings.min(axis=0), np.ptp(settings, axis=0), []
    for pair in map(list, combinations(range(len(names)), 2)):
        unit = (settings[:, pair] - low[pair]) / width[pair]
        corners = np.array(list(product((0, 1), repeat=2)))
        missing = [c for c in corners if np.abs(unit - c).max(axis=1).min() > near]
        if len(missing) != 1:
            continue
        away = np.abs(unit - missing[0])
        reach = np.array([away[away[:, 1 - side] < near, side].min() for side in (0, 1)])
        # In a plain table, a cut between two usual levels may be only a run that failed.
        shared = [np.sum(np.abs(away[:, side] - reach[side]) < 1e-9) > 1 for side in (0, 1)]
        if (
            (away @ (1 / reach)).min() < 1 - near
            or (all(shared) and not is_planned)
            or reach.max() > 1 - near
        ):
            continue
        slopes = (2 * missing[0] - 1) / reach / width[pair]
        limit = (slopes @ (low[pair] + missing[0] * width[pair]) - 1) / np.abs(slopes).min()
        slopes /= np.abs(slopes).min()
        parts = [
            f"{'-' if slope < 0 else '+'} {f'{abs(slope):.4g}*' * (abs(slope) > 1.0001)}"
            f"{split_suffix(names[i])[0]}"
            for slope, i in zip(slopes.tolist(), pair, strict=True)
        ]
        text = f"{' '.join(parts).removeprefix('+ ')} <= {limit:.4g}"
        found.append(
            Constraint(
                text,
                {names[i]: float(s) for i, s in zip(pair, slopes, strict=True)},
                float(limit),
                inferred=True,
            )
        )
    return found


def unknown_factors(experiment: Experiment, analyses: Sequence[ResponseAnalysis]) -> dict[str, str]:
    """Returns why the effect of a factor is not known, for each of which that is so."""
    found = {}
    for analysis in analyses:
        fit = analysis.fit
        runs, count = fit.runs, len(experiment.factors)
        own = [
            term_columns(tuple(int(i == n) for i in range(count)), runs.factors, runs.coded)
            for n in range(count)
        ]
        for index, factor in enumerate(runs.factors):
            others = {
                f.name: own[i] for i, f in enumerate(runs.factors) if i != index and not f.total
            }
            if not np.ptp(runs.coded[:, index]):
                found[factor.name] = f"it never changes where {analysis.response.name} was measured"
            elif twins := [
                name for name, column in others.items() if _explains(column, own[index])
            ]:
                found[factor.name] = f"it changes together with {joined(twins)}"
            elif (
                not factor.total
                and len(runs.coded) > count + 1
                and _explains(np.hstack([runs.block_columns, *others.values()]), own[index])
            ):
                found[factor.name] = "the other factors and the blocks fix its setting"
            elif isinstance(fit, SplitPlot) and index in runs.hard_factors and not fit.plot_df:
                found[factor.name] = "no setting of it was repeated in another whole plot"
    for index, factor in enumerate(experiment.factors):
        if why := next(filter(None, (_aliasing(a.fit, index) for a in analyses)), ""):
            found.setdefault(factor.name, why)
        elif not factor.total and all(_is_noise(analysis.fit, index) for analysis in analyses):
            found.setdefault(factor.name, ONLY_NOISE)
    return found


def _aliasing(fit: Regression, index: int) -> str:
    factors = fit.runs.factors
    own = term_columns(tuple(int(i == index) for i in range(len(factors))), factors, fit.runs.coded)
    for effect, span in zip(fit.effects, fit.spans, strict=True):
        if span.stop - span.start > 1 or not fit.partial_f_test("", span).p < SIGNIFICANCE:
            continue
        name, columns = effect.name(factors), fit.matrix[:, span]
        if len(effect.terms) > 1 and any(term[index] == 2 for term in effect.terms):
            return f"only the sum {name} could be fitted"
        if sum(effect.terms[0]) > 1 and not factors[index].total and _explains(columns, own[:, 0]):
            return f"the runs cannot separate it from {name}"
    return ""


def _is_noise(fit: Regression, index: int) -> bool:
    noise_p = 0.25  # a factor whose terms together have a larger p does nothing
    rows, pairs = np.eye(len(fit.coefficients)), zip(fit.effects, fit.spans, strict=True)
    own = [rows[span] for effect, span in pairs if any(term[index] for term in effect.terms)]
    return bool(own) and fit.test_of("", np.vstack(own)).p > noise_p


def _explains(columns: Floats, target: Floats) -> bool:
    matrix = np.column_stack([np.ones(len(target)), columns])
    return bool((target - matrix @ np.linalg.lstsq(matrix, target)[0]).std() < 0.02 * target.std())
