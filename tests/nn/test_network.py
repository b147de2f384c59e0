import tracemalloc

import numpy as np
import pytest

from retentate.core import parallel
from retentate.core.errors import CancelledError
from retentate.nn.activations import ACTIVATIONS
from retentate.nn.layers import Layers
from retentate.nn.network import MinMax, Network
from retentate.nn.objective import Objective
from retentate.nn.training import Recipe, train


def surface(rows, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform([100, -1], [300, 1], (rows, 2))
    y = np.column_stack([50 * np.sin(x[:, 0] / 50) + 20 * x[:, 1] ** 2, x[:, 0] * x[:, 1] / 5])
    return x, y + rng.normal(0, noise, y.shape)


def outputs(layers, weights, x):
    unscaled = (MinMax(np.zeros(count), np.ones(count)) for count in (len(x), layers.sizes[-1]))
    return Network(layers, weights, *unscaled).predict(x.T).T


def rmse(trained, seed=9):
    x, y = surface(500, seed=seed)
    return np.sqrt(np.mean((trained.network.predict(x) - y) ** 2))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(3, 4, 1), (2, 3, 4, 2)])
def test_the_jacobian_and_gradient_match_finite_differences(activation, sizes):
    rng, layers = np.random.default_rng(1), Layers(sizes, activation)
    weights = rng.normal(0, 0.5, layers.weight_count)
    x, y = rng.uniform(-1, 1, (sizes[0], 7)), rng.normal(size=(sizes[-1], 7))
    numeric = np.array(
        [
            (outputs(layers, weights + step, x) - outputs(layers, weights - step, x)).ravel() / 2e-6
            for step in 1e-6 * np.eye(len(weights))
        ]
    )
    objective = Objective(layers, x, y)
    analytic = np.hstack(
        [part[: len(weights)].copy() for part in objective.jacobian_parts(weights)]
    )
    assert analytic == pytest.approx(numeric, abs=1e-7)
    residuals = (y - outputs(layers, weights, x)).ravel()
    assert objective.descent(weights)[0] == pytest.approx(numeric @ residuals, abs=1e-6)
    hessian, descent = objective.normal_equations(weights)
    assert hessian == pytest.approx(numeric @ numeric.T, abs=1e-6)
    assert descent == pytest.approx(numeric @ residuals, abs=1e-6)


@pytest.mark.parametrize("rows", [50, 9000])
def test_an_answer_does_not_depend_on_the_calls_before_it(rows):
    layers, rng = Layers((2, 16, 1), "tansig"), np.random.default_rng(0)
    x, choices = rng.uniform(-1, 1, (2, rows)), [layers.initial_weights(rng) for _ in range(2)]
    used = Objective(layers, x, x[:1])
    for _ in range(30):
        weights = choices[rng.integers(2)]
        call = getattr(Objective, rng.choice(["error", "descent", "normal_equations"]))
        np.testing.assert_equal(call(used, weights), call(Objective(layers, x, x[:1]), weights))
        assert used.error(weights) == pytest.approx(
            ((outputs(layers, weights, x) - x[0]) ** 2).sum()
        )


def test_blocks_add_up_and_bound_the_memory():
    layers, rng = Layers((2, 16, 1), "tansig"), np.random.default_rng(0)
    weights, x = layers.initial_weights(rng), rng.uniform(-1, 1, (2, 200_000))
    tracemalloc.start()
    whole = Objective(layers, x, x[:1]).normal_equations(weights)[0]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < x.shape[1] * layers.weight_count * 8 / 10
    parts = [
        Objective(layers, part, part[:1]).normal_equations(weights)[0]
        for part in np.hsplit(x, [777])
    ]
    assert whole == pytest.approx(sum(parts))


@pytest.mark.parametrize(
    ("recipe", "limit"),
    [
        (Recipe((10,), epochs=200), 0.3),
        (Recipe((6, 6), "logsig", epochs=200), 0.3),
        (Recipe((12,), "radbas", epochs=200), 0.3),
        (Recipe((16,), "tribas", epochs=100), 3),
        (Recipe((10,), trainer="br", epochs=200), 0.3),
        (Recipe((10,), trainer="gdm", epochs=3000, learning_rate=0.3), 6),
    ],
)
def test_each_trainer_learns_two_outputs(recipe, limit):
    assert rmse(train(*surface(400), recipe)) < limit


def test_linear_units_recover_a_plane_exactly():
    x = surface(20)[0]
    network = train(x, x @ [[2.0], [-3]] + 5, Recipe((2,), "linear")).network
    assert network.predict(np.array([[1000.0, 10]])) == pytest.approx(1975)


def test_regularisation_and_early_stopping_both_curb_overfitting():
    x, y = surface(50, noise=4)
    loose = train(x, y, Recipe((25,), epochs=300))
    stopped = train(x, y, Recipe((25,), epochs=300), validation=surface(50, 4, seed=1))
    assert len(stopped.training_history) == stopped.best_epoch + 7
    assert rmse(stopped) < rmse(loose) / 2
    assert rmse(train(x, y, Recipe((25,), trainer="br", epochs=300))) < rmse(loose) / 2


def test_scaling_comes_from_training_rows_alone():
    x, y = surface(30)
    network = train(x, y, Recipe(epochs=1), validation=(100 * x, 100 * y)).network
    assert network.x_scale.apply(x).min(axis=0) == pytest.approx([-1, -1])
    assert network.y_scale.apply(y).max(axis=0) == pytest.approx([1, 1])


def test_a_seed_fixes_the_network_on_any_number_of_cores(monkeypatch):
    x, y = surface(200)
    recipe = Recipe(epochs=20, restarts=4)
    first = train(x, y, recipe, seed=3)
    assert first.score <= train(x, y, Recipe(epochs=20), seed=3).score
    assert first.score != train(x, y, recipe, seed=4).score
    monkeypatch.setattr(parallel, "core_count", lambda: 1)
    again = Network.from_arrays(train(x, y, recipe, seed=3).network.to_arrays())
    assert np.array_equal(again.predict(x), first.network.predict(x))


def test_divergence_leaves_a_finite_network():
    assert np.isfinite(rmse(train(*surface(100), Recipe((30,), trainer="gdm", learning_rate=10))))


def test_progress_can_cancel():
    def stop_early(share, step):
        if share > 0.005:
            raise CancelledError("Stopped.")

    with pytest.raises(CancelledError):
        train(*surface(200, noise=1), Recipe(restarts=3), progress=stop_early)
