import itertools

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.simulate.screening import Truth


def planned(client, names, **options):
    sheet = client.rsm.design(factors=[f"{name}=-1:1" for name in names], responses="y", **options)
    return sheet.tables["run_sheet"]


def terms_of(model):
    return {":".join(sorted(term.split(":"))) for term in model.tables["coefficients"].term[1:]}


@pytest.mark.parametrize("runs", [8, 12, 20, 24, 28])
def test_plackett_burman_columns_are_balanced_and_orthogonal(client, runs):
    names = list("ABCDEFG")
    x = planned(client, names, design="plackett-burman", runs=runs, centre_points=0)[
        names
    ].to_numpy()
    assert (x.T @ x == runs * np.eye(7)).all()
    assert not x.sum(axis=0).any()


@pytest.mark.parametrize("names", ["ABCD", "ABCDEF", "ABCDEFG", "ABCDEFGHJK"])
def test_definitive_screening_keeps_main_effects_clear_of_all_second_order_terms(client, names):
    x = planned(client, names, design="dsd")[list(names)].to_numpy()
    pairs = itertools.combinations_with_replacement(x.T, 2)
    assert not (x.T @ np.column_stack([a * b for a, b in pairs])).any()
    assert np.count_nonzero(x.T @ x) == len(names)
    assert (x == 0).any(axis=0).all()


def test_own_generators_and_replicates(client):
    options = {"design": "fractional", "centre_points": 0}
    sheet = planned(client, "ABCDE", generators=["D=AB", "E=-AC"], replicates=2, **options)
    assert len(sheet) == 16
    assert (sheet.D == sheet.A * sheet.B).all()
    assert (sheet.E == -sheet.A * sheet.C).all()
    with pytest.raises(InputError, match="Z"):
        planned(client, "ABCD", generators="D=AZ", **options)


@pytest.mark.parametrize(
    ("options", "terms", "named", "highest"),
    [
        (
            {"design": "plackett-burman", "runs": 12, "centre_points": 0},
            {("F",): 4, ("D",): -2, ("F", "G"): 3},
            {"F", "D", "F:G"},
            59,
        ),
        (
            {"design": "dsd", "runs": 17},
            {("A",): 3, ("C",): 2, ("C", "C"): -8},
            {"A", "C", "C^2"},
            53.125,
        ),
    ],
)
def test_the_true_terms_are_found_in_any_order(client, options, terms, named, highest):
    names, truth = list("ABCDEFG"), Truth(50, terms)
    runs = planned(client, names, **options)[names].sort_values(names)
    runs["y"] = np.round(truth.at(runs) + np.random.default_rng(2).normal(0, 0.4, len(runs)), 1)
    found = []
    for order in (1, -1):
        model = client.rsm.fit(runs[::order], factors=names[::order], responses="y")
        assert terms_of(model) == named
        best = client.optimize(model, maximize="y").tables["solutions"][:1]
        assert best.y_low[0] < truth.at(best)[0] < best.y_high[0]
        assert truth.at(best)[0] == pytest.approx(highest, abs=0.1)
        found.append(best[[*names, "y", "y_low"]].to_numpy()[0])
    assert found[0] == pytest.approx(found[1], abs=1e-3)


def test_rounded_results_are_not_fitted_exactly_by_chance(client):
    row = np.array([1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
    runs = pd.DataFrame(
        [*(np.roll(row, n)[:7] for n in range(11)), [-1] * 7], columns=list("ABCDEFG")
    )
    truth = Truth(20, {("A",): 4, ("B",): -3})
    for seed in range(6):
        y = np.round(truth.at(runs) + np.random.default_rng(seed).normal(0, 0.7, 12))
        model = client.rsm.fit(runs.assign(y=y), factors=list(runs), responses="y")
        assert len(terms_of(model)) <= 4


def test_lenth_on_montgomerys_filtration_rates(client):
    """Example 6.2 of Design and Analysis of Experiments, whose pseudo standard error is 2.625."""
    runs = pd.DataFrame(itertools.product((-1, 1), repeat=4), columns=list("DCBA"))
    runs["y"] = [45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]
    model = client.rsm.fit(runs, factors=list("ABCD"), responses="y")
    (response,) = model.details.responses
    assert set(response.significant_terms) == {"A", "C", "D", "A:C", "A:D"}
    assert response.lenth.standard_error == pytest.approx(2.625)
    assert response.lenth.margin == pytest.approx(6.75, abs=0.01)
    best = client.optimize(model, maximize="y").summary["best"]
    assert [best[name] for name in "ACD"] == [1, -1, 1]
    assert list(model.details.unknown_factors) == ["B"]


def test_hunters_cast_fatigue_has_f_and_its_interaction_with_g(client):
    """Hunter, Hodi and Eagar (1982), as Hamada and Wu (1992) analysed it."""
    row = np.array([1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
    runs = pd.DataFrame(
        [*(np.roll(row, -n)[:7] for n in range(11)), [-1] * 7], columns=list("ABCDEFG")
    )
    runs["y"] = [6.058, 4.733, 4.625, 5.899, 7.0, 5.752, 5.682, 6.607, 5.818, 5.917, 5.863, 4.809]
    assert terms_of(client.rsm.fit(runs, factors=list("ABCDEFG"), responses="y")) == {"F", "F:G"}


def test_a_curvature_that_cannot_be_placed_gives_no_advice(client):
    sheet = planned(client, "ABC", design="factorial", centre_points=3)
    y = 50 + 5 * sheet.A + 3 * sheet.B - 9 * sheet.A**2 + np.arange(11) % 3 / 3
    model = client.rsm.fit(sheet[list("ABC")].assign(y=y), factors=list("ABC"), responses="y")
    assert set(client.optimize(model, maximize="y").details.unknown) == {"A", "B", "C"}


def test_a_fold_over_breaks_the_aliases_of_resolution_four(client):
    sheet = planned(client, "ABCD", design="fractional", resolution=4, centre_points=0)
    sheet["y"] = 20 + 3 * sheet.A + 2 * sheet.B + 2 * sheet.A * sheet.B + np.arange(8) % 3 / 10
    assert "reverses only" in " ".join(client.rsm.fit(sheet).details.responses[0].cautions)
    more = client.rsm.augment(sheet, add="fold-over").tables["run_sheet"]
    assert len(more.drop_duplicates(list("ABCD"))) == 16
    assert more.y.notna().sum() == 8


@pytest.mark.parametrize("add", ["axial", "d-optimal", "i-optimal"])
def test_extra_runs_let_a_factorial_fit_a_quadratic(client, add):
    truth = Truth(50, {("A",): 2, ("A", "A"): -4, ("B", "B"): -2, ("C",): 1})
    sheet = planned(client, "ABC", design="factorial", centre_points=2)
    more = client.rsm.augment(sheet.assign(y=truth.at(sheet)), add=add).tables["run_sheet"]
    y = truth.at(more) + np.random.default_rng(0).normal(0, 0.01, len(more))
    found = client.rsm.fit(more.assign(y=y)).tables["coefficients"].set_index("term").coded
    assert found[["A^2", "B^2", "C^2"]].tolist() == pytest.approx([-4, -2, 0], abs=0.05)


def test_a_peak_beside_weak_slopes_is_found_and_noise_is_not(client):
    names = list("ABCDEF")
    runs = planned(client, names, design="dsd", runs=13)[names].sort_values(names)

    def shown(terms):
        tables = (Truth(50, terms).measured(runs, seed) for seed in range(20))
        models = (client.rsm.fit(table, factors=names, responses="y") for table in tables)
        return [model.details.responses[0].significant_terms for model in models]

    assert sum("B^2" in terms for terms in shown({("A",): 1, ("B",): 1, ("B", "B"): -5})) >= 17
    assert sum(map(bool, shown({("A",): 0}))) <= 2
