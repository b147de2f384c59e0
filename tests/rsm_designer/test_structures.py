import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from retentate.core.errors import InfeasibleError, InputError

SOLVENTS = ["NMP", "DMAc", "DMF"]


def noise(count, size, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def blend(runs):
    a, b, c = runs[SOLVENTS].to_numpy().T / 100
    return 40 * a + 55 * b + 30 * c + 60 * a * b


def test_cornells_yarn_gives_scheffes_closed_forms(client):
    """Cornell's Experiments with Mixtures, section 2.7: each binary term is 4 y_ij - 2 (y_i + y_j)."""
    measured = {
        (1, 0, 0): [11.0, 12.4],
        (0.5, 0.5, 0): [15.0, 14.8, 16.1],
        (0, 1, 0): [8.8, 10.0],
        (0, 0.5, 0.5): [10.0, 9.7, 11.8],
        (0, 0, 1): [16.8, 16.0],
        (0.5, 0, 0.5): [17.7, 16.4, 16.6],
    }
    runs = pd.DataFrame([(*x, y) for x, ys in measured.items() for y in ys], columns=list("abcy"))
    model = client.rsm.fit(runs, factors=list("abc"), responses="y")
    found = model.tables["coefficients"].set_index("term").coded
    expected = {"a": 11.7, "b": 9.4, "c": 16.4, "a:b": 19.0, "a:c": 11.4, "b:c": -9.6}
    assert found.to_dict() == pytest.approx(expected)
    blending = model.tables["anova"].set_index("source").loc["linear blending"]
    assert (blending.ss, blending.f) == pytest.approx((57.63, 39.53), abs=0.01)
    best = client.optimize(model, maximize="y").summary["best"]
    assert [best[name] for name in "abc"] == pytest.approx([0.294, 0, 0.706], abs=1e-3)


@pytest.mark.parametrize("design", ["lattice", "centroid", "d-optimal"])
def test_a_planned_mixture_stays_one_when_rounded(client, design, tmp_path):
    factors = [f"{name}=0:100" for name in SOLVENTS]
    sheet = client.rsm.design(factors=factors, components=SOLVENTS, design=design, replicates=2)
    runs = sheet.tables["run_sheet"][SOLVENTS]
    assert runs.sum(axis=1).to_numpy() == pytest.approx(100, abs=0.01)
    runs = runs.round().assign(flux=blend(runs) + noise(len(runs), 0.2))
    model = client.rsm.fit(runs, factors=SOLVENTS, responses="flux")
    found = client.optimize(model, maximize="flux", suggest=3)
    assert [found.summary["best"][n] for n in SOLVENTS] == pytest.approx([37.5, 62.5, 0], abs=1.5)
    for table in ("solutions", "next_runs"):
        assert found.tables[table][SOLVENTS].sum(axis=1).to_numpy() == pytest.approx(100, abs=0.01)
    with pytest.raises(InputError, match="100"):
        client.predict(model, pd.DataFrame([[100] * 3], columns=SOLVENTS))


@pytest.mark.parametrize("hard", [[], ["Bath"]])
def test_a_bounded_mixture_with_a_process_factor(client, hard):
    factors = ["PES=14:20", "PVP=0:8", "NMP=74:86", "Bath=20:60"]
    sheet = client.rsm.design(
        factors=factors,
        components=["PES", "PVP", "NMP"],
        design="i-optimal",
        responses="y",
        hard_to_change=hard,
    ).tables["run_sheet"]
    assert (sheet.PES + sheet.PVP + sheet.NMP).to_numpy() == pytest.approx(100)
    assert sheet.NMP.between(74, 86).all()
    y = 300 - 9 * sheet.PES - (sheet.PVP - 5) ** 2 + 0.5 * sheet.Bath + noise(len(sheet), 0.2)
    model = client.rsm.fit(sheet.assign(y=y))
    assert {"linear blending", "Bath"} <= set(model.details.responses[0].significant_terms)
    best = client.optimize(model, maximize="y").summary["best"]
    assert [best[n] for n in ("PES", "PVP", "NMP", "Bath")] == pytest.approx(
        [14, 5, 81, 60], abs=0.3
    )


def split_plot(seed=0):
    rows = itertools.product(enumerate([20, 40, 40, 20, 20, 40]), (1, 2, 3, 1, 2, 3))
    runs = pd.DataFrame([(day, t, p) for (day, t), p in rows], columns=["Day", "Temp", "TMP"])
    days = noise(6, 2, seed)[runs.Day]
    return runs.assign(y=70 - 0.6 * runs.Temp + 5 * runs.TMP + days + noise(36, 0.5, seed + 1))


def test_an_unbalanced_split_plot_agrees_with_statsmodels(client):
    runs = split_plot().drop([0, 1, 9, 20])
    model = client.rsm.fit(runs, factors=["Temp", "TMP"], responses="y", block="Day", model="2fi")
    coded = runs.assign(Temp=(runs.Temp - 30) / 10, TMP=runs.TMP - 2)
    right = smf.mixedlm("y ~ Temp * TMP", coded, groups="Day").fit()
    found, plots = model.tables["coefficients"], model.details.responses[0].whole_plots
    assert found.coded.tolist() == pytest.approx(right.fe_params.tolist(), rel=1e-4)
    assert found.standard_error.tolist() == pytest.approx(right.bse_fe.tolist(), rel=2e-3)
    assert list(vars(plots).values())[1:3] == pytest.approx(
        [right.cov_re.iloc[0, 0], right.scale], rel=1e-2
    )


def test_boxs_corrosion_study(client):
    """Box, Hunter and Hunter (2005), table 9.1: F is 11.5 for the coatings."""
    heats = [
        (360, 67, 73, 83, 89),
        (370, 65, 91, 87, 86),
        (380, 155, 127, 147, 212),
        (380, 108, 100, 90, 153),
        (370, 140, 142, 121, 150),
        (360, 33, 8, 46, 54),
    ]
    rows = [(n, t, f"C{c + 1}", y) for n, (t, *ys) in enumerate(heats) for c, y in enumerate(ys)]
    runs = pd.DataFrame(rows, columns=["Heat", "Temp", "Coating", "y"])
    model = client.rsm.fit(runs, factors=["Temp", "Coating"], responses="y")
    anova = model.tables["anova"].set_index("source")
    assert anova.f.Coating == pytest.approx(11.48, abs=0.01)
    assert anova.p["Temp:Coating"] < 0.05 < anova.p.Temp
    best = client.optimize(model, maximize="y").summary["best"]
    assert (best["Temp"], best["Coating"], best["y"]) == (380, "C4", pytest.approx(182.5))


def test_whole_plots_are_found_and_tested_among_themselves(client):
    model = client.rsm.fit(split_plot(), factors=["Temp", "TMP"], responses="y")
    freedom = model.tables["coefficients"].set_index("term").df
    assert (freedom.Temp, freedom.TMP) == pytest.approx((4, 27), abs=0.01)
    best = client.optimize(model, maximize="y").summary["best"]
    assert (best["Temp"], best["TMP"]) == (20, 3)


@pytest.mark.parametrize("design", ["factorial", "ccd", "d-optimal"])
def test_a_planned_split_plot_holds_its_hard_factor_and_can_test_it(client, design):
    factors = ["Temp=20:40", "TMP=1:3", "pH=5:8"]
    planned = client.rsm.design(
        factors=factors, hard_to_change="Temp", design=design, responses="y"
    )
    sheet = planned.tables["run_sheet"]
    plot = next(name for name in sheet if "plot" in name.lower() or name.lower() == "block")
    assert (sheet.groupby(plot).Temp.nunique() == 1).all()
    model = client.rsm.fit(sheet.assign(y=sheet.Temp + sheet.TMP + noise(len(sheet), 0.3)))
    assert "Temp" in model.details.responses[0].significant_terms


def test_a_factor_that_cannot_be_estimated_is_not_recommended_as_known(client):
    runs = split_plot().assign(Flow=lambda frame: frame.TMP * 2).drop(columns="Day")
    model = client.rsm.fit(runs, factors=["Temp", "TMP", "Flow"], responses="y")
    assert set(client.optimize(model, maximize="y").details.unknown) == {"TMP", "Flow"}


def test_a_rejection_stays_below_the_whole(client):
    runs = pd.DataFrame(itertools.product((5, 10, 15), (5, 7, 9)), columns=["TMP", "pH"])
    odds = np.exp(4 + 0.2 * (runs.TMP - 10) + 0.4 * (runs.pH - 7) + noise(9, 0.04))
    runs["Rejection (%)"] = 100 * odds / (1 + odds)
    for transform in ({}, {"transform": "none"}):
        model = client.rsm.fit(runs, factors=["TMP", "pH"], responses="Rejection", **transform)
        grid = pd.DataFrame(
            np.random.default_rng(0).uniform((5, 5), (20, 11), (50, 2)), columns=["TMP", "pH"]
        )
        assert client.predict(model, grid)["Rejection (%)_high"].max() <= 100
    model = client.rsm.fit(runs, factors=["TMP", "pH"], responses="Rejection")
    best = client.optimize(model, maximize="Rejection").tables["solutions"].iloc[0]
    assert (best.TMP, best.pH, best["Rejection (%)"]) == pytest.approx((15, 9, 99.7), abs=0.05)


@pytest.fixture
def constrained(client):
    sheet = client.rsm.design(
        factors=["TMP=1:5", "Temp=20:60"],
        design="d-optimal",
        constraints="10*TMP + Temp <= 95",
        responses=["flux", "cost"],
    ).tables["run_sheet"]
    flux = 12 * sheet.TMP + 0.4 * sheet.Temp + noise(len(sheet), 0.1)
    return sheet.assign(flux=flux, cost=sheet.TMP**2 + noise(len(sheet), 0.1, 1))


def test_a_sheets_constraint_binds_solutions_fronts_and_next_runs(client, constrained):
    model = client.rsm.fit(constrained)
    best = client.optimize(model, maximize="flux").summary["best"]
    assert (best["TMP"], best["Temp"]) == pytest.approx((5, 45), abs=0.01)
    found = client.optimize(model, maximize="flux", minimize="cost", pareto=True, suggest=5)
    for table in map(found.tables.get, ("solutions", "pareto", "next_runs")):
        assert (10 * table.TMP + table.Temp).max() <= 95.01
    best = client.optimize(model, maximize="flux", constraints="Temp >= 15*TMP").summary["best"]
    assert (best["TMP"], best["Temp"]) == pytest.approx((3.8, 57), abs=0.01)
    with pytest.raises(InfeasibleError, match="<= 95"):
        client.optimize(model, maximize="flux", constraints="10*TMP + Temp >= 100")


def test_a_corner_that_the_runs_avoid_is_avoided(client, constrained):
    model = client.rsm.fit(
        constrained[["TMP", "Temp", "flux"]], factors=["TMP", "Temp"], responses="flux"
    )
    best = client.optimize(model, maximize="flux").summary["best"]
    assert (best["TMP"], best["Temp"]) == pytest.approx((5, 45), abs=0.01)


def test_the_declared_ranges_are_searched_and_a_plane_is_called_one(client):
    factors = ["T=100:140", "P=1:3"]
    sheet = client.rsm.design(factors=factors, alpha="rotatable", responses="y").tables["run_sheet"]
    model = client.rsm.fit(sheet.assign(y=0.2 * sheet["T"] + 3 * sheet.P + noise(len(sheet), 0.1)))
    assert model.details.responses[0].shapes[0].canonical.kind == "plane"
    best = client.optimize(model, maximize="y").summary["best"]
    assert (best["T"], best["P"]) == (140, 3)


DOPE = {"PES": (14, 20), "PVP": (0, 6), "GO": (0, 0.5), "NMP": (73.5, 86)}


@pytest.mark.parametrize("design", ["d-optimal", "i-optimal"])
def test_a_minor_additive_is_planned_fitted_and_optimised_as_a_component(client, design):
    plan = client.rsm.design(factors=DOPE, components=list(DOPE), design=design, runs=18)
    runs = plan.tables["run_sheet"][list(DOPE)]
    flux = 300 - 5 * runs.PES + 4 * runs.PVP - 800 * (runs.GO - 0.3) ** 2 + noise(len(runs), 0.3)
    model = client.rsm.fit(runs.assign(flux=flux), factors=list(DOPE), responses="flux")
    best = client.optimize(model, maximize="flux").summary["best"]
    assert [best[name] for name in DOPE] == pytest.approx([14, 6, 0.3, 79.7], abs=0.02)


def square(first, second):
    return pd.DataFrame(
        list(itertools.product([1, 2, 3], [20, 30, 40])) * 2, columns=[first, second]
    )


def test_a_flux_recovery_may_pass_a_hundred_percent(client):
    runs = square("a", "b")
    runs["Flux recovery (%)"] = 80 + 4 * runs.a + 0.3 * runs.b + noise(18, 0.2)
    model = client.rsm.fit(runs, factors=["a", "b"], responses="Flux recovery")
    assert client.predict(model, runs[8:9])["Flux recovery (%)"].item() == pytest.approx(
        104, abs=0.4
    )

    capped = runs.rename(columns={"Flux recovery (%)": "Yield (%)"})
    assert "no higher than 100" in str(
        client.rsm.fit(capped, factors=["a", "b"], responses="Yield").summary
    )


def test_two_spellings_of_a_setting_are_one_setting(client):
    one, other = square("TMP (bar)", "Temp (degC)"), square("tmp_bar", "temp_degc")
    models = [
        client.rsm.fit(
            runs.assign(**{name: runs.iloc[:, 0] + noise(18, 0.01)}),
            factors=list(runs),
            responses=name,
            name=name,
        )
        for runs, name in ((one, "flux"), (other, "energy"))
    ]
    best = client.optimize(models, maximize="flux", limits="energy=:2").summary["best"]
    assert best["TMP (bar)"] == pytest.approx(2, abs=0.05)


def test_added_runs_are_not_swallowed_by_their_block(client):
    runs = square("a", "b").assign(y=noise(18, 1))
    sheet = client.rsm.augment(runs, factors=["a", "b"], responses="y", runs=4).tables["run_sheet"]
    assert np.ptp(sheet.a[18:]) + np.ptp(sheet.b[18:]) / 10 >= 2
