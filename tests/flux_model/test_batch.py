"""`flux batch` and `flux diafilter` against closed forms, and `flux fit` on a feed that concentrates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expi

from retentate.client import Client
from retentate.core.errors import InputError
from retentate.flux_model.domain.batch.balance import Balance, Solid
from retentate.simulate.batches import Feed

FILM = Feed(20, 250)
RUN = {"time": "time", "volume": "permeate", "area": "0.1 m2", "feed_volume": "10 L"}
PLAN = {"feed_volume": "1000 L", "feed_concentration": "10 g/L", "final_concentration": "150 g/L"}


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    with Client(home=tmp_path_factory.mktemp("home")) as client:
        client.flux.batch(FILM.run(1), feed_concentration="10 g/L", name="uf", **RUN)
        yield client


def test_film_theory_is_recovered(planner, tmp_path):
    found = planner.open("uf").details
    assert (found.limiting_concentration.value, found.mass_transfer_lmh.value) == pytest.approx(
        (250, 20), rel=0.03
    )
    assert found.separable and found.fouling_probability < 0.2
    predicted = planner.predict("uf", pd.DataFrame({"concentration (mg/mL)": [25, 400]}))
    assert predicted.flux_lmh.tolist() == pytest.approx([20 * np.log(10), 0], rel=0.01)
    assert "Limiting concentration" in planner.open("uf").write(tmp_path).read_text("utf-8")


def test_a_plan_matches_the_closed_forms(planner, tmp_path):
    result = planner.flux.diafilter("uf", removal="99.9%", area="10 m2", **PLAN)
    plan, washes, best = result.details, np.log(1000), 250 / np.e
    assert (plan.diavolumes.value, plan.product_yield.value) == pytest.approx((washes, 1))
    assert (plan.diafilter_at.value, plan.buffer_l.value) == pytest.approx(
        (best, washes * 1e4 / best), rel=0.03
    )
    hours = (40 * (expi(np.log(25)) - expi(np.log(250 / 150))) + washes * 1e4 / best) / 200
    assert plan.time_min.value == pytest.approx(60 * hours, rel=0.02)
    assert plan.time_min.low < 60 * hours < plan.time_min.high
    assert sum(step.time_min for step in plan.steps) == pytest.approx(plan.time_min.value)
    assert sum(step.permeate_l for step in plan.steps) + plan.final_l == pytest.approx(
        1000 + plan.buffer_l.value
    )
    assert result.tables["course"].solute_left.iloc[-1] == pytest.approx(0.001)
    assert "Step by step" in result.write(tmp_path).read_text("utf-8")
    timed = planner.flux.diafilter(
        "uf", removal="99.9%", batch_time=f"{plan.time_min.value} min", **PLAN
    )
    assert timed.details.area_m2.value == pytest.approx(10, rel=0.002)


def test_a_leaky_product_and_a_low_final_concentration(planner):
    options = {
        "removal": "99%",
        "area": "10 m2",
        "rejection": "98%",
        "feed_concentration": "10000 mg/L",
    }
    plan = planner.flux.diafilter(
        "uf", **PLAN | options | {"final_concentration": "40 g/L"}
    ).details
    assert plan.diafilter_at.value == pytest.approx(40_000)
    assert plan.product_yield.value == pytest.approx(
        np.exp(-0.02 * (np.log(1000 / plan.final_l) + np.log(100)))
    )
    assert plan.final_l * 40 == pytest.approx(1e4 * plan.product_yield.value)


def test_whey_to_a_purity(planner):
    solids = ["lactose=48 g/L:0%", "fat=0.5 g/L:100%"]
    first, second = (
        planner.flux.diafilter("uf", purity="80%", components=order, area="10 m2", **PLAN).details
        for order in (solids, solids[::-1])
    )
    assert first == second
    assert (first.purity, first.diavolumes.value) == pytest.approx((0.8, np.log(48 / 30)))


@given(st.floats(0.7, 1), st.floats(0, 0.6), st.floats(0.1, 0.9999), st.floats(1, 30))
def test_the_diavolumes_give_the_removal(product, solute, removal, factor):
    balance = Balance(Solid("product", 1, product), factor, solute)
    diavolumes = balance.diavolumes_for_removal(removal)
    assert (
        balance.removal(diavolumes),
        balance.left(balance.product, diavolumes),
    ) == pytest.approx((removal, factor))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"final_concentration": "300 g/L"},
            "cannot reach .* limiting concentration, which is 2[45]",
        ),
        ({"final_concentration": "5 g/L"}, "at least"),
        ({"final_concentration": "15%"}, "in g/L"),
        ({"removal": "100%"}, "over 100 diavolumes"),
        ({"removal": ""}, "Give the goal"),
        ({"batch_time": "1 h"}, "one of"),
        (
            {"purity": "99%", "components": "fat=1 g/L:100%"},
            "90.9%, because the membrane keeps fat",
        ),
        ({"components": "fat=1 g/L"}, "NAME=CONCENTRATION:REJECTION"),
        ({"pressure": "3 bar"}, "do not show"),
    ],
)
def test_a_plan_that_cannot_be_run_is_refused(planner, change, message):
    with pytest.raises(InputError, match=message):
        planner.flux.diafilter("uf", **PLAN | {"removal": "99%", "area": "10 m2"} | change)


def test_more_runs_separate_fouling_and_show_the_conditions(client):
    feed, columns = Feed(20, 250, fouling=0.25), {"time": "time", "flux": "flux", "area": "0.1 m2"}
    settings = [(10, 1), (30, 1), (10, 2)]
    runs = [
        feed.run(4, feed_l=litres, cross_flow=speed).assign(**{"V0 (L)": litres, "v (m/s)": speed})
        for litres, speed in settings
    ]
    columns |= {"feed_volume": "V0", "feed_concentration": "10 g/L", "cross_flow": "v"}
    lone = client.flux.batch(
        feed.run(4, factor=2).assign(**{"V0 (L)": 10, "v (m/s)": 1}), **columns
    ).details
    assert not lone.separable and "cannot separate" in lone.cautions[0]
    model = client.flux.batch(pd.concat(runs), **columns)
    assert model.details.fouling_probability > 0.95
    assert model.details.cross_flow_exponent.value == pytest.approx(0.75, abs=0.06)
    plan = client.flux.diafilter(
        model, removal="99%", area="10 m2", cross_flow="1 m/s", **PLAN
    ).details
    assert plan.time_min.value == pytest.approx(
        feed.batch_min(100, plan.diafilter_at.value, np.log(100), 150), rel=0.05
    )


def test_runs_at_several_pressures(client):
    feed = Feed(25, 300, permeability_lmh_bar=40)
    runs = [feed.run(4, bar=bar).assign(**{"P (bar)": bar}) for bar in (1, 2, 4)]
    model = client.flux.batch(*runs, pressure="P", feed_concentration="10 g/L", **RUN)
    predicted = client.predict(
        model, pd.DataFrame({"concentration": [30], "pressure_bar": 3, "time_min": 30})
    )
    assert predicted.flux_lmh[0] == pytest.approx(feed.flux_lmh(30, 0, 3), rel=0.04)


def test_a_forecast_allows_for_the_feed_concentrating(client):
    log = FILM.run(1, factor=3.1)
    model = client.flux.fit(log, volume_times=["3 h", "999 h"], thresholds="20 LMH", **RUN)
    found = model.details
    assert [10 - row.volume_l_m2.value / 10 for row in found.volumes] == pytest.approx(
        [0.41, 0.4], abs=0.04
    )
    assert found.thresholds[0].time_min.value == pytest.approx(115, rel=0.03)
    assert "no fouling" in found.mechanism.statement and not found.mechanism.identified
    with pytest.raises(InputError, match="flux diafilter"):
        client.flux.fit(log, batch_volume="1 m3", batch_time="1 h", **RUN)


@pytest.mark.parametrize("minutes", [10, 60])
def test_no_more_permeate_than_feed(client, minutes):
    time = np.linspace(0, minutes, 30)
    log = pd.DataFrame({"t (min)": time, "J (LMH)": 60 / np.sqrt(1 + time / 50)})
    model = client.flux.fit(log, time="t", flux="J", area="0.1 m2", feed_volume="10 L")
    later = client.predict(model, pd.DataFrame({"time_min": [100, 1e3, 1e9]}))
    assert later.volume_l_m2_high.max() <= 100 + 1e-9
    assert later.flux_lmh.iloc[-1] < 1e-6


@pytest.mark.parametrize("fouled", [0, 0.4])
def test_osmotic_pressure_is_not_fouling(client, fouled):
    time = np.arange(0, 241.0, 4)
    feed_mm = 15 + time / 5
    flux = 3.9 / (1 + fouled * time / 240) * (4.137 - 2 * 0.08314 * 293.15 * 0.85 * feed_mm / 1000)
    log = pd.DataFrame(
        {"t (min)": time, "J (LMH)": flux, "Cf (mM)": feed_mm, "Cp (mM)": 0.15 * feed_mm}
    )
    options = {"time": "t", "flux": "J", "pressure": "4.137 bar", "temperature": "20 degC"}
    options |= {
        "clean_permeability": "3.9 LMH/bar",
        "feed_concentration": "Cf",
        "permeate_concentration": "Cp",
    }
    by_mass = log.assign(**{"Cf (mM)": 58.44 * feed_mm, "Cp (mM)": 58.44 * 0.15 * feed_mm})
    in_mg = {"units": {"Cf": "mg/L", "Cp": "mg/L"}}
    for model in (
        client.flux.fit(log, **options),
        client.flux.fit(by_mass, molar_mass="58.44 g/mol", **in_mg, **options),
    ):
        found = model.details.resistances
        assert found.fouling_per_m / found.membrane_per_m == pytest.approx(fouled, abs=0.01)
        assert ("no fouling" in model.details.mechanism.statement) == (not fouled)
    assert "`molar_mass`" in client.flux.fit(by_mass, **in_mg, **options).details.cautions[0]
