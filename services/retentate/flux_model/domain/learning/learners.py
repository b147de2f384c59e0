"""The learners that know no physics: scikit-learn's, and an ensemble of networks."""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import Ridge

from retentate.core.arrays import Floats
from retentate.core.progress import Progress
from retentate.flux_model.domain.learning.problem import Problem
from retentate.flux_model.domain.learning.terms import Term
from retentate.nn.training import Recipe, train

# Past these many rows a learner gains little, so it takes a sample.
TREE_ROWS, KERNEL_ROWS, NETWORK_ROWS = 50_000, 200, 4000
NETWORKS = 4
_NETWORK = Recipe((6,), trainer="br", epochs=60)


def last_value(problem: Problem) -> list[Term]:
    """The latest value of a series, and otherwise the median."""
    time = problem.column_of("time")
    in_series = time is not None and problem.runs is None
    level = problem.z[problem.x[:, time].argmax()] if in_series else np.median(problem.z)
    return [Term("constant", {"level": np.array([level])})]


def linear(problem: Problem) -> list[Term]:
    """Linear in y itself, which suits a net driving pressure, and reweighted to least error."""
    centre, spread = problem.x.mean(axis=0), problem.x.std(axis=0)
    spread[spread < 1e-12 * (1 + np.abs(centre))] = np.inf
    scaled, y = (problem.x - centre) / spread, problem.y
    sizes = y if problem.relative else np.ones_like(y)
    weights = 1 / sizes**2
    for _ in range(8):
        model = Ridge(alpha=1e-6).fit(scaled, y, weights / weights.mean())
        errors = np.abs(model.predict(scaled) - y) / sizes
        weights = 1 / sizes**2 / np.maximum(errors, 0.5 * np.median(errors) + 1e-12)
    slopes = model.coef_ / spread
    arrays = {"level": np.array([model.intercept_ - centre @ slopes]), "slopes": slopes}
    return [on_model_scale(Term("linear", arrays), problem)]


def on_model_scale(term: Term, problem: Problem) -> Term:
    """Adapts a term that predicts y itself."""
    return term.having(floor=problem.y.min(keepdims=True) / 4) if problem.relative else term


def boosted(problem: Problem, seed: int) -> list[Term]:
    model = HistGradientBoostingRegressor(
        max_iter=80,
        max_depth=5,
        max_leaf_nodes=16,
        min_samples_leaf=int(np.clip(len(problem.y) // 50, 2, 100)),
        early_stopping=False,
        random_state=seed,
    ).fit(problem.x, problem.z)
    return [trees_term(model)]


def trees_term(model: HistGradientBoostingRegressor) -> Term:
    """scikit-learn offers no export but pickle, so this reads its nodes; a test checks that."""
    trees = [predictors[0].nodes for predictors in model._predictors]
    roots = np.cumsum([0, *map(len, trees)])[:-1]
    nodes, offsets = np.concatenate(trees), np.repeat(roots, [len(tree) for tree in trees])
    own = np.arange(len(nodes))
    arrays = {
        "level": np.ravel(model._baseline_prediction),
        "roots": roots,
        "depth": np.array([nodes["depth"].max()], np.int64),
        "feature": nodes["feature_idx"].astype(np.int64),
        "threshold": nodes["num_threshold"].copy(),
        "value": nodes["value"].copy(),
    }
    for side in ("left", "right"):
        arrays[side] = np.where(nodes["is_leaf"], own, nodes[side] + offsets)
    return Term("trees", arrays)


def gaussian_process(problem: Problem, seed: int) -> list[Term]:
    problem = problem.sample(KERNEL_ROWS, seed)
    origin, spread = problem.x.mean(axis=0), problem.x.std(axis=0)
    spread[spread < 1e-12 * (1 + np.abs(origin))] = np.inf
    level, size = problem.z.mean(), problem.z.std() or 1.0
    kernel = kernels.ConstantKernel(1.0, (0.1, 30)) * kernels.Matern(
        np.full(len(origin), 2.0), (0.3, 100), nu=2.5
    ) + kernels.WhiteKernel(0.1, (1e-5, 1))
    scaled = (problem.x - origin) / spread
    warnings.filterwarnings(
        "ignore", category=ConvergenceWarning, module="sklearn.gaussian_process"
    )
    model = GaussianProcessRegressor(kernel).fit(scaled, (problem.z - level) / size)
    signal, lengths = model.kernel_.k1.k1.constant_value, model.kernel_.k1.k2.length_scale
    arrays = {
        "level": np.array([level]),
        "origin": origin,
        "lengths": spread * lengths,
        "centres": scaled / lengths,
        "weights": model.alpha_ * signal * size,
    }
    return [Term("kernel", arrays)]


def networks(x: Floats, z: Floats, seed: int, progress: Progress) -> list[Term]:
    """Give it at most NETWORK_ROWS rows."""
    trained = (
        train(x, z[:, None], _NETWORK, NETWORKS * seed + member, progress=progress)
        for member in range(NETWORKS)
    )
    share = np.array([1 / NETWORKS])
    return [Term("network", run.network.to_arrays()).having(share=share) for run in trained]
