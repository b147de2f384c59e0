"""The default fit on 30 simulated plants, scored against their noise-free truth; and Predict's speed."""

import itertools
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from retentate.client import Client
from retentate.distillation_model.domain import evaporator
from retentate.distillation_model.domain.calibration import calibrate
from retentate.distillation_model.domain.case import example_case
from retentate.distillation_model.domain.comparison import relative_error_pct
from retentate.distillation_model.domain.empirical import fit_empirical
from retentate.distillation_model.domain.product import product_of
from retentate.distillation_model.domain.runs import Runs
from retentate.simulate.still import Still

NAMES, CASE = ["d1_f", "d2_f", "omega3_d2"], example_case()
PRODUCT = product_of(CASE, {})


def grid(reach, count):
    steps = np.linspace(-reach, reach, count)
    return np.array(list(itertools.product(steps, steps))) + np.array([110, 130])


DESIGNS = {
    "Nine runs": grid(10, 3),
    "Corners and centre": grid(10, 3)[::2],
    "Nine in the middle quarter": grid(5, 3),
}


def accuracy(seeds):
    print(
        "| Runs | Default | Worst plant | Physics alone | Network A | Quadratic | Inside the band |"
    )
    print("|---|---|---|---|---|---|---|")
    region = grid(10, 11)
    for label, design in DESIGNS.items():
        errors, inside = [], []
        for seed in seeds:
            still = Still.drawn(seed)
            values = still.runs(design, 0.01)[NAMES].to_numpy()
            runs = Runs(CASE, PRODUCT, [], design, NAMES, values, np.arange(len(design)), [])
            models = [
                calibrate(CASE, runs, feed_is_known=False, corrected=flag) for flag in (True, False)
            ]
            models += [fit_empirical(method, CASE, runs, seed) for method in ("a", "quadratic")]
            truth = still.runs(region)[NAMES].to_numpy()
            errors.append(
                [relative_error_pct(model.values(NAMES, region), truth) for model in models]
            )
            low, high = models[0].compacted(PRODUCT.names(CASE)).interval(NAMES, region)
            fresh = truth * np.random.default_rng(seed).normal(1, 0.01, truth.shape)
            inside.append(np.mean((low < fresh) & (fresh < high)))
        own, *others = (f"{error:.2f}%" for error in np.mean(errors, axis=0))
        print(
            f"| {label} | {own} | {np.max(errors, axis=0)[0]:.2f}% | {' | '.join(others)} | "
            f"{np.mean(inside):.0%} |",
            flush=True,
        )


def feed_rate(seeds):
    """Nine runs, at the corners and the centre, with the feed from 0.05 to 0.15 kg/h."""
    centre, reach = np.array([110, 130, 0.1]), np.array([10, 10, 0.05])
    design = centre + reach * np.array([*itertools.product((-1, 1), repeat=3), (0, 0, 0)])
    region = centre + reach * np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=3)))
    errors = []
    with tempfile.TemporaryDirectory() as home, Client(home=home) as client:
        for seed in seeds:
            still = Still.drawn(seed)
            model = client.distill.fit(still.runs(design[:, :2], 0.01, design[:, 2]))
            truth = still.runs(region[:, :2], 0, region[:, 2])
            found = client.predict(model, truth.drop(columns=NAMES))
            errors.append(relative_error_pct(found[NAMES].to_numpy(), truth[NAMES].to_numpy()))
    print(f"With the feed rate varied: {np.mean(errors):.2f}%, and at worst {max(errors):.2f}%.")


def integrated(setting):
    moles = CASE.feed / evaporator.molar_masses(CASE)
    for stage, temperature in zip(CASE.stages, setting, strict=True):
        capacities = np.exp(evaporator.log_capacities(CASE, stage, np.array(temperature)))
        moles = solve_ivp(lambda _, n, k=capacities: -k * n / n.sum(), (0, 1), moles, rtol=1e-6).y[
            :, -1
        ]
    return moles


def speed():
    points = pd.DataFrame(grid(10, 100), columns=["t1_degc", "t2_degc"])
    with tempfile.TemporaryDirectory() as home, Client(home=home) as client:
        model = client.distill.fit(Still.drawn(0).runs(grid(10, 3), 0.01))
        client.predict(model, points[:5])
        start = time.perf_counter()
        client.predict(model, points)
        own_s = time.perf_counter() - start
    start = time.perf_counter()
    for setting in points.to_numpy():
        integrated(setting)
    peer_s = time.perf_counter() - start
    print(
        f"10,000 settings, with intervals: {own_s:.2f} s. solve_ivp: {peer_s:.1f} s, or "
        f"{peer_s / own_s:.0f} times as long."
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        accuracy(range(first := int(sys.argv[1]) if sys.argv[1:] else 0, first + 30))
        feed_rate(range(first, first + 15))
        speed()
