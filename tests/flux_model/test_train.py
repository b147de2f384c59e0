import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks import flux_train
from retentate.core.errors import InputError
from retentate.core.progress import ignore_progress
from retentate.flux_model.domain.learning import boosting, learners, serial_hybrid, splits
from retentate.flux_model.domain.learning.gaussian_process import fitted_kernel
from retentate.flux_model.domain.learning.problem import Feature, Problem
from retentate.flux_model.domain.learning.selection import select
from retentate.flux_model.domain.learning.terms import Term, total
from retentate.membrane import water
from retentate.simulate.rigs import bioreactor_log, pressure_series, whey_runs

WHEY = {"target": "flux_lmh", "time": "time_min", "group": "run"}
FEATURES = (Feature("a"), Feature("b"))


def mean_error(client, model, frame, target="flux_lmh"):
    return np.abs(client.predict(model, frame)[target] / frame[target].to_numpy() - 1).mean()


def test_stored_trees_and_kernels_predict_as_they_should():
    x = np.random.default_rng(0).uniform(1, 2, (300, 2))
    y = np.sin(4 * x[:, 0]) + x[:, 1] + 3
    model = HistGradientBoostingRegressor(max_iter=80, max_depth=5, max_leaf_nodes=16).fit(
        x[:250], y[:250]
    )
    assert boosting.boosted_trees(x[:250], y[:250], 20).at(x) == pytest.approx(model.predict(x))
    kernel = learners.gaussian_process(Problem.of(x, y, FEATURES), seed=0)
    assert np.exp(total(kernel, x)) == pytest.approx(y, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_gaussian_process_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 2))
    z = np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1] / 2 + rng.normal(0, 0.1, 60)
    shape = kernels.ConstantKernel(1, (0.1, 30)) * kernels.Matern([2, 2], (0.3, 100), nu=2.5)
    peer = GaussianProcessRegressor(shape + kernels.WhiteKernel(0.1, (1e-5, 1))).fit(x, z)
    lengths, weights = fitted_kernel(x, z)
    assert lengths == pytest.approx(peer.kernel_.k1.k2.length_scale, rel=1e-3)
    assert weights == pytest.approx(peer.alpha_ * peer.kernel_.k1.k1.constant_value, rel=1e-2)


@pytest.mark.parametrize("scheme", ["runs", "forward"])
def test_the_blend_that_is_scored_never_saw_the_rows_that_score_it(scheme):
    x, runs = np.column_stack([np.arange(40.0), np.ones(40)]), np.arange(40) // 8
    plan = splits.by_runs(runs, 0) if scheme == "runs" else splits.forward(x[:, 0])
    last = plan.folds[-1].test

    def constants(rows, report):
        return {str(n): [Term("constant", {"level": np.array([n / 4])})] for n in range(9)}

    predictions = []
    for level in (0.0, 2.0):
        y = np.exp(np.where(np.isin(np.arange(40), last), level, 1.1))
        validation = select(Problem.of(x, y, FEATURES), plan, constants, ignore_progress)[1]
        predictions.append(validation.z[validation.fold == validation.fold.max()])
    assert np.array_equal(*predictions)


def test_copied_runs_are_found():
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(10, 20, (3, 30))
    y = np.concatenate([a, b, a, 1.1 * b, c, np.r_[c[5:], a[:5]], rng.uniform(10, 20, 30)])
    problem = Problem.of(np.ones((210, 2)), y, FEATURES, runs=np.repeat(np.arange(7), 30))
    copies = splits.find_copies(problem)
    assert copies.exact == {2: 0}
    assert copies.family.tolist() == [0, 1, 0, 1, 2, 2, 3]


def test_a_random_split_is_only_for_independent_rows():
    log = bioreactor_log(rows=600)
    for frame, scheme in ((log, "blocks"), (log.sample(frac=1, random_state=0), "random")):
        x, y = frame[["pump (V)", "tmp_mbar"]].to_numpy(), frame.flux_lmh.to_numpy()
        assert splits.unordered(Problem.of(x, y, FEATURES), 0).scheme == scheme
    for fold in splits.forward(np.repeat(np.arange(30.0), 3)).folds:
        assert fold.train.max() // 3 < fold.test.min() // 3


def test_the_default_predicts_new_runs_as_well_as_it_claims(client, tmp_path):
    runs = whey_runs(seed=1, runs=8)
    runs = pd.concat([runs, runs[runs.run == 2].assign(run=99)])
    model = client.flux.train(runs, inputs=["tmp_bar", "cross_flow_l_min"], **WHEY)
    summary, fresh = model.summary, whey_runs(seed=2, runs=8)
    assert summary["cautions"] == ["Run '99' is a copy of run '2', and was left out."]
    assert summary["validation"]["folds"] == 8
    assert mean_error(client, model, fresh) < min(
        0.05, 2 * summary["validation"]["error_pct"] / 100
    )
    predicted = client.predict(model, fresh)
    assert fresh.flux_lmh.between(predicted.flux_lmh_low, predicted.flux_lmh_high).mean() > 0.85
    assert list(summary["importance_pct"])[-1] == "cross_flow_l_min"
    assert "Models compared" in model.write(tmp_path).read_text("utf-8")


@pytest.mark.parametrize("left_out", [0, 1, 2])
def test_an_unseen_pressure_is_extrapolated_sensibly(client, left_out):
    runs = pressure_series(seed=4)
    unseen = runs.tmp_bar == runs.tmp_bar.unique()[left_out]
    # No --group: the runs must be recognised from time starting again.
    model = client.flux.train(runs[~unseen], target="flux_lmh", inputs="tmp_bar", time="time_min")
    assert model.summary["validation"]["scheme"] == "runs"
    assert mean_error(client, model, runs[unseen]) < 0.1
    assert client.predict(model, runs[unseen]).extrapolated.all() == (left_out != 1)


def test_darcys_law_carries_a_series_beyond_its_conditions(client):
    count = 120
    tmp_psi, temperature_c = np.repeat([60.0, 52, 45, 30, 20, 10], 20), np.linspace(10, 35, count)
    noise = np.random.default_rng(0).normal(1, 0.005, count)
    log = pd.DataFrame(
        {
            "when": pd.date_range("2025-01-01 08:00", periods=count, freq="min", tz="+02:00"),
            "P (psi)": tmp_psi,
            "T (°F)": temperature_c * 1.8 + 32,
            "J (LMH)": 8 * tmp_psi / water.factor_to_20c(temperature_c) * noise,
        }
    )
    model = client.flux.train(log[:60], target="J", inputs=["P", "T"], time="when")
    assert model.summary["validation"]["scheme"] == "forward"
    assert mean_error(client, model, log[60:], "J (LMH)") < 0.02
    point = {"when": ["2025-01-01T06:30:00Z"], "P (bar)": [3.585], "T (degC)": [temperature_c[30]]}
    predicted = client.predict(model, pd.DataFrame(point))
    assert predicted["J (LMH)"][0] == pytest.approx(log["J (LMH)"][30], rel=0.02)
    assert not predicted.extrapolated[0]


def test_categories_and_awkward_names(client, tmp_path):
    rng = np.random.default_rng(0)
    kind, x = rng.choice(["PES", "pes ", "PVDF"], 60), rng.uniform(-1, 1, 60)
    frame = pd.DataFrame({"=kind": kind, "<b>$x$": x, "y": 3 * x + 5 * (kind == "PVDF")})
    model = client.flux.train(frame, target="y", inputs=["=kind", "<b>$x$"])
    points = pd.DataFrame({"=kind": ["pvdf", "PES"], "<b>$x$": [0.5, 0.5]})
    assert client.predict(model, points).y.tolist() == pytest.approx([6.5, 1.5], abs=0.05)
    assert "<b>" not in model.write(tmp_path).read_text("utf-8")
    with pytest.raises(InputError, match="no level 'ptfe'"):
        client.predict(model, points.assign(**{"=kind": "PTFE"}))


def test_the_whey_papers_method(client, tmp_path):
    model = client.flux.train(
        whey_runs(runs=6),
        inputs=["sampling_min", "cross_flow_l_min", "tmp_bar"],
        method="whey",
        test=whey_runs(seed=5, runs=6, fouling=0.8),
        feed_volume="50 L",
        epochs=60,
        **WHEY,
    )
    summary = model.summary
    assert summary["network"]["hidden"] == [9, 9]
    assert model.item.signature.outputs[0].name == "normalised_flux"
    training, validation, test, everything = summary["phases"]
    shares = [phase["rows"] / everything["rows"] for phase in (training, validation, test)]
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.01)
    assert everything["r"] > 0.95
    hybrid = summary["serial_hybrid"]
    assert hybrid["singular_rows"] >= 6
    assert hybrid["withheld_hybrid_mse"] > everything["mse"] < summary["second_dataset"]["mse"]
    assert np.isfinite(model.tables["resistance_factor"]).all(axis=None)
    assert "Serial hybrid" in model.write(tmp_path).read_text("utf-8")


def test_the_stepwise_search_keeps_the_best_architecture(client):
    summary = client.flux.train(
        whey_runs(runs=2),
        inputs="tmp_bar",
        method="whey",
        search=True,
        epochs=8,
        restarts=1,
        **WHEY,
    ).summary
    best = min(summary["search"], key=lambda row: row["validation_mse"])
    assert best["hidden"] == "-".join(map(str, summary["network"]["hidden"]))
    assert {"6", "10", "8-8", "9-9"} <= {row["hidden"] for row in summary["search"]}


def test_the_resistance_factor_and_its_singularities():
    values = np.array([[60, 5, 8, 2], [5, 5, 8, 2], [6.25, 1, 8, 2], [2, 1, 8, 2]])
    k = serial_hybrid.resistance_factor(serial_hybrid.Conditions(values, 50), np.full(4, 0.4))
    assert k == pytest.approx([0.6 * 2 * 55 / 430, np.nan, np.nan, 0.6 * 2 / -34], nan_ok=True)

    rng = np.random.default_rng(0)
    known, new = (
        serial_hybrid.Conditions(rng.uniform([40, 5, 5, 0.5], [330, 30, 10, 5], (200, 4)), 5)
        for _ in "ab"
    )

    def flux(conditions):
        return 1 - conditions.g * (0.01 + 1e-9 * conditions.values[:, 0] ** 3)

    assert serial_hybrid.hybrid_flux(known, flux(known), new) == pytest.approx(flux(new))
    top = serial_hybrid.trends(known, serial_hybrid.resistance_factor(known, flux(known)))[0]
    assert (top.input, top.coefficients[0]) == ("operating time", pytest.approx(1e-9))


def test_the_bioreactor_papers_method(client):
    log = bioreactor_log(rows=1500)
    assert (log["pump (V)"][:150] > 0).tolist() == [True] * 120 + [False] * 30
    summary = client.flux.train(
        log, target="flux_lmh", inputs=["pump", "tmp_mbar"], method="bioreactor", epochs=40
    ).summary
    assert [(p["name"], p["rows"]) for p in summary["phases"]] == [
        ("three-fold", 900),
        ("training", 900),
        ("test", 600),
    ]
    assert summary["phases"][2]["r"] > 0.99
    assert summary["validation"]["scheme"] == "blocks"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "flux_lmh"}, "both the target"),
        ({"inputs": "tmp_bar", "hidden": [5]}, "method='network'"),
        ({"inputs": "tmp_bar", "method": "magic"}, "`method` must"),
        ({"inputs": "tmp_bar", "method": "whey", "feed_volume": "5 L"}, "sampling time"),
    ],
)
def test_bad_requests(client, options, message):
    with pytest.raises(InputError, match=message):
        client.flux.train(whey_runs(runs=3), **WHEY, **options)


def test_the_real_pilot_and_the_copied_experiments(client, reference_data, monkeypatch):
    monkeypatch.setattr(flux_train, "TABLES", reference_data / "tables")
    [(known, unseen)], options = flux_train.clean_water()
    assert mean_error(client, client.flux.train(known, **options), unseen) < 0.025
    log = pd.read_csv(reference_data / "tables/mines_ro_wave/log.csv")
    problem = Problem.of(
        log[["feed_pressure_psi", "feed_temperature_c"]].to_numpy(),
        log.water_flux_lmh.to_numpy(),
        FEATURES,
        runs=log.experiment.to_numpy() - 1,
    )
    assert splits.find_copies(problem).exact == {5: 0, 10: 1}


def test_constant_inputs_are_named(client):
    x = np.random.default_rng(0).uniform(1, 3, 12)
    frame = pd.DataFrame({"x": x, "pH": 7, "y": 2 * x})
    with pytest.raises(InputError, match="No input changes"):
        client.flux.train(frame, target="y", inputs=["pH"])
    model = client.flux.train(frame, target="y", inputs=["x", "pH"], method="network")
    assert "unknown: 'pH'" in " ".join(model.summary["cautions"])


def test_categories_alone_are_validated_on_levels_that_were_seen(client):
    noise = np.random.default_rng(0).normal(1, 0.03, 24)
    frame = pd.DataFrame({"kind": np.repeat(list("abc"), 8), "y": np.repeat([1, 2, 3], 8) * noise})
    model = client.flux.train(frame, target="y", inputs=["kind"])
    assert model.summary["validation"]["error_pct"] < 5
    predicted = client.predict(model, frame)
    assert frame.y.between(predicted.y_low, predicted.y_high).mean() > 0.85


def test_withholding_a_whole_level_does_not_shrink_the_interval(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": np.repeat(list("abc"), 8), "x": rng.uniform(1, 2, 24)})
    frame["y"] = np.repeat([1, 2, 3], 8) * frame.x * rng.normal(1, 0.05, 24)
    model = client.flux.train(frame, target="y", inputs=["kind", "x"], group="kind")
    predicted = client.predict(model, frame)
    assert frame.y.between(predicted.y_low, predicted.y_high).mean() > 0.85
