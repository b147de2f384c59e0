"""The shape of a fitted surface: its equation in actual units, stationary point and steepest path."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retentate.core.arrays import Floats
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.regression import Regression
from retentate.rsm_designer.domain.support import Support
from retentate.rsm_designer.domain.surface import Surface
from retentate.rsm_designer.domain.terms import Term, term_columns

# An eigenvalue below this share of the largest marks a ridge. The value is that of R's rsm package.
_RIDGE_RATIO = 0.1
# A plane's curvature has a p above the first of a pair, and a sum of squares
# under the second's share of its slopes'.
_PLANE = ((0.25, np.inf), (0.05, 0.25), (0.005, 0.02))


@dataclass(frozen=True)
class Canonical:
    """The canonical analysis of a quadratic, over its numeric factors.

    Attributes:
        kind: `maximum`, `minimum`, `saddle` or `ridge`, of the response in its own units.
        eigenvalues, eigenvectors: In coded units, largest first; the vectors are rows.
        stationary_coded: None if the surface has no stationary point.
        ridge_coded: For a ridge, its point nearest to the centre.
        inside: Whether the stationary point is within the range of the runs.
    """

    kind: str
    eigenvalues: Floats
    eigenvectors: Floats
    stationary_coded: Floats | None
    stationary_actual: Floats | None
    ridge_coded: Floats | None
    response: float | None
    inside: bool


def level_combinations(factors: Sequence[Factor], *, most: int = 12) -> list[Floats]:
    """Returns the centre, in coded units, at each of the first combinations of categorical levels.

    Args:
        most: Combinations of levels, since more cannot be read.
    """
    choices = [range(len(factor.levels) or 1) for factor in factors]
    return [np.array(c, dtype=float) for c in itertools.islice(itertools.product(*choices), most)]


def polynomial(surface: Surface, factors: Sequence[Factor], centre: Floats) -> dict[Term, float]:
    """Returns the coded polynomial in the numeric factors, at the categorical levels of `centre`."""
    numeric = np.array([not factor.levels for factor in factors])
    unit_point = np.where(numeric, 1.0, centre)[None]
    found: dict[Term, float] = defaultdict(
        float, {(0,) * len(factors): float(surface.coefficients[0])}
    )
    start = 1
    for effect in surface.effects:
        for term, sign in zip(effect.terms, effect.signs, strict=True):
            codes = term_columns(term, factors, unit_point)[0]
            share = (
                sign * codes @ surface.coefficients[start : start + len(codes)] / len(effect.terms)
            )
            found[tuple((np.array(term) * numeric).tolist())] += float(share)
        start += len(codes)
    return dict(found)


def in_actual_units(coded: dict[Term, float], factors: Sequence[Factor]) -> dict[Term, float]:
    """Expands each power of (x - centre) / half range."""
    parts: dict[Term, list[float]] = defaultdict(list)
    for term, coefficient in coded.items():
        for kept in itertools.product(*(range(power + 1) for power in term)):
            weights = (
                math.comb(n, k) * (-f.centre) ** (n - k) / f.half_range**n
                for f, n, k in zip(factors, term, kept, strict=True)
            )
            parts[kept].append(coefficient * math.prod(weights))
    return {term: math.fsum(values) for term, values in parts.items()}


def slope_and_curvature(
    coded: dict[Term, float], factors: Sequence[Factor]
) -> tuple[Floats, Floats]:
    """Returns b and B of b'x + x'Bx, over the numeric factors."""
    slope, curvature = np.zeros(len(factors)), np.zeros((len(factors), len(factors)))
    for term, coefficient in coded.items():
        indices = np.repeat(np.arange(len(term)), term)
        if len(indices) == 1:
            slope[indices[0]] = coefficient
        elif len(indices) == 2:
            curvature[indices[0], indices[1]] += coefficient / 2
            curvature[indices[1], indices[0]] += coefficient / 2
    numeric = [index for index, factor in enumerate(factors) if not factor.levels]
    return slope[numeric], curvature[np.ix_(numeric, numeric)]


def canonical(
    surface: Surface, factors: Sequence[Factor], centre: Floats, runs: Floats
) -> Canonical | None:
    """Canonical analysis (Box and Wilson, 1951) at `centre` (factors,), for coded `runs` (runs, factors).

    Returns None unless the model is a quadratic with separately estimated squares.
    """
    coded = polynomial(surface, factors, centre)
    if (
        any(factor.total for factor in factors)
        or max(map(sum, coded)) != 2
        or max(map(max, coded)) != 2
        or any(len(e.terms) > 1 for e in surface.effects)
    ):
        return None
    slope, curvature = slope_and_curvature(coded, factors)
    values, vectors = (array[..., ::-1] for array in np.linalg.eigh(curvature))
    size = np.abs(values).max()
    if size < 1e-10 * np.abs(surface.coefficients).max():
        return None
    flat, along = np.abs(values) < _RIDGE_RATIO * size, vectors.T @ slope
    curved = values[~flat] * (-1 if surface.transform.power < 0 else 1)
    kind = (
        "saddle"
        if curved.min() < 0 < curved.max()
        else "ridge"
        if flat.any()
        else "maximum"
        if curved[0] < 0
        else "minimum"
    )
    ridge = -vectors[:, ~flat] @ (along[~flat] / values[~flat]) / 2 if flat.any() else None
    if np.abs(values).min() < 1e-9 * size:
        return Canonical(kind, values, vectors.T, None, None, ridge, None, inside=False)
    numeric = np.array([not factor.levels for factor in factors])
    point = centre.copy()
    point[numeric] = -vectors @ (along / values) / 2
    inside = bool(((runs.min(axis=0) <= point) & (point <= runs.max(axis=0))).all())
    actual = np.array([factor.actual(point[index]) for index, factor in enumerate(factors)])
    response = float(surface.predict(factors, point[None])[0][0])
    return Canonical(
        kind, values, vectors.T, point[numeric], actual[numeric], ridge, response, inside
    )


def is_plane(fit: Regression) -> bool:
    """Whether the second-order terms are only noise, or too small to give the surface a shape."""
    rows, by_degree = np.eye(len(fit.coefficients)), dict[bool, list[Floats]]()
    numeric = [not factor.levels for factor in fit.runs.factors]
    for effect, span in zip(fit.effects, fit.spans, strict=True):
        if degree := np.dot(effect.terms[0], numeric):
            by_degree.setdefault(bool(degree > 1), []).append(rows[span])
    if len(by_degree) < 2:
        return False
    slopes, bends = (fit.test_of("", np.vstack(by_degree[bent])) for bent in (False, True))
    return any(bends.p > p and bends.ss < share * slopes.ss for p, share in _PLANE)


def steepest_path(
    surface: Surface, factors: Sequence[Factor], centre: Floats, sign: float, support: Support
) -> Floats:
    """Returns the best allowed points (up to 9, factors) 0 to 2 from `centre`, going up (+1) or down (-1).

    On a plane this is the path of steepest ascent; on a quadratic, ridge analysis (Hoerl, 1959).
    """
    sign *= -1 if surface.transform.power < 0 else 1
    slope, curvature = slope_and_curvature(polynomial(surface, factors, centre), factors)
    numeric = np.array([not factor.levels for factor in factors])
    slope = slope + 2 * curvature @ centre[numeric]
    values, vectors = np.linalg.eigh(sign * curvature)
    scale = max(np.abs(slope).max(), np.abs(values).max(), 1e-300)
    along = vectors.T @ (sign * slope) / scale
    along[-1] += 1e-9 * (1 if along[-1] >= 0 else -1)  # breaks the tie if that slope is zero
    gaps = (values[-1] - values) / scale
    steps = along / (2 * (gaps + np.geomspace(1e-11, 1e4, 6000)[:, None]))
    lengths = np.linalg.norm(steps, axis=1)
    path = np.tile(centre, (9, 1))
    for row, distance in enumerate(np.linspace(0, 2, 9)):
        nearest = np.abs(lengths - distance).argmin()
        path[row, numeric] += vectors @ steps[nearest] * distance / lengths[nearest]

    def height(point: Floats) -> float:
        step = (point - centre)[numeric]
        return float(sign * step @ (slope + curvature @ step))

    path = support.within(path, height)
    # A pressure or a dose cannot go below zero, so the path ends there.
    least = [-f.centre / f.half_range if not f.levels and f.low >= 0 else -np.inf for f in factors]
    return path[np.logical_and.accumulate((path >= np.array(least) - 1e-9).all(axis=1))]
