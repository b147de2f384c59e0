"""Choosing a fit's terms and runs, and sheets that come back sorted or half filled."""

import numpy as np
import pytest

from retentate.core.errors import InputError


@pytest.fixture
def sheet(client):
    runs = client.rsm.design(factors=["A=1:3", "B=5:10", "C=5:9"], responses="y").tables[
        "run_sheet"
    ]
    return runs.assign(y=50 + 4 * runs.A + runs.B + np.random.default_rng(0).normal(0, 0.3, 20))


def test_only_terms_replace_the_model_and_terms_add_to_it(client, sheet):
    def terms(**options):
        return client.rsm.fit(sheet, **options).summary["responses"][0]["terms"]

    assert terms(model="quadratic", only_terms=["B", "A", "A^2"]) == ["A", "B", "A^2"]
    assert terms(model="linear", terms=["A^2"]) == ["A", "B", "C", "A^2"]
    assert not terms(only_terms=["intercept"])


def test_a_run_is_left_out_by_the_number_that_the_report_gives_it(client, sheet):
    sheet.loc[sheet.run == 15, "y"] += 9
    shuffled, named = (
        sheet.sort_values("standard_order"),
        {"factors": list("ABC"), "responses": "y"},
    )
    assert client.rsm.fit(shuffled, **named).summary["responses"][0]["outlier_runs"] == [15]
    edited = client.rsm.fit(shuffled, leave_out=[15], **named)
    deleted = client.rsm.fit(sheet[sheet.run != 15])
    assert edited.tables["coefficients"].coded.to_numpy() == pytest.approx(
        deleted.tables["coefficients"].coded
    )
    assert "Left out, as you asked: run 15." in edited.page()
    assert not edited.summary["missing_runs"]
    plain = client.rsm.fit(sheet[[*"ABC", "y"]], leave_out=[2, 15], **named)
    assert {*range(1, 21)} - {*plain.tables["runs"].run} == {2, 15}
    with pytest.raises(InputError, match=r"run 21, which .* 1 to 20"):
        client.rsm.fit(sheet, leave_out=[21])


def test_a_half_filled_sheet_names_its_missing_runs(client, sheet):
    result = client.rsm.fit(sheet.assign(y=sheet.y.where(sheet.run != 4)).head(18))
    assert result.summary["missing_runs"] == [4, 19, 20]
    assert "3 of the 20 planned runs have no result" in result.page()
    assert "no result for runs 4, 19 and 20" in result.page()


@pytest.mark.parametrize(
    "levels",
    [
        ("0.22 um", "0.45 um"),
        ("5%", "10%"),
        ("-NH2", "-COOH"),
        ("01", "02"),
        ("500 Da", "1 kDa"),
        ("-", "+"),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_levels_come_back_from_the_sheets_files(client, tmp_path, levels, suffix):
    plan = client.rsm.design(factors=["A=1:3", f"K={','.join(levels)}"], responses="y")
    runs = plan.tables["run_sheet"]
    runs["y"] = 50 + runs.A + 8 * (levels[1] == runs.K) + np.arange(len(runs)) % 3 / 100
    (file := tmp_path / f"filled.{suffix}").write_bytes(plan.report_file(f"run_sheet.{suffix}"))
    coded = client.rsm.fit(file).tables["coefficients"].set_index("term").coded
    assert coded[f"K[{levels[1]}]"] == pytest.approx(4, abs=0.02)


def test_a_mistyped_sign_is_named(client, tmp_path):
    signs = [*"0-+00+-0+-0o+-"]
    rows = "".join(f"{sign},{number}\n" for number, sign in enumerate(signs))
    (file := tmp_path / "signs.csv").write_text(f"A,y\n{rows}")
    with pytest.raises(InputError, match=r"Row 13 of signs\.csv has 'o'"):
        client.rsm.fit(file, factors="A", responses="y")


@pytest.mark.parametrize("limit", [14, 11])  # the second forbids the centre too
def test_the_steepest_path_and_the_plots_keep_to_a_constraint(client, limit):
    runs = client.rsm.design(
        factors=["A=1:4", "B=5:10"],
        responses="y",
        design="i-optimal",
        constraints=f"2*A + B <= {limit}",
    ).tables["run_sheet"]
    result = client.rsm.fit(runs.assign(y=8 * runs.A + 3 * runs.B + np.arange(len(runs)) % 2 / 1e4))
    path = result.tables["steepest_path"].query("direction == 'ascent'")
    used = 2 * path["set A"] + path["set B"]
    assert len(path) == 9
    assert used.max() <= limit + 1e-6
    # Along the constraint, A gives 4 for each unit that it uses up, and B gives 3.
    assert used.iloc[-1] == pytest.approx(limit, abs=1e-5)
    assert path["set A"].is_monotonic_increasing
    grid = result.tables["contour"]
    assert ((grid.beyond_constraints > 0) == (2 * grid.x + grid.y > limit + 1e-8)).all()
    assert "What the constraints forbid is left blank" in result.page()


def test_a_corner_with_no_runs_is_marked_on_the_plots(client, sheet):
    result = client.rsm.fit(sheet[sheet.A + sheet.B < 13], model="linear")
    grid = result.tables["contour"]
    assert grid.far_from_runs.iloc[-1]
    assert not grid.far_from_runs.iloc[len(grid) // 2]
    assert "Crosses mark settings far from the runs" in result.page()
