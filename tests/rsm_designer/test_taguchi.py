"""Orthogonal arrays, signal-to-noise ratios and means by level."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.rsm_designer.domain.orthogonal_arrays import orthogonal_array
from retentate.rsm_designer.domain.taguchi import signal_to_noise_db


@pytest.mark.parametrize(
    ("levels", "runs"),
    [
        *(([2] * count, count + 1) for count in (3, 7, 11, 15)),
        *(
            ([3] * 4, 9),
            ([3] * 13, 27),
            ([4] * 5, 16),
            ([5] * 6, 25),
            ([2] * 20, 32),
            ([3] * 20, 54),
        ),
        *(
            ([2] + [3] * 7, 18),
            ([3] * 6 + [6], 18),
            ([2, 4, 2], 16),
            ([2, 2, 3, 3], 36),
            ([5, 3, 4], 25),
        ),
    ],
)
def test_every_pair_of_columns_is_orthogonal(levels, runs):
    array = orthogonal_array(levels)
    assert len(array) == runs
    assert [len({*column}) for column in array.T] == levels
    for first, second in combinations(array.T, 2):
        counts = np.zeros((first.max() + 1, second.max() + 1))
        np.add.at(counts, (first, second), runs)
        assert (counts == np.outer(np.bincount(first), np.bincount(second))).all()


def test_spare_columns_keep_main_effects_clear_of_interactions():
    signs = 2 * orthogonal_array([2] * 4) - 1
    assert not any((a * b * c).sum() for a, b, c in combinations(signs.T, 3))
    with pytest.raises(InputError, match="9, 16, 18"):
        orthogonal_array([3] * 4, runs=10)


def test_the_three_ratios():
    values = np.array([1.0, 2.0, 3.0])
    assert signal_to_noise_db(values, "larger") == pytest.approx(10 * np.log10(108 / 49))
    assert signal_to_noise_db(values, "smaller") == pytest.approx(-10 * np.log10(14 / 3))
    assert signal_to_noise_db(values, "nominal") == pytest.approx(10 * np.log10(4))


def test_replicates_and_repeated_columns_find_the_steadiest_level(client):
    factors = ["A=1:3", "B=5:9", "K=x,y,z"]
    runs = client.rsm.design(factors=factors, design="taguchi", responses="y1").tables["run_sheet"]
    level, spread = (
        50 + 5 * runs.A,
        runs.K.map({"x": 0.1, "y": 0.01, "z": 0.05}) * (1 + runs.run / 500),
    )
    wide = runs.assign(y1=level * (1 - spread), y2=level, y3=level * (1 + spread))
    long = pd.concat(wide[["A", "B", "K"]].assign(y=wide[name]) for name in ("y1", "y2", "y3"))
    for result in (
        client.rsm.fit(wide, signal_to_noise="nominal", repeats=True),
        client.rsm.fit(long, factors=list("ABK"), responses="y", signal_to_noise="nominal"),
    ):
        means = result.tables["main_effects"].query("response == 'S/N of y' and factor == 'K'")
        assert means.set_index("level")["mean"].to_dict() == pytest.approx(
            {"x": 20, "y": 40, "z": 26}, abs=0.2
        )
        assert (means["rank"] == 1).all()
        assert result.details.responses[0].best_levels[2] == "y"
        assert client.optimize(result, maximize="S/N of y").summary["best"]["K"] == "y"
        assert "Main effects: S/N of y" in result.page()
    with pytest.raises(InputError, match="two or more values"):
        client.rsm.fit(wide, responses="y1", signal_to_noise="nominal")
    uneven = client.rsm.fit(wide[1:], responses="y1", signal_to_noise="larger")
    assert "main_effects" not in uneven.tables
    assert "not an orthogonal array" in uneven.page()
