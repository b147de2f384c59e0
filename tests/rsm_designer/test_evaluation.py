"""Power, aliasing and precision against known answers, and the search for optimal runs."""

import numpy as np
import pytest
from scipy import stats

from retentate.rsm_designer.domain.exchange import exchange, exchange_independent


def design(client, names="ABC", more=(), **options):
    return client.rsm.design(factors=[*(f"{n}=0:1" for n in names), *more], **options)


def power(noncentrality, error_df, df=1):
    return stats.ncf.sf(stats.f.isf(0.05, df, error_df), df, error_df, noncentrality)


def test_a_two_level_factorial(client):
    result = design(client, design="factorial", centre_points=0, model="linear")
    assert result.tables["power"].power.tolist() == pytest.approx([0.5716] * 3, abs=1e-4)
    found = result.details
    assert (found.worst_alias_correlation, found.residual_df) == (0, 4)
    # The variance is (1 + x'x) / 8, and each square has a mean of a third.
    assert found.mean_prediction_variance == pytest.approx(2 / 8, rel=0.02)
    assert found.greatest_prediction_variance == pytest.approx(4 / 8)
    assert result.tables["precision"].variance.is_monotonic_increasing
    assert "power is under 80%" in result.page()


def test_a_square_and_a_category(client):
    result = design(
        client, "A", ["K=x,y,z"], design="factorial", levels=3, model="main-effects", replicates=2
    )
    found = result.tables["power"].set_index("term").power
    # Two levels of six runs each are 2 apart. For the square, six runs are against twelve.
    assert pytest.approx(power(4 / (1 / 6 + 1 / 6), 13, df=2)) == found.K
    assert found["A^2"] == pytest.approx(power(4 / (1 / 6 + 1 / 12), 13))


def test_a_split_plot_has_less_power_in_its_hard_factor(client):
    result = design(client, design="factorial", hard_to_change="A", replicates=3)
    found = result.tables["power"].set_index("term").power
    # Six plots of four runs, with half of the variance between them.
    assert pytest.approx(power(6 / (0.5 + 0.5 / 4), 4)) == found.A
    assert pytest.approx(power(24 / 0.5, 13)) == found.B


def test_a_simplex_lattice(client):
    result = design(client, design="lattice", replicates=2)
    a, b, c = result.tables["run_sheet"][list("ABC")].to_numpy().T
    x = np.column_stack([a, b, c, a * b, a * c, b * c])
    covariance = np.linalg.inv(x.T @ x)
    found = result.tables["power"].set_index("term").power
    assert found["A:B"] == pytest.approx(power(8**2 / covariance[3, 3], len(x) - 6))
    linear = np.linalg.inv(x[:, :3].T @ x[:, :3])
    assert found["linear blending"] == pytest.approx(
        power(2 / (linear[0, 0] - linear[0, 1]), len(x) - 6, 2), rel=1e-3
    )
    assert result.details.greatest_prediction_variance == pytest.approx(covariance[0, 0], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "worst"),
    [
        ({"design": "plackett-burman", "runs": 12}, 1 / 3),
        ({"design": "fractional", "resolution": 3}, 1),
    ],
)
def test_the_aliasing_of_screening_designs(client, options, worst):
    result = design(client, "ABCDEFG", centre_points=0, **options)
    assert result.details.worst_alias_correlation == pytest.approx(worst)
    assert not result.tables["aliases"].other_in_model.any()


def test_precision_is_judged_within_the_constraints(client):
    result = design(client, "AB", design="i-optimal", constraints="A + B <= 1")
    assert result.details.greatest_prediction_variance < 1.1


@pytest.mark.parametrize("criterion", ["d", "i"])
def test_updating_finds_designs_as_good_as_solving_afresh(criterion):
    rows = np.random.default_rng(0).normal(size=(300, 12))
    moments = rows.T @ rows / 300 if criterion == "i" else None
    for seed in range(3):
        quick = exchange_independent(
            rows, 16, moments, np.random.default_rng(seed), lambda: None, least_gain=1e-9
        )
        plain = exchange(
            [rows] * 16,
            np.arange(16),
            (0.0, 0.0, moments),
            np.random.default_rng(seed),
            lambda: None,
        )
        assert quick[1].tolist() == plain[1].tolist()
