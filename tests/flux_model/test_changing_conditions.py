"""A temperature or pressure that drifts is not taken for fouling, even if nobody names its column."""

import numpy as np
import pandas as pd
import pytest

from retentate.membrane import fouling, water
from retentate.simulate.batches import Feed

MINUTES = np.arange(61.0)
COOLING_C = 25 - MINUTES / 6
FLUX = {"time": "t", "flux": "J"}


def log_of(flux_lmh, **columns):
    noise = np.random.default_rng(0).normal(1, 0.001, len(MINUTES))
    return pd.DataFrame({"t (min)": MINUTES, "J (LMH)": flux_lmh * noise, **columns})


def cooling(flux_lmh):
    """Returns the log of a run that would have had this flux at a steady 25 °C."""
    slowed = water.viscosity_pa_s(25.0) / water.viscosity_pa_s(COOLING_C)
    return log_of(flux_lmh * slowed, **{"T (degC)": COOLING_C})


@pytest.mark.parametrize("named", [{}, {"temperature": "T"}])
def test_clean_water_that_cools_has_no_mechanism(client, named):
    found = client.flux.fit(cooling(300), **named, **FLUX).details
    assert "no fouling mechanism" in found.mechanism.statement
    assert found.last["flux_20c_lmh"] == pytest.approx(300 * water.factor_to_20c(25.0), rel=0.005)


def test_a_law_is_recovered_while_the_feed_cools(client):
    log = cooling(fouling.hermia_flux(MINUTES, 300, 0.02, n=1.5))
    found = client.flux.fit(log, **FLUX).details
    assert found.mechanism.laws[0].name == "standard blocking"
    assert found.capacity.vmax_l_m2.value == pytest.approx(2 * 300 / 60 / 0.02, rel=0.01)


@pytest.mark.parametrize("held", ["pressure", "flux"])
def test_a_filter_is_sized_for_the_median_temperature(client, held):
    def least_area_m2(celsius):
        fluidity = water.viscosity_pa_s(20.0) / water.viscosity_pa_s(celsius)
        batch = {"batch_volume": "500 L", "batch_time": "4 h", **FLUX}
        if held == "flux":
            bar = 0.2 / (1 - 5 * MINUTES / 700) ** 2 / fluidity
            log = log_of(300, **{"P (bar)": bar, "T (degC)": celsius})
            batch |= {"pressure": "P", "max_pressure": "2 bar"}
        else:
            clock_min = np.r_[0, np.cumsum((fluidity[1:] + fluidity[:-1]) / 2)]
            flux_lmh = fluidity * fouling.hermia_flux(clock_min, 300, 0.02, n=1.5)
            log = log_of(flux_lmh, **{"T (degC)": celsius})
        return client.flux.size(log, **batch).details.min_area_m2.value

    assert least_area_m2(COOLING_C) == pytest.approx(least_area_m2(np.full(61, 20.0)), rel=0.01)


def test_a_falling_tmp_is_used_but_a_pressure_drop_is_not(client):
    bar = 2 - MINUTES / 100
    found = client.flux.fit(log_of(150 * bar, **{"TMP (bar)": bar}), **FLUX).details
    assert found.mechanism.statement.startswith("The falling pressure explains the fall")
    assert found.last["permeability_lmh_bar"] == pytest.approx(150, rel=0.005)
    other = client.flux.fit(log_of(150 * bar, **{"dP (bar)": bar}), **FLUX).details
    assert "permeability_lmh_bar" not in other.last


def test_water_that_cools_is_not_compaction(client):
    found = client.flux.permeability(cooling(300), pressure="1 bar", **FLUX).details
    [coupon] = found.coupons
    assert coupon.first_lmh_bar == pytest.approx(coupon.last_lmh_bar, rel=0.005)
    at_20c = 300 * water.factor_to_20c(25.0)
    assert found.permeability_20c_lmh_bar.value == pytest.approx(at_20c, rel=0.002)


def test_a_batch_that_warms_keeps_its_limiting_concentration(client):
    left_l = np.linspace(10, 2, 400)
    celsius = np.linspace(15, 30, 400)
    at_20c = np.array([Feed(20, 250).flux_lmh(100 / litres, 0) for litres in left_l])
    flux_lmh = at_20c / water.factor_to_20c(celsius)
    minutes = np.r_[0, np.cumsum(-np.diff(left_l) * 1200 / (flux_lmh[1:] + flux_lmh[:-1]))]
    log = pd.DataFrame({"t (min)": minutes, "J (LMH)": flux_lmh, "T (degC)": celsius})
    feed = {"area": "0.1 m2", "feed_volume": "10 L", "feed_concentration": "10 g/L"}
    found = client.flux.batch(log, **feed, **FLUX).details
    assert found.limiting_concentration.value == pytest.approx(250, rel=0.03)
