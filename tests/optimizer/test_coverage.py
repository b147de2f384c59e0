"""Predictions away from the runs."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from retentate.client import Client
from retentate.core.coverage import Coverage


def distances(runs, points, categories=()):
    runs = np.array(runs, dtype=float)
    is_category = np.isin(np.arange(runs.shape[1]), categories)
    return Coverage(runs, is_category, margin=0).distances(np.array(points, dtype=float))


def test_a_cut_corner_is_as_far_as_geometry_says():
    triangle = [(0, 0), (10, 0), (0, 4), (5, 2), (5, 0), (0, 2)]
    assert distances(triangle, [(2, 1), (10, 4)]) == pytest.approx([0, 2**0.5], abs=1e-5)


@pytest.mark.parametrize("count", [4, 5, 8])
def test_a_half_fraction_covers_its_whole_cube(count):
    cube = np.array(list(product([-1, 1], repeat=count)))
    assert distances(cube[cube.prod(axis=1) == 1], cube).max() < 1e-5


def test_a_level_covers_only_the_range_that_it_was_run_at():
    runs = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1)]
    assert distances(runs, [(2, 0), (2, 1)], categories=[1]) == pytest.approx([0, 1])


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_runs_are_covered_whatever_the_order_of_the_inputs(count):
    rng = np.random.default_rng(count)
    runs, points = rng.random((12, count)), 2 * rng.random((50, count))
    assert distances(runs, runs).max() < 1e-9
    assert distances(runs, points) == pytest.approx(
        distances(runs[::-1, ::-1], points[:, ::-1]), abs=1e-4
    )


@pytest.mark.parametrize("kind", ["surface", "trained"])
def test_where_no_run_came_near_the_interval_holds_what_the_runs_could_not_show(tmp_path, kind):
    def truth(a, b):
        return 20 + 10 * a + 5.6 * b + 14.4 * np.maximum(a + b - 1, 0) ** 2

    runs = pd.DataFrame(
        [r for r in product(np.linspace(0, 1, 9), repeat=2) if sum(r) <= 1], columns=["a", "b"]
    )
    runs["y"] = truth(runs.a, runs.b) + np.random.default_rng(0).normal(0, 0.1, len(runs))
    with Client(home=tmp_path) as client:
        model = (
            client.rsm.fit(runs, factors=["a", "b"], responses="y", model="linear")
            if kind == "surface"
            else client.flux.train(runs, inputs=["a", "b"], target="y")
        )
        inside, corner = client.predict(model, pd.DataFrame({"a": [0.3, 1], "b": [0.3, 1]})).iloc
    assert (inside.far_from_runs, corner.far_from_runs) == (False, True)
    assert inside.y_high - inside.y_low < 1
    assert corner.y_low < truth(1, 1) < corner.y_high


def test_a_hole_is_as_deep_as_the_nearest_run_is_far():
    rng = np.random.default_rng(0)
    square = rng.uniform(-1, 1, (600, 2))
    frame = np.vstack([square[np.abs(square).max(axis=1) > 0.8], list(product([-1, 1], repeat=2))])
    points = rng.uniform(-0.99, 0.99, (2000, 2))
    nearest = np.linalg.norm(points[:, None] - frame, axis=2).min(axis=1)
    assert (nearest > 0.5).any()
    assert distances(frame, points) == pytest.approx(np.maximum(nearest - 0.5, 0))
