"""`flux size`, and the experiments that `flux fit` must hand on."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid

from retentate.core.errors import InputError
from retentate.membrane.laws import CONSTANT_FLUX_LAWS
from retentate.simulate import filters

DISC = {"time": "time", "volume": "volume", "area": "3.5 cm2"}
BATCH = {"batch_volume": "500 L", "batch_time": "3 h"}
MINUTES = np.arange(11.0)


def vmax_log(noise_ml=0.1):
    """Vmax is 1,400 L/m² and J0 4,200 LMH, so the batch needs 500/1400 + 500/12600 m²."""
    volume = 0.35 * MINUTES / (MINUTES / 1400 + 1 / 70)
    volume[1:] += np.random.default_rng(0).normal(0, noise_ml, 10)
    return pd.DataFrame({"time (min)": MINUTES, "volume (mL)": volume})


def pmax_log(minutes=40):
    """300 LMH from 3 psi, plugging at 450 L/m². It reaches 20 psi at 275.7."""
    time = np.arange(minutes + 1.0)
    psi = 3 / (1 - 5 * time / 450) ** 2 * np.random.default_rng(0).normal(1, 0.005, len(time))
    return pd.DataFrame({"time (min)": time, "volume (mL)": 1.75 * time, "P (psi)": psi})


def test_a_vmax_test(client, tmp_path):
    result = client.flux.size(vmax_log(), cartridge_area="0.25 m2", **DISC, **BATCH)
    found = result.details
    assert found.min_area_m2.value == pytest.approx(0.3968, rel=0.04)
    assert found.min_area_m2.low < 0.3968 < found.min_area_m2.high
    assert found.area_m2.value == pytest.approx(1.5 * found.min_area_m2.value)
    assert (found.held, found.limited_by, found.cartridges) == ("pressure", "capacity", 3)
    assert (found.classical.vmax_l_m2, found.classical.min_area_m2) == pytest.approx(
        (1400, 0.3968), rel=0.01
    )
    assert "classical Vmax line" in result.write(tmp_path).read_text("utf-8")
    fitted = client.flux.fit(vmax_log(), volume_times="3 h", **DISC, **BATCH).details
    assert fitted.sizing.area_m2.value == pytest.approx(found.min_area_m2.value, rel=0.005)
    assert fitted.volumes[0].volume_l_m2.value == pytest.approx(1260, rel=0.03)
    assert fitted.answers[0].startswith("By 180 min, 0.4")


def test_the_row_of_zeros_may_be_missing(client):
    whole, without = (
        client.flux.size(log, **DISC, **BATCH).details for log in (vmax_log(), vmax_log()[1:])
    )
    assert without == whole
    timed = vmax_log()[1:].assign(**{"time (min)": [f"{n}:00" for n in range(1, 11)]})
    with pytest.raises(InputError, match="minutes and seconds"):
        client.flux.size(timed, **DISC, **BATCH)
    assert client.flux.size(timed, units={"time": "mm:ss"}, **DISC, **BATCH).details == whole


def test_a_dip_or_a_last_digit_is_no_other_experiment(client):
    time = np.arange(60.0)
    dipped = 200 / np.sqrt(1 + time / 20) * np.where((time > 30) & (time < 34), 0.7, 1)
    for flux in (dipped, np.round(30 * np.exp(-time / 10) + 0.06, 1)):
        log = pd.DataFrame({"t (min)": time, "J (LMH)": flux})
        assert client.flux.fit(log, time="t", flux="J").details.values_kept > 45


def test_a_chosen_law_is_taken_as_exact(client):
    sized = {
        law: client.flux.size(vmax_log(), law=law, **DISC, **BATCH).details
        for law in ("standard", "cake")
    }
    assert sized["standard"].min_area_m2.value == pytest.approx(0.3968, rel=0.02)
    assert sized["cake"].min_area_m2.value < 0.25
    assert client.flux.fit(vmax_log(), law="cake", **DISC).details.forecast_weights == {
        "cake filtration": 1
    }


@pytest.mark.parametrize("pressure", ["P", ""])
@pytest.mark.parametrize("disturbed", [False, True])
def test_a_pmax_test(client, tmp_path, pressure, disturbed):
    log = pmax_log()
    if disturbed:  # a start-up, a knock, and the pump's stop
        log.loc[[0, 1, 20, 40], "P (psi)"] = [0.2, 2, 9, 1]
    result = client.flux.size(log, pressure=pressure, max_pressure="20 psi", **DISC, **BATCH)
    assert (result.details.held, result.details.limited_by) == ("flux", "pressure")
    assert result.details.capacity_l_m2.value == pytest.approx(275.7, rel=0.02)
    assert result.details.min_area_m2.value == pytest.approx(500 / 275.7, rel=0.02)
    assert "20 psi" in result.write(tmp_path).read_text("utf-8")
    with pytest.raises(InputError, match="flux size"):
        client.flux.fit(log, pressure=pressure, **DISC)


def test_time_or_the_tests_own_pressure_may_decide(client):
    hurried = client.flux.size(
        pmax_log(), max_pressure="20 psi", **DISC, **BATCH | {"batch_time": "30 min"}
    )
    assert (hurried.details.limited_by, hurried.details.min_area_m2.value) == (
        "time",
        pytest.approx(500 / 150),
    )
    assert client.flux.size(pmax_log(), **DISC, **BATCH).details.min_area_m2.value == pytest.approx(
        2.5, rel=0.01
    )


def test_a_sagging_pressure_is_not_plugging(client):
    time = np.linspace(0, 10, 41)
    bar = 1.1 - 0.02 * time
    clock = cumulative_trapezoid(bar, time, initial=0)
    log = pd.DataFrame(
        {"time (min)": time, "volume (mL)": 0.35 * clock / (clock / 1400 + 1 / 70), "P (bar)": bar}
    )
    found = client.flux.size(log, pressure="P", **DISC, **BATCH).details
    assert found.min_area_m2.value == pytest.approx(0.3968, rel=0.03)


@pytest.mark.parametrize("kind", ["complete", "intermediate", "two layers"])
def test_other_filters(client, kind):
    test = filters.vmax_test(kind, 3, lost=0.7)
    assert (
        0.93
        < client.flux.size(test.log, **DISC, **BATCH).details.min_area_m2.value / test.area_m2
        < 1.15
    )
    test = filters.pmax_test(kind, 3)
    found = client.flux.size(test.log, pressure="pressure", max_pressure="2 bar", **DISC, **BATCH)
    assert found.details.min_area_m2.value == pytest.approx(test.area_m2, rel=0.05)


@pytest.mark.parametrize("law", CONSTANT_FLUX_LAWS[4:], ids=lambda law: law.name)
def test_a_combined_law_reduces_to_each_of_its_parts(law):
    volume, single = (
        np.linspace(0, 1, 5),
        {one.parameters[0]: one for one in CONSTANT_FLUX_LAWS[:4]},
    )
    for name, rates in zip(law.parameters, ((0.6, 1e-9), (1e-9, 0.6)), strict=True):
        assert law.log_ratio(volume, *rates) == pytest.approx(
            single[name].log_ratio(volume, 0.6), abs=1e-6
        )


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (pmax_log().drop(columns="P (psi)"), {}, "hardly falls"),
        (pmax_log(), {"max_pressure": "2 psi"}, "already needs"),
        (vmax_log(), {"pressure": "2 bar", "max_pressure": "1 bar"}, "Test at the pressure"),
        (
            pmax_log().assign(**{"P b (psi)": lambda log: log["P (psi)"]}),
            {},
            "Name the column of pressure",
        ),
    ],
)
def test_what_cannot_be_sized_is_refused(client, log, options, message):
    with pytest.raises(InputError, match=message):
        client.flux.size(log, **DISC, **BATCH, **options)


@pytest.mark.parametrize("factor", [0.6, 1.5])
def test_a_flux_that_steps_is_forecast_from_the_step_on(client, factor):
    def flux(time):
        return np.where(time < 35, 200, 200 * factor) / np.sqrt(1 + time / 20)

    log = pd.DataFrame({"t (min)": np.arange(60.0), "J (LMH)": flux(np.arange(60.0))})
    model = client.flux.fit(log, time="t", flux="J")
    assert "only the stretch after the step" in " ".join(model.details.cautions)
    times, fine = np.array([20.0, 50, 90]), np.arange(0.05, 90, 0.1)
    found = client.predict(model, pd.DataFrame({"time_min": times}))
    assert found.flux_lmh.tolist() == pytest.approx(flux(times), rel=0.02)
    assert found.volume_l_m2.iloc[-1] == pytest.approx(flux(fine).sum() / 600, rel=0.01)
    exact = client.flux.fit(log, time="t", flux="J", law="cake")
    found = client.predict(exact, pd.DataFrame({"time_min": times}))
    assert found.flux_lmh.tolist() == pytest.approx(flux(times), rel=0.01)
    twice = log.assign(**{"J (LMH)": log["J (LMH)"] * np.where(log.index < 15, 1, factor)})
    with pytest.raises(InputError, match="steps by"):
        client.flux.fit(twice, time="t", flux="J")


@pytest.mark.parametrize("factor", [0.6, 1.5])
@pytest.mark.parametrize("reading", ["flux", "volume"])
def test_a_batch_is_sized_to_run_as_the_test_did_after_its_step(client, factor, reading):
    minutes = np.arange(0, 60.1, 0.5)
    # Standard blocking with a Vmax of 400 L/m², and a driving force that changes at 15 min.
    hours = np.where(minutes < 15, minutes / factor, minutes - 15 + 15 / factor) / 60
    passed = 1 / (1 / (600 * hours + 1e-12) + 1 / 400)
    flux = 600 * (1 - passed / 400) ** 2 / np.where(minutes < 15, factor, 1)
    log = pd.DataFrame({"t (min)": minutes, "flux (LMH)": flux, "volume (L)": passed / 1000})
    options = {
        "time": "t",
        reading: reading,
        "area": "10 cm2",
        "batch_volume": "500 L",
        "batch_time": "3 h",
    }
    sized, fitted = (
        client.flux.size(log, **options).details,
        client.flux.fit(log, **options).details,
    )
    assert sized.min_area_m2.value == pytest.approx(500 * (1 / 1800 + 1 / 400), rel=0.04)
    assert "as the test did after this step" in sized.cautions[0]
    assert fitted.sizing.area_m2.value == pytest.approx(sized.min_area_m2.value, rel=0.01)


def test_a_pump_that_was_turned_down_sizes_the_batch_at_its_later_flux(client):
    minutes = np.arange(61.0)
    flux = np.where(minutes < 15, 300.0, 200)
    passed = np.r_[0, np.cumsum(flux[1:] + flux[:-1]) / 120]
    log = pd.DataFrame(
        {"t (min)": minutes, "J (LMH)": flux, "P (bar)": flux / 1000 * np.exp(passed / 150)}
    )
    batch = {"batch_volume": "500 L", "batch_time": "9 h", "max_pressure": "2 bar"}
    found = client.flux.size(log, time="t", flux="J", pressure="P", **batch).details
    assert found.min_area_m2.value == pytest.approx(500 / 150 / np.log(10), rel=0.03)


def test_a_feed_runs_out_at_the_pace_after_the_step(client):
    minutes = np.arange(61.0)
    log = pd.DataFrame({"t (min)": minutes, "J (LMH)": np.where(minutes < 20, 90.0, 60)})
    found = client.flux.fit(log, time="t", flux="J", area="0.01 m2", feed_volume="1 L").details
    assert found.feed_empty_min == pytest.approx(90, abs=1)


@pytest.mark.parametrize("seed", [200, 203, 207])
def test_a_filter_that_plugged_is_sized_from_a_few_coarse_readings(client, seed):
    test = filters.vmax_test("standard", seed, lost=0.98)
    log = test.log.iloc[:: len(test.log) // 10].copy()
    digit_ml = log["volume (mL)"].max() / 40
    read = log["volume (mL)"] / digit_ml + np.random.default_rng(seed).normal(0, 0.5, 11) * (
        log.index > 0
    )
    log["volume (mL)"] = read.round().cummax() * digit_ml
    options = {"area": "3.5 cm2", "batch_volume": "500 L", "batch_time": "3 h"}
    found = client.flux.size(log, time="time", volume="volume", **options).details
    assert found.min_area_m2.low < test.area_m2 < found.min_area_m2.high
    assert "three quarters" not in " ".join(found.cautions)


def test_only_what_the_test_supports_is_said(client):
    minutes = np.arange(0, 30.5, 0.5)
    asked = {"time": "t", "volume": "V", "pressure": "P", "area": "10 cm2"}
    asked |= {"batch_volume": "100 L", "batch_time": "1 h"}
    level = pd.DataFrame({"t (min)": minutes, "V (mL)": 4 * minutes, "P (psi)": 10.0})
    assert not np.isfinite(client.flux.size(level, **asked).details.capacity_l_m2.value)

    psi = np.where(minutes < 18, 10.0, 20.0)
    clock = np.r_[0, np.cumsum(psi[:-1] / 20)]
    stepped = level.assign(**{"V (mL)": clock / (clock / 1500 + 0.01), "P (psi)": psi})
    result = client.flux.size(stepped, **asked)
    assert "in 60 min at 10 psi" in result.summary["headline"]
    assert result.details.min_area_m2.value == pytest.approx(100 / 1200, rel=0.05)
