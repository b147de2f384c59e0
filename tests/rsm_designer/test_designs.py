import itertools

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentate.core.errors import InputError
from retentate.declared.options import CreateDesignOptions
from retentate.rsm_designer.domain.constraints import Constraints
from retentate.rsm_designer.domain.designs import build_design
from retentate.rsm_designer.domain.factors import Factor
from retentate.rsm_designer.domain.terms import model_matrix, model_terms


def coded(count):
    return tuple(Factor(f"x{n}") for n in range(count))


def design(factors, seed=0, **options):
    return build_design(
        coded(factors) if isinstance(factors, int) else factors,
        CreateDesignOptions(**options),
        seed,
    )


def quadratic(settings):
    factors = coded(settings.shape[1])
    return model_matrix(model_terms(factors, "quadratic"), factors, settings)


@pytest.mark.parametrize(
    ("count", "centres", "resolution", "runs", "rotatable", "orthogonal"),
    [
        (2, 1, 5, 9, 1.414214, 1.0),
        (3, 6, 5, 20, 1.681793, 1.524649),
        (5, 6, 5, 32, 2.0, 1.820359),
        (5, 10, 6, 52, 2.378414, 2.096683),
    ],
)
def test_axial_distances(count, centres, resolution, runs, rotatable, orthogonal):
    for alpha, expected in (("rotatable", rotatable), ("orthogonal-squares", orthogonal)):
        plan = design(count, alpha=alpha, centre_points=centres, resolution=resolution)
        assert (len(plan.settings), plan.alpha) == (runs, pytest.approx(expected, abs=1e-6))
    squares = np.corrcoef(plan.settings.T**2)
    assert squares == pytest.approx(np.eye(count), abs=2e-3)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (2, {"alpha": "orthogonal-blocks"}),
        (3, {"alpha": "orthogonal-blocks", "blocks": 3}),
        (4, {"design": "box-behnken", "blocks": 3}),
        (5, {"design": "factorial", "blocks": 2}),
    ],
)
def test_blocks_are_orthogonal_to_the_model_and_run_in_turn(count, options):
    plan = design(count, **options)
    matrix = quadratic(plan.settings)
    assert np.all(np.diff(plan.blocks) >= 0)
    for block in np.unique(plan.blocks):
        assert matrix[plan.blocks == block].mean(axis=0) == pytest.approx(
            matrix.mean(axis=0), abs=1e-3
        )


def test_box_behnken_and_fractional_sizes():
    sizes = [len(design(k, design="box-behnken", centre_points=0).settings) for k in range(3, 8)]
    assert sizes == [12, 24, 40, 48, 56]
    for count, runs in ((5, 16), (8, 64), (11, 128)):
        factors, settings = coded(count), design(count, design="fractional", resolution=5).settings
        matrix = model_matrix(model_terms(factors, "2fi"), factors, settings)
        assert np.array_equal(matrix.T @ matrix, runs * np.eye(matrix.shape[1]))


def test_the_papers_sixty_runs():
    factors = (
        Factor("neurons", 1, 31, integer=True),
        Factor("rate", 0.01, 0.31),
        Factor("momentum", 0.6, 0.9),
        Factor("epochs", 700, 1000, integer=True),
        Factor("trainer", levels=("lm", "gdm")),
    )
    plan = design(factors)
    assert [plan.kinds.count(kind) for kind in ("factorial", "axial", "centre")] == [32, 16, 12]
    levels = [np.unique(column).tolist() for column in plan.settings.T]
    assert levels == [[1, 16, 31], [0.01, 0.16, 0.31], [0.6, 0.75, 0.9], [700, 850, 1000], [0, 1]]
    assert np.array_equal(plan.settings, design(factors).settings)
    assert not np.array_equal(plan.settings, design(factors, seed=1).settings)


def test_a_latin_hypercube_fills_each_stratum_once():
    settings = design((Factor("a", 0, 20), Factor("b", 0, 20)), design="lhs", runs=20).settings
    assert np.sort(np.floor(settings), axis=0).T.tolist() == [list(range(20))] * 2


def test_optimal_designs_match_known_ones():
    factorial = set(itertools.product([-1, 0, 1], repeat=2))
    assert set(map(tuple, design(2, design="d-optimal", runs=9).settings)) == factorial
    # For a parabola, a quarter of the runs at each end and half in the middle.
    assert sorted(design(1, design="i-optimal", runs=8).settings[:, 0]) == [
        -1,
        -1,
        0,
        0,
        0,
        0,
        1,
        1,
    ]


def test_constraints_are_read_and_obeyed():
    factors = (
        Factor("TMP (bar)", 1, 4),
        Factor("cross-flow", 5, 10),
        Factor("kind", levels=("a", "b", "c")),
    )
    texts = ["3 TMP + cross-flow <= 17.3", "2 ≤ cross-flow - 1.5*tmp (bar)"]
    assert Constraints.of(texts, factors).matrix.tolist() == [[3, 1, 0], [1.5, -1, 0]]
    settings = design(factors, design="i-optimal", constraints=texts).settings
    loads = 3 * settings[:, 0] + settings[:, 1]
    assert 17.29 < loads.max() <= 17.3 + 1e-9
    assert (settings[:, 1] - 1.5 * settings[:, 0]).min() >= 2 - 1e-9
    for text in ("TMP * cross-flow < 3", "TMP <", "kind < 1", "TMP + 1"):
        with pytest.raises(InputError, match="linear inequality"):
            Constraints.of([text], factors)


@given(
    kind=st.sampled_from(["ccd", "box-behnken", "factorial", "fractional", "lhs"]),
    alpha=st.sampled_from(["face", "rotatable", "inscribed", "orthogonal-blocks"]),
    low=st.floats(0, 50),
    width=st.floats(1e-3, 100),
    room=st.floats(0, 1),
)
def test_no_setting_is_ever_beyond_a_hard_limit(kind, alpha, low, width, room):
    limits = {"hard_min": low - room * width, "hard_max": low + width + room * width}
    factors = (
        Factor("a", low, low + width, **limits),
        Factor("n", 1, 8, integer=True, hard_min=-9),
        Factor("c"),
    )
    try:
        settings = design(factors, design=kind, alpha=alpha * (kind == "ccd")).settings
    except InputError as error:
        assert "alpha='inscribed'" in str(error)
        return
    assert limits["hard_min"] <= settings[:, 0].min() < settings[:, 0].max() <= limits["hard_max"]
    assert np.all(settings[:, 1] % 1 == 0)


def test_a_negative_dose_is_refused_with_the_alternatives(client):
    with pytest.raises(InputError, match=r"-2\.07.*inscribed.*1\.464 and 8\.536.*face"):
        client.rsm.design(["dose=0:10", "tmp=0.5:3.5"], alpha="rotatable")
    sheet = client.rsm.design(["dose=0:10", "tmp=0.5:3.5"], alpha="inscribed").tables["run_sheet"]
    assert sorted(set(sheet.dose)) == pytest.approx([0, 1.464, 5, 8.536, 10], abs=0.005)


@pytest.mark.parametrize("form", ["csv", "german csv", "xlsx"])
def test_a_filled_in_sheet_needs_no_description(client, tmp_path, form):
    factors = ["TMP (bar)=1:3", "=passes=2:6", "Membrane=PES,PVDF"]
    plan = client.rsm.design(factors, responses=["Flux (LMH)"], integers=["=passes"], blocks=2)
    plan.write(tmp_path)
    with pytest.raises(InputError, match="No results"):
        client.rsm.fit(tmp_path / "run_sheet.csv")
    assert openpyxl.load_workbook(tmp_path / "run_sheet.xlsx").active["D1"].data_type == "s"

    sheet = (
        pd.read_excel(tmp_path / "run_sheet.xlsx")
        if form == "xlsx"
        else pd.read_csv(tmp_path / "run_sheet.csv")
    )
    passes = sheet.iloc[:, 3]
    sheet["Flux (LMH)"] = (
        50.5
        + 4 * sheet["TMP (bar)"]
        - (passes - 4.3) ** 2
        + 3 * (sheet.Membrane == "PVDF")
        + sheet.block
    )
    sheet.loc[3, "Flux (LMH)"] = np.nan
    sheet = sheet.sort_values("Membrane").iloc[1:].assign(remark="fine")
    path = tmp_path / f"filled.{form.split()[-1]}"
    if form == "xlsx":
        sheet.rename(columns={"=passes": "'=passes"}).to_excel(path, index=False)
    else:
        sheet.to_csv(
            path, index=False, **({"sep": ";", "decimal": ","} if "german" in form else {})
        )
    path = path.replace(path.with_stem("run_sheet"))
    with pytest.raises(InputError, match="was not replaced"):
        plan.write(tmp_path)
    model = client.rsm.fit(path)
    best = client.optimize(model, maximize="Flux").tables["solutions"].iloc[0]
    assert best.iloc[:4].tolist() == [3, 4, "PVDF", pytest.approx(50.5 + 12 - 0.09 + 3 + 1.5)]


def test_a_constant_or_sparse_column_on_a_sheet_does_not_stop_the_fit(client, tmp_path):
    plan = client.rsm.design("x=1:3", responses=["y", "assay"])
    assert "in one factor" in plan.item.description
    sheet = plan.tables["run_sheet"].assign(operator=1)
    sheet["y"] = sheet.x + 0.01 * sheet.run
    sheet.loc[0, "assay"] = 5.0
    result = client.rsm.fit(sheet)
    assert result.tables["fit"].response.tolist() == ["y"]
    assert "assay and operator" in result.write(tmp_path).read_text("utf-8")
    with pytest.raises(InputError, match="needs three runs"):
        client.rsm.fit(sheet, responses=["y", "assay"])
