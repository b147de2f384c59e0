"""Surfaces with known answers, and the ways in which a naive fit goes wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

from retentate.core.errors import InputError

SQUARE = [(-1, -1), (1, -1), (-1, 1), (1, 1)]
FACES = [(-1, 0), (1, 0), (0, -1), (0, 1)]
CCD = pd.DataFrame([*SQUARE, *FACES, (0, 0), (0, 0), (0, 0)], columns=["A", "B"], dtype=float)
A, B = CCD.A, CCD.B
WOBBLE = np.r_[np.zeros(8), -0.2, 0, 0.2]


def fit(client, frame, **options):
    result = client.rsm.fit(frame, **{"responses": "y", "factors": ["A", "B"]} | options)
    response = result.summary["responses"][0]
    return (
        result,
        response,
        result.tables["anova"].set_index("source"),
        " ".join(response["cautions"]),
    )


def test_type_three_tests_match_statsmodels_on_an_unbalanced_design(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"A": rng.uniform(-1, 1, 40), "K": rng.choice(list("xyz"), 40), "day": rng.choice(3, 40)}
    )
    frame["y"] = 5 + frame.A * (frame.K == "x") + frame.A**2 + frame.day + rng.normal(0, 0.3, 40)
    result, _, anova, _ = fit(client, frame, factors=["A=-1:1", "K"], block="day")
    reference = smf.ols("y ~ A * C(K, Sum) + I(A**2) + C(day, Sum)", frame).fit()
    expected = anova_lm(reference, typ=3).loc[["A", "C(K, Sum)", "A:C(K, Sum)", "I(A ** 2)"]]
    ours = anova.loc[["A", "K", "A:K", "A^2"], ["ss", "df", "f", "p"]]
    assert ours.to_numpy() == pytest.approx(expected.to_numpy())
    influence, runs = reference.get_influence(), result.tables["runs"]
    assert runs.studentized.to_numpy() == pytest.approx(influence.resid_studentized_external)
    assert runs.cooks_distance.to_numpy() == pytest.approx(influence.cooks_distance[0])
    assert result.tables["fit"].press[0] == pytest.approx(influence.ess_press)


def test_prediction_intervals_on_the_original_scale(client):
    frame = CCD.assign(y=np.exp(1 + A - B**2 + np.random.default_rng(0).normal(0, 0.1, 11)))
    points = pd.DataFrame({"A": [0.3, 1.2], "B": [-0.5, 0.0]})
    predicted = client.predict(fit(client, frame, transform="ln")[0], points)
    reference = smf.ols("np.log(y) ~ A * B + I(A**2) + I(B**2)", frame).fit().get_prediction(points)
    assert predicted[["y_low", "y_high"]].to_numpy() == pytest.approx(
        np.exp(reference.conf_int(obs=True))
    )
    assert predicted.extrapolated.tolist() == [False, True]


def test_aliased_squares_are_not_split(client):
    frame = CCD.assign(y=55 + 6 * A + 3 * B - 5 * A**2 - 2 * B**2 + WOBBLE).drop(index=range(4, 8))
    result, response, anova, cautions = fit(client, frame)
    assert "A^2 and B^2 are aliased" in cautions
    assert "sum, -7," in cautions
    assert "axial runs" in cautions
    assert anova.ss["A^2 + B^2"] == pytest.approx(84)
    assert response["shapes"][0]["canonical"] is None
    unknown = client.predict(result, pd.DataFrame({"A": [1.0], "B": [0.0]})).iloc[0]
    assert unknown.y_low < 54 < 61 < unknown.y_high


def test_pure_error_is_taken_within_blocks(client):
    days = [
        CCD.assign(y=50 + 2 * A + WOBBLE + shift, day=day)
        for day, shift in (("Mon", 0), ("Tue", 5))
    ]
    anova = fit(client, pd.concat(days), block="day")[2]
    assert anova.loc["pure_error", ["ss", "df"]].tolist() == pytest.approx([0.16, 4])
    assert anova.p["A"] < 1e-9


@pytest.mark.parametrize(
    ("rows", "words"),
    [(range(9), "not testable"), ([0, 1, 2, 3, 4, 6], "no p-values"), (range(11), "identical")],
)
def test_tests_that_the_runs_cannot_support_are_left_empty(client, rows, words, tmp_path):
    frame = CCD.assign(y=55 + 5 * A - 3 * B**2 + 0.3 * A * B**2).iloc[list(rows)]
    result, response, anova, cautions = fit(client, frame)
    assert words in cautions
    assert np.isnan(anova.f["lack_of_fit"])
    assert (response["fit"]["predicted_r2"] is None) == anova.p.isna().all() == (len(frame) == 6)
    assert result.write(tmp_path).exists()


@pytest.mark.parametrize(
    ("y", "kind", "point"),
    [
        (60 + A + B + 4 * A**2 - 2 * B**2, "saddle", [-0.125, 0.25]),
        (60 + A - A**2 - 2 * B**2, "maximum", [0.5, 0]),
        (A**2 + A * B + B**2 - 3 * B / 2, "minimum", [-0.5, 1]),
        (A**2 + B, "ridge", None),
    ],
)
def test_canonical_analysis(client, y, kind, point, tmp_path):
    result, response, *_ = fit(client, CCD.assign(y=y))
    canonical = response["shapes"][0]["canonical"]
    assert (canonical["kind"], canonical["stationary_coded"]) == (
        kind,
        point and pytest.approx(point),
    )
    assert kind in result.write(tmp_path).read_text("utf-8")


def test_steepest_ascent_on_a_plane(client):
    path = fit(client, CCD.assign(y=3 * A - 4 * B + WOBBLE), model="linear")[0].tables[
        "steepest_path"
    ]
    row = path.query("direction == 'ascent' and coded_distance == 1").iloc[0]
    assert [row["set A"], row["set B"], row.predicted] == pytest.approx([0.6, -0.8, 5])


def test_extreme_units_and_awkward_names(client, tmp_path):
    names = ["=P (Pa)", "<i>pore</i>: $m$", "Flux (L/m²·h)"]
    y = 50 + 5 * A + 2 * B + A * B - 3 * A**2
    frame = pd.DataFrame(dict(zip(names, (4e6 + 1e6 * A, 5e-8 + 2e-8 * B, y), strict=True)))
    result, response, anova, _ = fit(client, frame, responses=names[2], factors=names[:2])
    assert result.tables["coefficients"].coded.tolist() == pytest.approx(
        [50, 5, 2, 1, -3, 0], abs=1e-9
    )
    assert response["shapes"][0]["actual_coefficients"]["=P (Pa)^2"] == pytest.approx(-3e-12)
    assert f"{names[0]}:{names[1]}" in anova.index
    assert "<i>" not in result.write(tmp_path).read_text("utf-8")
    assert "'=P (Pa)" in (tmp_path / "anova.csv").read_text("utf-8")


def test_a_logarithm_of_zero_is_refused_by_run(client):
    frame = CCD.assign(y=[0, 4, 2, 9, -0.1, 6, 2, 5, 3, 3.2, 3.1])
    with pytest.raises(InputError, match=r"runs 1 and 5 \(rows 2 and 6.*`shift` above 0\.1"):
        fit(client, frame, transform="ln")
    assert fit(client, frame, transform="ln", shift=1)[1]["modelled"] == "ln(y + 1)"


def test_reduction_keeps_the_hierarchy(client):
    anova = fit(client, CCD.assign(y=10 + 3 * A * B + WOBBLE), reduce=True)[2]
    assert list(anova.index[1:5]) == ["A", "B", "A:B", "residual"]


def test_box_cox_outliers_and_unequal_variance(client):
    rng, frame = np.random.default_rng(0), pd.concat([CCD] * 4, ignore_index=True)
    frame["y"] = np.exp(2 + 1.5 * frame.A + 0.5 * frame.B + rng.normal(0, 0.05, 44))
    assert "Try `transform` ln" in fit(client, frame)[3]
    assert fit(client, frame, transform="boxcox")[1]["transform"]["name"] == "ln"
    assert fit(client, frame, transform="ln")[3] == ""
    frame.loc[7, "y"] *= 1.6
    assert fit(client, frame, transform="ln")[1]["outlier_runs"] == [8]
    frame["y"] = 100 + frame.B + rng.normal(0, 1, 44) * np.where(frame.A > 0, 8, 0.3)
    assert fit(client, frame)[1]["unequal_variance"]["factor"] == "A"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"B": 1.0}, {}, "never changes"),
        ({"B": B.where(B < 1)}, {}, "empty in row 4"),
        ({}, {"factors": ["A=3:1"]}, "low setting below"),
        ({}, {"factors": ["A", "y"]}, "named more than once"),
        ({}, {"terms": ["A:C"]}, "no column 'C'"),
        ({}, {"transform": "cube"}, "`transform` must"),
    ],
)
def test_bad_requests(client, change, options, message):
    with pytest.raises(InputError, match=message):
        fit(client, CCD.assign(y=10 + A + WOBBLE, **change), **options)


def test_advice_suits_the_fit(client):
    noise = pd.DataFrame({"A": [1, 2, 3] * 3, "y": [1, 2, 3, 2, 3, 1, 3, 1, 2.1]})
    cautions = fit(client, noise, factors=["A"], reduce=True)[3]
    assert "left no term" in cautions
    assert "Try --reduce" not in cautions
    cautions = fit(client, noise.assign(B=2 * noise.A), model="linear")[3]
    assert "cannot estimate B" in cautions
    assert "square" not in cautions


def test_an_exact_fit_is_not_said_to_have_no_effects(client, tmp_path):
    page = fit(client, CCD.assign(y=A**2 + B))[0].write(tmp_path).read_text("utf-8")
    assert "The terms for y cannot be tested" in page
