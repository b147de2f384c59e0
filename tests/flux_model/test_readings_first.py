"""Ordinary bench runs as people record them. Within a run, its readings outrank any law."""

import numpy as np
import pandas as pd
import pytest

FLUX = {"time": "t", "flux": "J"}
BATCH = {"batch_volume": "1000 L", "batch_time": "4 h"}


def cake_lmh(minutes, rate=0.05, first=120):
    return first / np.sqrt(1 + 2 * rate * minutes)


def cake_l_m2(minutes, rate=0.05, first=120):
    return first / 60 / rate * (np.sqrt(1 + 2 * rate * minutes) - 1)


def run_of(rate=0.05, seed=0):
    minutes = np.arange(0, 61.0, 2)
    return pd.DataFrame(
        {
            "t (min)": minutes,
            "J (LMH)": cake_lmh(minutes, rate) * np.random.default_rng(seed).normal(1, 0.005, 31),
        }
    )


def test_a_limit_that_the_test_reached_sets_the_capacity_at_a_set_flux(client):
    minutes = np.arange(1.0, 81)
    log = pd.DataFrame({"t (min)": minutes, "P (psi)": 3 - 24 * np.expm1(-minutes / 36)})
    found = client.flux.size(
        log, time="t", pressure="P", flux="150 LMH", max_pressure="15 psi", **BATCH
    ).details
    assert found.min_area_m2.value == pytest.approx(1000 / (2.5 * 36 * np.log(2)), rel=0.01)


def test_a_filter_that_plugged_is_sized_by_what_it_passed(client):
    minutes = np.arange(11.0)
    log = pd.DataFrame({"t (min)": minutes, "V (mL)": (minutes / (1 / 30 + minutes / 45)).round()})
    area = client.flux.size(log, time="t", volume="V", area="3.5 cm2", **BATCH).details.min_area_m2
    assert area.value == pytest.approx(1000 * 0.35 / 44.7, rel=0.08)
    assert area.high < 1.02 * 1000 * 0.35 / 39


def test_fit_and_size_agree_when_the_pump_sags(client):
    minutes = np.arange(0, 20.1, 0.5)
    clock = minutes - 0.35 * minutes**2 / 40
    log = pd.DataFrame(
        {
            "t (min)": minutes,
            "V (mL)": clock / (1 / 25 + clock / 400),
            "P (bar)": 1 - 0.35 * minutes / 20,
        }
    )
    given = {"time": "t", "volume": "V", "pressure": "P", "area": "3.5 cm2", **BATCH}
    assert client.flux.fit(log, **given).details.sizing.area_m2.value == pytest.approx(
        client.flux.size(log, **given).details.min_area_m2.value, rel=0.002
    )


@pytest.mark.parametrize("first", [200, 60, np.nan])
def test_a_wild_or_missing_first_value_moves_nothing(client, first):
    log = run_of(0.03)
    log.loc[0, "J (LMH)"] = first
    found = client.flux.fit(log, thresholds="50%", **FLUX).details
    assert (found.first["flux_lmh"], found.thresholds[0].time_min.value) == pytest.approx(
        (120, 50), rel=0.06
    )
    runs = pd.concat([log.assign(run="a1"), run_of(0.03, 1).assign(run="a2")])
    left = client.flux.compare(runs, **FLUX).tables["runs"].final_normalised_flux
    assert left.tolist() == pytest.approx([cake_lmh(60, 0.03) / 120] * 2, rel=0.02)


def test_a_law_that_misses_the_readings_gives_way_to_them(client):
    found = client.flux.fit(
        run_of(), law="complete", thresholds="60 LMH", volume_times="30 min", **FLUX
    ).details
    assert found.thresholds[0].time_min.value == pytest.approx(30, rel=0.04)
    assert found.volumes[0].volume_l_m2.value == pytest.approx(cake_l_m2(30), rel=0.01)


@pytest.mark.parametrize("lot_ml", [0.05, 2.0])
def test_drops_and_slugs_are_ordinary_data(client, lot_ml):
    minutes = np.arange(1441) / 12
    passed_ml = 1.34 * cake_l_m2(minutes, 0.01, 18 if lot_ml < 1 else 45)
    caught_ml = passed_ml // lot_ml * lot_ml
    log = pd.DataFrame({"t (min)": minutes, "Q (mL/min)": 12 * np.diff(caught_ml, prepend=0)})
    log["V (mL)"] = caught_ml + np.random.default_rng(0).normal(0, 0.02, 1441)
    reading = {"flux": "Q"} if lot_ml < 1 else {"volume": "V"}
    found = client.flux.fit(
        log, time="t", area="13.4 cm2", volume_times="100 min", **reading
    ).details
    assert found.volumes[0].volume_l_m2.value == pytest.approx(passed_ml[1200] / 1.34, rel=0.015)
    assert found.last["normalised_flux"] == pytest.approx(3.4**-0.5, rel=0.06)


def test_hand_timed_runs_are_compared_by_their_volumes(client):
    rng, minutes = np.random.default_rng(0), np.arange(13.0)
    runs = pd.concat(
        pd.DataFrame(
            {
                "run": f"{name}{n}",
                "t (min)": minutes,
                "V (L/m2)": cake_l_m2(
                    np.abs(minutes + rng.normal(0, 0.05, 13)) * (minutes > 0), rate
                ),
            }
        )
        for name, rate in (("PES", 0.01), ("PVDF", 0.03))
        for n in (1, 2, 3)
    )
    left = client.flux.compare(runs, time="t", volume="V").tables["runs"].final_normalised_flux
    assert left.tolist() == pytest.approx([0.9] * 3 + [0.76] * 3, abs=0.07)


def test_runs_are_grouped_as_the_user_arranged_them(client, tmp_path):
    for name, rate in (("PES", 0.05), ("PVDF", 0.12)):
        (tmp_path / "folders" / name).mkdir(parents=True)
        (tmp_path / "files").mkdir(exist_ok=True)
        wide = run_of(rate)[["t (min)"]]
        for n in (1, 2, 3):
            run_of(rate, n).to_csv(tmp_path / f"folders/{name}/run{n}.csv", index=False)
            wide[f"Coupon {n} (LMH)"] = run_of(rate, n)["J (LMH)"]
        wide.assign(**{"Mean (LMH)": 100}).to_csv(tmp_path / f"files/{name}.csv", index=False)
    by_folder = client.flux.compare(*tmp_path.glob("folders/*/*.csv"), **FLUX)
    for result in (by_folder, client.flux.compare(tmp_path / "files", time="t")):
        assert [(g.name, len(g.runs)) for g in result.details.groups] == [("PES", 3), ("PVDF", 3)]


def test_a_steady_osmotic_pressure_explains_nothing(client):
    bar = 10 - np.arange(61) / 25
    log = pd.DataFrame({"t (min)": np.arange(61.0), "P (bar)": bar, "J (LMH)": 6 * (bar - 1.66)})
    salt = {"feed_concentration": "35 mmol/L", "permeate_concentration": "1 mmol/L"}
    said = client.flux.fit(log, pressure="P", **salt, **FLUX).details.mechanism.statement
    assert said == "The falling pressure explains the fall in flux, so there is no fouling to name."


def test_rejection_in_a_batch_is_against_the_tank(client):
    minutes = np.arange(91.0)
    log = pd.DataFrame(
        {"t (min)": minutes, "V (L)": minutes / 60, "Cp (g/L)": 0.5 * (1 - minutes / 120) ** -0.9}
    )
    given = {"feed_volume": "2 L", "feed_concentration": "5 g/L", "permeate_concentration": "Cp"}
    table = client.flux.fit(log, time="t", volume="V", area="200 cm2", **given).tables["flux"]
    assert table.rejection.tolist() == pytest.approx([0.9] * len(table), abs=0.002)


def test_a_recovery_test_in_three_files(client, tmp_path):
    minutes = np.arange(0, 20.1, 0.5)
    volumes = {"water": 5 * minutes, "bsa": cake_l_m2(minutes, 0.2, 200), "after": 3.1 * minutes}
    for number, (name, volume) in enumerate(volumes.items(), 1):
        pd.DataFrame({"t (min)": minutes, "V (L/m2)": volume}).to_csv(
            tmp_path / f"{number}_{name}.csv", index=False
        )
    for data in (sorted(tmp_path.glob("*.csv")), [tmp_path]):
        assert client.flux.recovery(
            *data, time="t", volume="V"
        ).details.flux_recovery.value == pytest.approx(0.62)
    cut = client.flux.recovery(tmp_path, time="t", volume="V", until="10")
    assert "each file is one whole phase" in cut.page()


@pytest.mark.parametrize("given", [{}, {"buffer": "buffer"}])
def test_a_whole_uf_df_run(client, given):
    rows, passed, added = [], 0.0, 0.0
    for tick in range(4600):
        tank = 10 - passed + added
        is_washing = tank <= 3 and added < 15
        rows.append((tick / 20, passed, added, "DF" if is_washing else "UF"))
        step = 30 * np.log(250 / (100 / tank)) * 0.1 / 1200
        passed, added = passed + step, added + step * is_washing
    log = pd.DataFrame(rows[::40], columns=["t (min)", "V (L)", "buffer (L)", "step"])
    start = {"feed_volume": "10 L", "feed_concentration": "10 g/L", "area": "0.1 m2"}
    found = client.flux.batch(log, time="t", volume="V", **start, **given).details
    assert found.diafilter_at.value == pytest.approx(92, rel=0.05)
