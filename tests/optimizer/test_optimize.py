import itertools

import numpy as np
import pandas as pd
import pytest

from retentate.client import Client
from retentate.core.errors import InfeasibleError, InputError
from retentate.core.progress import ignore_progress
from retentate.optimizer.domain.goals import Goal, Objectives
from retentate.optimizer.domain.search import SearchProblem, search
from retentate.optimizer.domain.space import Setting, Space

GRID = pd.DataFrame(
    [*itertools.product([-1.0, 0, 1], repeat=2), (0, 0), (0, 0)], columns=["A", "B"]
)
A, B = GRID.A, GRID.B
WOBBLE = np.r_[np.zeros(9), -0.2, 0.2]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Client(home=tmp_path_factory.mktemp("home")) as opened:
        responses = {
            "saddle": 60 + A + B + 4 * A**2 - 2 * B**2 + WOBBLE,
            "trough": A**2 + B,
            "hill": 10 - (A - 0.5) ** 2 - B**2,
            "cost": 2 + A,
        }
        opened.rsm.fit(
            GRID.assign(**responses), responses=list(responses), factors=["A", "B"], name="m"
        )
        yield opened


def best(client, models="m", **options):
    return client.optimize(models, **options).tables["solutions"].iloc[0]


@pytest.mark.parametrize(
    ("options", "point"),
    [
        ({"maximize": "saddle"}, [1, 0.25]),  # higher than any run, so past full desirability
        ({"minimize": "trough"}, [0, -1]),
        ({"maximize": "hill", "limits": "cost=:2.2"}, [0.2, 0]),
        ({"maximize": "hill", "bounds": "A=-1:0", "fixed": "B=0.3"}, [0, 0.3]),
        ({"maximize": "saddle", "integers": "B"}, [1, 0]),
        ({"targets": "cost=1:1.4:3", "maximize": "hill"}, [(4 - 40**0.5) / 6, 0]),
        ({"maximize": "hill=9:10", "minimize": "A=0:1"}, [(4 - 13**0.5) / 6, 0]),
    ],
)
def test_known_optima(client, options, point):
    assert best(client, **options)[["A", "B"]].tolist() == pytest.approx(point, abs=1e-3)


def test_desirability_follows_derringer_and_suich():
    objectives = Objectives(
        (Goal("a", "maximize", 0, 10, weight=2), Goal("b", "target", 0, 4, 1, importance=3))
    )
    columns = {"a": np.array([5.0, 20, -1]), "b": np.array([2.5, 1, 1])}
    assert objectives.desirability(columns) == pytest.approx([(0.25 * 0.5**3) ** 0.25, 1, 0])


def test_it_leaves_the_trained_range_only_when_told(client):
    inside, outside = best(client, maximize="cost"), best(client, maximize="cost", bounds="A=0:2")
    assert (inside.A, inside.extrapolated) == (pytest.approx(1), False)
    assert (outside.A, outside.extrapolated, outside.far_from_runs) == (
        pytest.approx(2),
        True,
        True,
    )


def test_a_corner_that_no_run_came_near_is_marked(client):
    star = GRID[(A == 0) | (B == 0)].assign(y=A + B)
    model = client.rsm.fit(star, responses="y", factors=["A", "B"], model="linear")
    found = best(client, model, maximize="y")
    assert (found.extrapolated, found.far_from_runs) == (False, True)
    assert not best(client, maximize="hill").far_from_runs


def test_solutions_window_front_and_next_runs(client, tmp_path):
    result = client.optimize("m", maximize="hill=9:10", suggest=4)
    solutions = result.tables["solutions"]
    assert len(solutions) == 5
    assert solutions.desirability.is_monotonic_decreasing
    assert solutions[["A", "B"]].diff().abs().max(axis=1).min() > 0.2
    radius = 0.1**0.5
    window = result.summary["window"][0]
    assert window["alone"] == pytest.approx([0.5 - radius, 0.5 + radius], abs=0.01)
    assert window["together"] == pytest.approx(
        [0.5 - radius / 2**0.5, 0.5 + radius / 2**0.5], abs=0.015
    )
    assert result.tables["next_runs"].A[0] == solutions.A[0]

    result = client.optimize("m", maximize="hill", minimize="cost", pareto=True, suggest=2)
    front = result.tables["pareto"]
    assert front.hill.to_numpy() == pytest.approx(10 - (front.cost - 2.5) ** 2, abs=0.04)
    assert [front.cost.min(), front.cost.max()] == pytest.approx([1, 2.5], abs=0.05)
    assert "Trade-offs" in result.write(tmp_path).read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maximize": "hill=11:12"}, "hill is 10, where it must be above 11"),
        ({"maximize": "hill", "limits": "cost=:0.5"}, "cost is 1, where it must be below 0.5"),
    ],
)
def test_it_says_when_nothing_is_feasible(client, options, words):
    with pytest.raises(InfeasibleError, match=f"Nothing is feasible.*{words}"):
        client.optimize("m", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "goals"),
        ({"maximize": "hil"}, "Did you mean 'hill'"),
        ({"maximize": "hill=3:1"}, "LOW below HIGH"),
        ({"targets": "hill=1:2"}, "LOW:BEST:HIGH"),
        ({"maximize": "hill", "bounds": "A=1:0"}, "LOW at or below"),
    ],
)
def test_bad_requests(client, options, message):
    with pytest.raises(InputError, match=message):
        client.optimize("m", **options)


def test_models_of_different_kinds_and_units_share_their_inputs(client):
    rng = np.random.default_rng(0)
    bar, psi = rng.uniform(1, 4, 30), np.linspace(20, 70, 6)
    flux = client.flux.train(
        pd.DataFrame({"P (bar)": bar, "J (LMH)": 30 * bar}), target="J", inputs="P"
    )
    wear = client.rsm.fit(
        pd.DataFrame({"P (psi)": psi, "wear": psi / 10}), responses="wear", factors="P"
    )
    result = client.optimize([flux, wear], maximize="J", limits="wear=:4.35113")
    assert result.summary["best"]["P (bar)"] == pytest.approx(3)
    assert result.summary["inputs"] == [flux.reference, wear.reference]


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_a_narrow_peak_among_many(seed):
    def rastrigin(x):
        return {"y": (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)}

    space = Space((Setting("a", -4.3, 5), Setting("b", -5, 3.7)))
    problem = SearchProblem(space, Objectives((Goal("y", "minimize", 0, 3),)), rastrigin)
    assert space.decode(search(problem, seed, ignore_progress))[0] == pytest.approx(
        [0, 0], abs=1e-4
    )


@pytest.mark.parametrize(("recovery", "resumed_min"), [("100%", 0), ("50%", 30)])
def test_the_cleaning_cycle_matches_the_cake_laws(client, recovery, resumed_min, tmp_path):
    time_min = np.arange(0, 181.0, 2)
    run = pd.DataFrame({"t_min": time_min, "J_lmh": 600 / np.sqrt(1 + 0.1 * time_min)})
    model = client.flux.fit(run, time="t_min", flux="J_lmh")
    result = client.plan_cleaning(model, downtime="10 min", water="20 L/m2", recovery=recovery)
    t = np.linspace(1, 150, 5000)
    volume = 200 * (np.sqrt(1 + 0.1 * (resumed_min + t)) - np.sqrt(1 + 0.1 * resumed_min))
    net = (volume - 20) / (t + 10) * 60
    found = result.summary["best"]
    assert [found["filtration_min"], found["net_flux_lmh"]] == pytest.approx(
        [t[net.argmax()], net.max()], rel=0.01
    )
    assert result.write(tmp_path).exists()


def test_a_long_horizon_does_not_coarsen_the_cleaning_time(client):
    time_min = np.arange(60.0)
    run = pd.DataFrame({"t_min": time_min, "J_lmh": 100 / np.sqrt(1 + 0.1 * time_min)})
    model = client.flux.fit(run, time="t_min", flux="J_lmh")
    result = client.plan_cleaning(model, downtime="10 min", max_time="100 d")
    assert result.summary["best"]["filtration_min"] == pytest.approx(30, rel=0.02)


def test_an_input_is_not_overwritten_by_a_column_of_the_solutions(client):
    model = client.rsm.fit(GRID.assign(y_low=A, y=A + WOBBLE), responses="y", factors="y_low")
    with pytest.raises(InputError, match="'y_low' is reserved"):
        client.optimize(model, maximize="y")


@pytest.mark.parametrize(
    ("y", "transform", "words"),
    [
        ([1, 5, 4], "", "too few runs for an interval"),
        ([1, 4, 50, 400, 1e4], "inverse", "no finite value"),
    ],
)
def test_a_missing_interval_or_value_is_explained(client, y, transform, words, tmp_path):
    frame = pd.DataFrame({"x": range(len(y)), "y": y})
    model = client.rsm.fit(frame, responses="y", factors="x", transform=transform)
    assert words in client.optimize(model, maximize="y").write(tmp_path).read_text("utf-8")


def test_a_setting_of_zero_is_given_as_zero(client):
    assert best(client, minimize="trough").A == 0
