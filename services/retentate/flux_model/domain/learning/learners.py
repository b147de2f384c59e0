"""The purely data-driven learners."""

import numpy as np

from retentate.core.arrays import Floats
from retentate.core.progress import Progress
from retentate.flux_model.domain.learning.boosting import boosted_trees
from retentate.flux_model.domain.learning.gaussian_process import fitted_kernel
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.terms import Term
from retentate.nn.training import Recipe, train

TREE_ROWS = 50_000  # past this, trees gain little, so they take a sample
NETWORK_ROWS = 4000  # likewise, for a small network
_NETWORK = Recipe((6,), trainer="br", epochs=60)


def last_value(problem: Problem) -> list[Term]:
    """The latest value of a series, and otherwise the median."""
    time = problem.column_of("time")
    in_series = time is not None and problem.runs is None
    level = problem.z[problem.x[:, time].argmax()] if in_series else np.median(problem.z)
    return [Term("constant", {"level": np.array([level])})]


def linear(problem: Problem) -> list[Term]:
    """Least absolute deviations in y itself, or in a share's logit, by reweighted least squares."""
    centre, spread = standardisation(problem.x)
    is_logit = bool(problem.scale.margin)
    scaled, y = (problem.x - centre) / spread, problem.z if is_logit else problem.y
    sizes = y if problem.relative and not is_logit else np.ones_like(y)
    weights = 1 / sizes**2
    design = np.column_stack([np.ones(len(y)), scaled])
    ridge = np.diag([0, *[1e-6] * scaled.shape[1]])  # for inputs that are constant, or alike
    for _ in range(8):
        weighted = design.T * (weights / weights.mean())
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ y)
        errors = np.abs(design @ coefficients - y) / sizes
        weights = 1 / sizes**2 / np.maximum(errors, 0.5 * np.median(errors) + 1e-12)
    slopes = coefficients[1:] / spread
    arrays = {"level": np.array([coefficients[0] - centre @ slopes]), "slopes": slopes}
    term = Term("linear", arrays)
    return [term if is_logit else on_model_scale(term, problem)]


def on_model_scale(term: Term, problem: Problem) -> Term:
    """Adapts a term that predicts y itself."""
    if margin := problem.scale.margin:
        term = term.with_arrays(logit=problem.scale.whole + np.array([0, margin]))
    return term.with_arrays(floor=problem.y.min(keepdims=True) / 4) if problem.relative else term


def standardisation(x: Floats) -> tuple[Floats, Floats]:
    centre, spread = x.mean(axis=0), x.std(axis=0)
    return centre, np.where(spread < 1e-12 * (1 + np.abs(centre)), np.inf, spread)


def boosted(problem: Problem) -> list[Term]:
    """Gradient-boosted trees, with at least 2% of the rows in a leaf, held between 2 and 100 rows."""
    return [boosted_trees(problem.x, problem.z, int(np.clip(len(problem.y) // 50, 2, 100)))]


def gaussian_process(problem: Problem, seed: int, most_rows: int = 200) -> list[Term]:
    problem = problem.sample(most_rows, seed)
    origin, spread = standardisation(problem.x)
    level, size = problem.z.mean(), problem.z.std() or 1.0
    scaled = (problem.x - origin) / spread
    lengths, weights = fitted_kernel(scaled, (problem.z - level) / size)
    arrays = {
        "level": np.array([level]),
        "origin": origin,
        "lengths": spread * lengths,
        "centres": scaled / lengths,
        "weights": weights * size,
    }
    return [Term("kernel", arrays)]


def networks(x: Floats, z: Floats, seed: int, progress: Progress, count: int = 4) -> list[Term]:
    """An ensemble with Bayesian regularisation, on x (rows, features) of at most NETWORK_ROWS."""
    trained = (
        train(x, z[:, None], _NETWORK, count * seed + member, progress=progress)
        for member in range(count)
    )
    share = np.array([1 / count])
    return [Term("network", run.network.to_arrays()).with_arrays(share=share) for run in trained]
