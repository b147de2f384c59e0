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
