import itertools

import numpy as np
import pandas as pd
import pytest

from retentate.simulate.screening import Truth

FACTORS = ["A", "B", "C"]
COMPOSITE = pd.DataFrame(
    [
        *itertools.product((-1, 1), repeat=3),
        *1.68 * np.eye(3),
        *-1.68 * np.eye(3),
        *[(0, 0, 0)] * 6,
    ],
    columns=FACTORS,
)
FRESH = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 3)), columns=FACTORS)


@pytest.mark.parametrize("target", ["y", "Yield (%)"])
def test_a_composite_design_is_fitted_as_well_as_by_a_quadratic(client, target):
    truth = Truth.peak(FACTORS, 3)
    runs = truth.measured(COMPOSITE, 3).rename(columns={"y": target})
    model = client.flux.train(runs, target=target, inputs=FACTORS)
    surface = client.rsm.fit(runs, factors=FACTORS, responses=target)
    own, plain = (
        np.abs(client.predict(m, FRESH)[target] - truth.at(FRESH)).mean() for m in (model, surface)
    )
    assert own < 1.2 * plain
    scores = model.tables["candidates"].set_index("model")
    assert scores.r2["quadratic"] == pytest.approx(
        surface.details.responses[0].fit.predicted_r2, abs=1e-4
    )
    assert scores.rmse["network ensemble"] > scores.rmse["quadratic"]


def test_tuning_says_when_a_baseline_is_better(client):
    runs = Truth.peak(FACTORS, 3).measured(pd.concat([COMPOSITE, FRESH[:10]], ignore_index=True), 3)
    model = client.flux.tune(runs, target="y", inputs=FACTORS)
    assert "quadratic" in model.details.candidates[0].model
    assert "does not beat" in model._repr_html_()
