"""Every designed experiment in the reference data, against its expected results."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from retentate.client import Client

EXPERIMENTS = [
    "paper_membrane_ann_ccd",
    "chemreact",
    "codata",
    "mbt_saddle",
    "cement_ccd",
    "trebuchet_bbd",
    "tyre_tread",
    "nist_cvd",
    "nist_ceramic",
]
STATISTICS = {
    "r2": "r2",
    "adj_r2": "adjusted_r2",
    "pred_r2": "predicted_r2",
    "press": "press",
    "adeq_precision": "adequate_precision",
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Client(home=tmp_path_factory.mktemp("home")) as opened:
        yield opened


def load(reference_data, name):
    folder = reference_data / "rsm" / name
    return folder / "data.csv", json.loads((folder / "expected.json").read_text("utf-8"))


def fit(client, path, expected, model):
    factors = expected["factors"]

    def named(term):
        return re.sub("[A-E]", lambda letter: factors[letter[0]]["column"], term.replace("*", ":"))

    result = client.rsm.fit(
        path,
        responses=model["response"],
        factors={
            f["column"]: None
            if "levels" in f
            else (f["center"] - f["half_range"], f["center"] + f["half_range"])
            for f in factors.values()
        },
        terms=list(map(named, model["terms"])),
        block=expected.get("block") or "",
        transform=model.get("transform") or "",
    )
    return result, named


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_recomputed_results(client, reference_data, name):
    path, expected = load(reference_data, name)
    for model in expected.get("models", {"": expected}).values():
        result, named = fit(client, path, expected, model)
        right, response = model["recomputed_with_statsmodels"], result.summary["responses"][0]
        coefficients = result.tables["coefficients"].set_index("term")
        coefficients.index = coefficients.index.str.removesuffix("[traingdm]")
        for term, value in right["coef_coded"].items():
            ours = "intercept" if term == "Intercept" else term if "[" in term else named(term)
            assert coefficients.coded[ours] == pytest.approx(value, rel=1e-6, abs=1e-9)
            assert coefficients.standard_error[ours] == pytest.approx(right["se_coded"][term])
        anova = result.tables["anova"].set_index("source")
        sources = {named(term): row for term, row in right["anova"]["terms_partial"].items()}
        sources |= {
            key: right["anova"][key] or {}
            for key in ("model", "residual", "lack_of_fit", "pure_error")
        }
        for source, row in sources.items():
            for key, value in row.items():
                assert anova.loc[source, key.lower()] == pytest.approx(value, rel=1e-6, abs=1e-9)
        for theirs, ours in STATISTICS.items():
            assert response["fit"][ours] == pytest.approx(right["fit"][theirs])
        assert result.tables["runs"].studentized.tolist() == pytest.approx(
            right["externally_studentized"], abs=1e-6
        )
        if box_cox := right["boxcox"]:
            found = [response["box_cox"][key] for key in ("power", "low", "high")]
            assert found == pytest.approx(
                [box_cox["lambda"], *box_cox["ci95_chi2_over_n"]], abs=1e-3
            )
        if canonical := right.get("canonical"):
            for key in ("stationary_coded", "stationary_actual", "eigenvalues"):
                assert response["shapes"][0]["canonical"][key] == pytest.approx(canonical[key])
        for aim, extreme in right.get("extremes_in_unit_cube", {}).items():
            bounds = {f["name"]: (f["low"], f["high"]) for f in result.summary["factors"]}
            best = client.optimize(result, bounds=bounds, **{f"{aim}imize": [model["response"]]})
            assert best.summary["best"][model["response"]] == pytest.approx(extreme["y"], rel=1e-5)


def test_the_papers_tables_and_what_it_missed(client, reference_data):
    path, expected = load(reference_data, EXPERIMENTS[0])
    result, named = fit(client, path, expected, expected)
    anova, response = result.tables["anova"].set_index("source"), result.summary["responses"][0]
    for key, printed in expected["published"]["table4"].items():
        source, _, column = key.rpartition(".")
        if column == "ms":
            continue
        source = source if source.islower() else named(source)
        ours = anova.loc[source, column.lower()] if source else response["fit"][STATISTICS[column]]
        if "value" in printed:
            assert ours == pytest.approx(printed["value"], abs=printed["abs_tol"] + 1e-12), key
        else:
            assert ours < next(iter(printed.values())), key
    table5 = expected["published"]["table5_predicted"]
    assert result.tables["runs"].fitted.tolist() == pytest.approx(
        table5["values"], abs=table5["abs_tol"]
    )
    cautions = " ".join(response["cautions"])
    for words in (
        "Run 59 is an outlier",
        "variances are unequal",
        "683 times",
        "-0.67. The present choice, the logarithm,",
    ):
        assert words in cautions
    best = client.optimize(result, minimize="msecv", integers="neurons").summary["best"]
    assert (best["neurons"], best["train_fn"], best["msecv"]) == (
        19,
        "trainlm",
        pytest.approx(0.01399, abs=1e-5),
    )


def test_tyre_tread_from_twenty_seeds(client, reference_data):
    path, expected = load(reference_data, "tyre_tread")
    model = client.rsm.fit(
        path, responses=list(expected["goals"]), factors=["silica", "silane", "sulfur"]
    )
    for seed in range(20):
        result = client.optimize(
            model,
            maximize=["abrasion=120:170", "modulus=1000:1300"],
            targets=["elongation=400:500:600", "hardness=60:67.5:75"],
            seed=seed,
        )
        assert result.summary["best"]["desirability"] == pytest.approx(0.583271, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "degree", "digits"),
    [
        ("filip", 10, 11),
        ("pontius", 2, 11),
        ("wampler1", 5, 8),
        ("wampler4", 5, 8),
        ("longley", 1, 10),
    ],
)
def test_nist_certified_coefficients(client, reference_data, name, degree, digits):
    path, expected = load(reference_data, f"strd_linear_{name}")
    factors = list(pd.read_csv(path).columns[1:])
    terms = [f"{factor}^{power}" for factor in factors for power in range(1, degree + 1)]
    summary = client.rsm.fit(path, responses="y", factors=factors, terms=terms).summary
    found = np.array(list(summary["responses"][0]["shapes"][0]["actual_coefficients"].values()))
    assert found == pytest.approx(expected["published"]["coef"], rel=10.0**-digits, abs=0)
