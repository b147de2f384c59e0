import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.simulate.plant import flux_step_test, plant_log

COLUMNS = {"time": "timestamp", "flux": "flux_lmh", "pressure": "tmp_bar"}
WARM = COLUMNS | {"temperature": "temperature_degc"}


def states_at(result, time_min):
    spells = result.tables["states"]
    return spells.state.to_numpy()[np.searchsorted(spells.from_min, time_min + 1e-6) - 1]


@pytest.mark.parametrize(
    "form", ["plain", "status", "suction gauge with an offset", "unsigned flow"]
)
def test_states_and_fouling_rates_are_recovered(client, form, tmp_path):
    log = plant_log(days=6)
    if form == "suction gauge with an offset":
        log["tmp_bar"] = -log.tmp_bar - 0.015
    if form == "unsigned flow":
        log["flux_lmh"] = log.flux_lmh.abs()
    result = client.flux.plant(
        log, status="state" * (form == "status"), tmp_limit="300 mbar", **WARM
    )
    summary, cycles = result.summary, result.tables["cycles"]
    assert (states_at(result, np.arange(len(log)) / 2) == log.state).mean() > 0.995
    assert summary["cycle_count"] == 6 * 110
    assert summary["clean_permeability"] == pytest.approx(250, rel=0.01)
    assert summary["irreversible_pct_per_day"]["value"] == pytest.approx(3, rel=0.03)
    assert cycles.tmp_rise_20c_per_min.median() == pytest.approx(0.1 * 0.01, rel=0.05)
    assert summary["reversible_share"] > 0.99
    # The last day's median is near 17 °C, where water is 8% more viscous than at 20 °C.
    offset = 0.015 * (form == "suction gauge with an offset")
    expected_days = ((0.3 - offset) / 0.108 - 1.095 - 0.18) / 0.03
    assert summary["days_to_limit"]["value"] == pytest.approx(expected_days, rel=0.12)
    assert "Reversible fouling" in result.write(tmp_path).read_text("utf-8")


def test_the_trend_starts_at_the_last_cleaning(client):
    first, second = plant_log(days=4, irreversible_per_day=0.15), plant_log(1, days=3)
    second["timestamp"] += pd.Timedelta(days=4)
    summary = client.flux.plant(pd.concat([first, second]), **WARM).summary
    assert summary["cleanings_min"] == pytest.approx([4 * 1440], abs=30)
    assert summary["irreversible_pct_per_day"]["value"] == pytest.approx(3, rel=0.1)


def test_a_plant_that_never_pauses_or_fouls(client, tmp_path):
    log = plant_log(days=2, reversible_per_min=0, irreversible_per_day=0).query(
        "state == 'filtration'"
    )
    log["timestamp"] = pd.date_range("2025-01-01", periods=len(log), freq="min")
    result = client.flux.plant(log, tmp_limit="1 bar", **WARM)
    assert "no clear irreversible fouling" in result.summary["headline"]
    assert result.summary["permeability_now"] == pytest.approx(250, rel=0.01)
    assert result.write(tmp_path).exists()


def test_the_real_bioreactor_without_its_status_column(client, reference_data):
    log = pd.read_csv(
        reference_data / "tables/mines_mbr/log.csv", nrows=15_000, parse_dates=["Date.Time"]
    )
    columns = {"time": "Date.Time", "flux": "mbr_1_perm_flow", "pressure": "mbr_1_tmp"}
    result = client.flux.plant(log[list(columns.values())], **columns)
    time_min = (log["Date.Time"] - log["Date.Time"][0]).dt.total_seconds() / 60
    assert ((states_at(result, time_min) == "filtration") == log.mbr_1_mode_1).mean() > 0.88


@pytest.mark.parametrize("seed", range(3))
def test_critical_flux_from_flux_steps(client, seed):
    test = flux_step_test(seed, critical_lmh=22)
    summary = client.flux.steps(test, time="time_min", flux="flux_lmh", pressure="tmp_mbar").summary
    assert summary["stepped"] == "flux"
    assert list(summary["critical_flux"].values()) == pytest.approx([20, 25], abs=0.2)


@pytest.mark.parametrize("readings", [1, 30])
def test_limiting_flux_from_pressure_steps(client, readings, tmp_path):
    tmp_bar = np.repeat([0.1, 0.2, 0.5, 1, 1.5, 2, 3], readings)
    noise = np.random.default_rng(0).normal(1, 0.004, (2, len(tmp_bar)))
    test = pd.DataFrame(
        {"P_bar": tmp_bar * noise[0], "J_lmh": -80 * np.expm1(-tmp_bar / 0.7) * noise[1]}
    )
    timing = {"time": "t_min"} if readings > 1 else {}
    result = client.flux.steps(
        test.assign(t_min=test.index), flux="J_lmh", pressure="P_bar", **timing
    )
    assert result.summary["stepped"] == "pressure"
    assert result.summary["limiting_flux"]["value"] == pytest.approx(80, rel=0.02)
    assert list(result.summary["critical_flux"].values()) == pytest.approx([19.9, 40.8], rel=0.02)
    assert result.write(tmp_path).exists()


def test_too_few_steps(client):
    with pytest.raises(InputError, match="three steps"):
        client.flux.steps(
            flux_step_test()[:180], time="time_min", flux="flux_lmh", pressure="tmp_mbar"
        )


def test_negative_flux_is_refused_and_a_suction_limit_is_not(client):
    log = plant_log(days=1)
    with pytest.raises(InputError, match="mostly negative"):
        client.flux.plant(log.assign(flux_lmh=-log.flux_lmh), **COLUMNS)
    result = client.flux.plant(log.assign(tmp_bar=-log.tmp_bar), tmp_limit="-0.3 bar", **COLUMNS)
    assert result.summary["tmp_limit"] == pytest.approx(0.3)


def test_a_log_too_short_for_a_trend_does_not_reassure(client, tmp_path):
    log = pd.DataFrame({"t_min": range(7), "J_lmh": 20, "P_bar": np.linspace(0.1, 0.2, 7)})
    result = client.flux.plant(log, time="t_min", flux="J_lmh", pressure="P_bar", tmp_limit="1 bar")
    page = result.write(tmp_path).read_text("utf-8")
    assert result.summary["days_to_limit"] is None
    assert "too few readings" in page
    assert "fewer than six cycles" in page
    assert "resistance changes" not in page


@pytest.mark.parametrize(
    ("flux", "ends"), [([30, 30, 30, 30], [None, 30]), ([20, 40, 60, 55], [40, 60])]
)
def test_the_critical_flux_has_its_ends_in_order(client, flux, ends):
    steps = pd.DataFrame({"J": flux, "P": [1, 2, 3, 4]})
    found = client.flux.steps(steps, flux="J", pressure="P").summary["critical_flux"]
    assert [found["above"], found["below"]] == ends


def test_steps_are_counted_by_pressure_and_not_by_row(client):
    tmp = np.arange(1, 11.0)
    steps = pd.DataFrame({"t_min": 15 * tmp, "J": 80 * -np.expm1(-tmp / 3), "P": tmp})
    result = client.flux.steps(steps, time="t_min", flux="J", pressure="P")
    assert result.tables["steps"].tmp.tolist() == tmp.tolist()
    with pytest.raises(InputError, match="this one has 1"):
        client.flux.steps(steps.assign(P=1), flux="J", pressure="P")


def test_short_flux_steps_are_reported_with_the_rule_that_judged_them(client, tmp_path):
    flux = np.repeat([10, 15, 20, 25, 30], 3)
    tmp = 0.005 * flux + 0.002 * np.cumsum(np.maximum(flux - 22, 0))
    log = pd.DataFrame({"t_min": 5 * np.arange(15), "J_lmh": flux, "P_bar": tmp})
    result = client.flux.steps(log, time="t_min", flux="J_lmh", pressure="P_bar")
    assert "too few readings to measure" in result.write(tmp_path).read_text("utf-8")


@pytest.mark.parametrize("zero_bar", [0.08, 0.25, 1.013])
def test_a_head_of_water_on_a_suction_gauge_changes_nothing(client, zero_bar):
    log = plant_log(days=6)
    plain = client.flux.plant(log, tmp_limit="300 mbar", **WARM).summary
    found = client.flux.plant(
        log.assign(tmp_bar=zero_bar - log.tmp_bar), tmp_limit="300 mbar", **WARM
    ).summary
    assert found["clean_permeability"] == pytest.approx(250, rel=0.01)
    assert found["days_to_limit"]["value"] == pytest.approx(
        plain["days_to_limit"]["value"], rel=0.02
    )


@pytest.mark.parametrize("zero_kpa", [8, 25, 101.3])
def test_a_head_of_water_does_not_hide_the_critical_flux(client, zero_kpa):
    minutes = np.arange(0, 105, 0.25)
    flux = 10 + 5 * (minutes // 15)
    tmp_kpa = flux / 5 + np.cumsum(0.0025 * np.maximum(flux - 22, 0))
    log = pd.DataFrame({"t (min)": minutes, "J (LMH)": flux, "P (kPa)": zero_kpa - tmp_kpa})
    found = client.flux.steps(log, time="t", flux="J", pressure="P").details.critical_flux
    assert (found.above, found.below) == pytest.approx((20, 25))


def test_a_gauge_that_reads_low_is_not_fouling(client):
    bar = np.arange(0.5, 3.1, 0.5)
    log = pd.DataFrame({"J (LMH)": 100 * bar, "P (bar)": bar - 0.1})
    assert client.flux.steps(log, flux="J", pressure="P").details.critical_flux.below is None


def test_a_thermometer_in_the_water_is_used_unasked_and_another_is_named(client):
    log = plant_log(days=6)
    told, unasked = (client.flux.plant(log, **options).summary for options in (WARM, COLUMNS))
    assert unasked["trend"] == told["trend"]
    assert "'temperature_degc' changes, and was used" in unasked["reading_notes"][0]
    other = client.flux.plant(
        log.rename(columns={"temperature_degc": "TT1 (°C)"}), **COLUMNS
    ).summary
    assert not other["temperature_corrected"]
    assert "'TT1 (°C)' changed, and was not used" in other["reading_notes"][0]
