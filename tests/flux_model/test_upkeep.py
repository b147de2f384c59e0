"""What the past of an RO or UF plant shows, and what to do next, on logs that can be worked by hand."""

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.flux_model.domain.logs.salinity import salt_pressure_bar
from retentate.membrane.ro import mean_salinity_mg_l

RO = {
    "time": "time",
    "feed_pressure": "Pf",
    "concentrate_pressure": "Pc",
    "permeate_flow": "Qp",
    "concentrate_flow": "Qc",
    "feed_salinity": "TDS",
    "temperature": "25 degC",
}
UF = {"time": "time", "flux": "flux", "pressure": "tmp", "temperature": "20 degC"}
OSMOTIC_BAR = salt_pressure_bar(mean_salinity_mg_l(1000, 0.75), 25)
PRICES = {"energy_price": 0.1, "pump_efficiency": "80%", "cleaning_cost": 1000}


def dates(days):
    return pd.Timestamp("2025-01-01") + pd.to_timedelta(np.rint(np.asarray(days) * 86_400), "s")


def ro_log(resistance, step_days=1.0, noise=0.0):
    """75 m³/h at 75% recovery, which takes a driving pressure of 10 bar when clean."""
    count = len(resistance)
    feed_bar = (
        0.5 + OSMOTIC_BAR + 10 * resistance * np.random.default_rng(0).normal(1, noise, count)
    )
    columns = {"Pf (bar)": feed_bar, "Pc (bar)": feed_bar - 1, "Qp (m3/h)": 75.0, "Qc (m3/h)": 25.0}
    return pd.DataFrame(
        {"time": dates(step_days * np.arange(count)), **columns, "TDS (mg/L)": 1000.0}
    )


def uf_log(minutes, flux, tmp):
    noise = np.random.default_rng(0).normal(1, 0.002, (2, len(minutes)))
    return pd.DataFrame(
        {"time": dates(minutes / 1440), "flux (LMH)": flux * noise[0], "tmp (bar)": tmp * noise[1]}
    )


def flow_of(result, stage=0):
    return result.details.stages[stage].measures[0]


def test_earlier_runs_foretell_a_late_turn(client):
    age = np.arange(4 * 40 + 20) % 40
    log = ro_log(1 + 0.0005 * age + 0.02 * np.maximum(age - 28, 0), noise=0.002)
    flow = flow_of(client.flux.ro(log, **RO))
    assert flow.days_to_trigger.value == pytest.approx(33 - 19, abs=3)
    assert flow.line_days > 100
    assert flow_of(client.flux.ro(log[:163], **RO)).days_to_trigger.value == pytest.approx(
        31, abs=3
    )


def test_a_crossing_stays_on_record(client):
    day = np.arange(120)
    result = client.flux.ro(ro_log(1 + 0.002 * day - 0.025 * (day > 105), noise=0.002), **RO)
    assert (flow_of(result).crossings_min, result.details.cleanings) == (
        pytest.approx([58 * 1440], rel=0.05),
        [],
    )
    cleaned = client.flux.ro(ro_log(1 + 0.002 * (day % 100)), **RO)
    assert "first crossed its trigger on 2025-02-28" in cleaned.summary["headline"]


@pytest.mark.parametrize(("rows", "is_crossed"), [(2, False), (3, True)])
@pytest.mark.parametrize("step_days", [1, 1 / 24])
def test_two_odd_rows_are_a_note_and_three_a_trigger(client, rows, is_crossed, step_days):
    log = ro_log(np.r_[np.ones(900), np.full(rows, 1.3)], step_days, 0.003)
    summary = client.flux.ro(log, **RO).summary
    assert ("was crossed" in summary["headline"]) == is_crossed
    assert ("too few, so the forecast ignores" in str(summary["reading_notes"])) != is_crossed


@pytest.mark.parametrize(
    ("rise", "said"), [(0.035, "was crossed"), (0.005, "the season could explain that")]
)
def test_only_a_loss_that_a_season_could_cause_is_excused(client, rise, said):
    log = ro_log(1 + rise * np.arange(33))
    assert said in client.flux.ro(log, **RO | {"temperature": None}).summary["headline"]


def test_a_short_log_says_how_many_more_days_it_needs(client):
    assert "about 4 days more" in client.flux.ro(ro_log(np.ones(4)), **RO).summary["headline"]


def two_stages(first, second, share=0.7):
    """Each stage has its own pump, and takes 10 bar when clean at its usual flow."""
    made = 75 * np.array([share + 0 * first, 1 - share + 0 * first])
    log = ro_log(first, noise=0.002).assign(
        **{"TDS (mg/L)": 10.0, "Q1 (m3/h)": made[0], "Q2 (m3/h)": made[1]}
    )
    return log.assign(
        **{
            "Pf (bar)": log["Pf (bar)"] - OSMOTIC_BAR,
            "P2 (bar)": 0.5 + 10 * second,
            "dP (bar)": 1.0,
        }
    )


STAGED = RO | {
    "feed_pressure": ["Pf", "P2"],
    "concentrate_pressure": (),
    "pressure_drop": ["dP", "dP"],
    "permeate_flow": ["Q1", "Q2"],
}


def test_flow_that_moves_between_stages_is_no_cleaning(client):
    resistance = 1 + 0.001 * (np.arange(280) % 150)
    share = np.repeat(np.random.default_rng(1).uniform(0.66, 0.74, 20), 14)
    found = client.flux.ro(two_stages(resistance, resistance, share), **STAGED).details.cleanings
    assert [cleaning.time for cleaning in found] == ["2025-05-31"]


def test_a_last_stage_that_is_cleaned_alone_keeps_the_first_ones_run(client):
    day = np.arange(200)
    result = client.flux.ro(two_stages(1 + 0.0003 * day, 1 + 0.015 * (day % 21)), **STAGED)
    assert [c.stages for c in result.details.cleanings] == [[2]] * 9
    assert flow_of(result).days_to_trigger.value == pytest.approx(175, rel=0.35)


def test_cleanings_after_standstills_every_fortnight(client):
    age = np.arange(140) % 14
    pace = np.repeat(np.random.default_rng(0).uniform(0.02, 0.07, 10), 14)
    log = ro_log(1 / (1 - pace * age * 0.8), noise=0.004)
    log.loc[age == 13, ["Pf (bar)", "Pc (bar)", "Qp (m3/h)", "Qc (m3/h)"]] = 0
    result = client.flux.ro(log, **RO).details
    assert [c.time_min / 1440 for c in result.cleanings] == list(range(14, 140, 14))
    assert "start-up" not in result.left_out


def test_salt_passage_follows_each_rows_flow(client):
    load = np.random.default_rng(0).choice([0.6, 1], 120)
    log = ro_log(load).assign(
        **{"Qp (m3/h)": 75 * load, "Qc (m3/h)": 25 * load, "Cp (mg/L)": 10 / load}
    )
    ratios = (
        client.flux.ro(log, permeate_salinity="Cp", **RO).tables["normalised"].salt_passage_ratio
    )
    assert ratios.tolist() == pytest.approx([1] * 120, abs=0.02)


def test_other_instruments_give_the_same(client):
    log = ro_log(1 + 0.001 * np.arange(60))
    log = log.assign(
        **{"Qf (m3/h)": 100.0, "dP (kPa)": 100.0, "Pa (bara)": log["Pf (bar)"] + 1.01325}
    )
    other = {
        "concentrate_flow": "",
        "feed_flow": "Qf",
        "concentrate_pressure": (),
        "pressure_drop": "dP",
    }
    usual, own = (
        client.flux.ro(log, **RO | given) for given in ({}, other | {"feed_pressure": "Pa"})
    )
    pd.testing.assert_frame_equal(own.tables["normalised"], usual.tables["normalised"])


def test_an_interstage_salinity_replaces_the_mass_balance(client):
    log = two_stages(np.ones(20), np.ones(20)).assign(**{"Cm (mg/L)": 3000.0})
    stage = client.flux.ro(log, interstage_salinity="Cm", **STAGED).details.stages[1]
    assert stage.mean_salinity_mg_l == pytest.approx(mean_salinity_mg_l(3000, 22.5 / 47.5))


@pytest.mark.parametrize("faulty", ["Qf (m3/h)", "Qp (m3/h)", "Qc (m3/h)", "Cc (mg/L)"])
@pytest.mark.parametrize("first_day", [0, 30])
def test_the_sensor_that_spoils_a_balance_is_named_and_left_out(client, faulty, first_day):
    log = ro_log(np.ones(60), noise=0.002).assign(**{"Qf (m3/h)": 100.0, "Cc (mg/L)": 4000.0})
    given = RO | {"feed_flow": "Qf", "concentrate_salinity": "Cc"}
    assert client.flux.ro(log, **given).details.imbalance is None
    log.loc[first_day:, faulty] *= 0.8
    result = client.flux.ro(log, **given)
    assert faulty in result.details.imbalance
    assert flow_of(result).ratio_now == pytest.approx(1, abs=0.01)


def test_events_set_runs_and_baselines_and_show_in_the_report(client, tmp_path):
    day = np.arange(150)
    log = ro_log(np.where(day < 100, 1 + 0.001 * day, 0.8 + 0.001 * (day - 100)))
    events = tmp_path / "events.csv"
    events.write_text(
        "time,event\n2025-02-01,<b>Antiscalant</b> ran out\n2025-04-11,Replacement\n2030-01-01,cleaning\n"
    )
    result = client.flux.ro(log, events=events, **RO)
    assert flow_of(result).ratio_now == pytest.approx(0.802 / 0.849, abs=0.003)
    assert [c.source for c in result.details.cleanings] == ["replacement"]
    assert "1 of the events" in str(result.summary["reading_notes"])
    assert "&lt;b&gt;Antiscalant" in result.write(tmp_path / "out").read_text("utf-8")
    events.write_text("time,event,stage\n2025-04-11,new baseline,3\n")
    with pytest.raises(InputError, match="stage in row 2"):
        client.flux.ro(two_stages(np.ones(150), np.ones(150)), events=events, **STAGED)


def test_the_design_sheet_shows_what_was_lost_before_the_log(client):
    design = [
        f"Pf={10.5 + OSMOTIC_BAR}",
        f"Pc={950 + 100 * OSMOTIC_BAR} kPa",
        "Qp=75",
        "Qc=25",
        "TDS=1 g/L",
    ]
    log = ro_log(np.full(30, 1.25))
    result = client.flux.ro(log, design=design, **RO)
    assert flow_of(result).ratio_now == pytest.approx(0.8)
    assert result.details.upkeep.fouling_share == pytest.approx(2.5 / (13 + OSMOTIC_BAR))
    with pytest.raises(InputError, match="also needs a value for 'TDS"):
        client.flux.ro(log, design=design[:-1], **RO)


def test_the_cheapest_cleaning_by_hand(client, tmp_path):
    # Each day adds 0.02 bar on 2,400 m³, which is 1.667 kWh, or 0.1667 a day at this price.
    log, best_days = ro_log(1 + 0.002 * (np.arange(450) % 200)), np.sqrt(2 * 1000 / 0.1667)
    result = client.flux.ro(log, flow_trigger="40%", **PRICES, **RO)
    upkeep, plan = result.details.upkeep, result.details.upkeep.plan
    assert upkeep.energy_kwh_m3 == pytest.approx(
        log["Pf (bar)"].iloc[-1] / 36 / 0.75 / 0.8, rel=0.002
    )
    assert (plan.run_days, plan.days) == pytest.approx((best_days, best_days - 49), rel=0.02)
    assert (plan.shortest_days, plan.longest_days) == pytest.approx(
        (0.73 * best_days, 1.37 * best_days), rel=0.03
    )
    assert plan.saving_per_year == pytest.approx(
        365.25 * (1000 / 200 + 16.67 - 0.1667 * best_days), rel=0.05
    )
    assert "cheapest to clean on" in result.write(tmp_path).read_text("utf-8")
    early = client.flux.ro(log, **PRICES, **RO)
    assert early.details.upkeep.plan.is_cut_short
    assert early.details.upkeep.plan.days == pytest.approx(
        flow_of(early).days_to_trigger.value, abs=0.1
    )
    assert client.flux.ro(log, **RO).details.upkeep.plan is None


def test_replacement_by_hand(client):
    day = np.arange(330)
    log = ro_log((1 + 0.002 * (day % 60)) / (1 - 0.01 * (day // 60)))
    for given, last_day in (({}, 600), ({"replace_at": "80%"}, 1200)):
        days = client.flux.ro(log, **given, **RO).details.upkeep.days_to_replacement
        assert days.value == pytest.approx(last_day - 329 + 24, rel=0.05)


def test_a_uf_plants_cost_by_hand(client):
    minutes = np.arange(0, 20 * 1440, 60.0)
    log = uf_log(minutes, 50, 0.5 + 0.01 * minutes / 1440)
    upkeep = client.flux.plant(
        log, area="10000 m2", design_permeability="125 LMH/bar", **PRICES, **UF
    ).details.upkeep
    assert (upkeep.energy_kwh_m3, upkeep.fouling_share) == pytest.approx(
        (0.7 / 36 / 0.8, 3 / 7), rel=0.01
    )
    assert upkeep.plan.run_days == pytest.approx(
        np.sqrt(2000 / (12_000 * 0.01 / 36 / 0.8 * 0.1)), rel=0.07
    )
    assert "area" in client.flux.plant(log, **PRICES, **UF).details.upkeep.plan_needs


def test_a_limit_that_was_passed_is_reported(client):
    day = np.arange(960) / 24
    log = uf_log(day * 1440, 50, np.where(day < 20, 0.25 + 0.001 * day**2, 0.25))
    result = client.flux.plant(log, tmp_limit="0.5 bar", **UF)
    assert "first crossed on 2025-01-16" in result.summary["headline"]
    assert result.details.breach.worst == pytest.approx(0.65, abs=0.005)


def test_start_up_is_no_cycle_and_a_stray_row_no_backwash_meter(client):
    row = np.arange(8 * 342)
    into = row % 342
    flux = np.where(into < 330, 20.0, -20.0 * (row % 684 == 335))
    tmp = (0.8 + 0.0001 * into + 0.04 * (into // 6 == 1)) * (into < 330)
    found = client.flux.plant(uf_log(row / 6, flux, tmp), **UF).details
    assert (found.cycle_count, found.cleanings, found.net_recovery) == (8, [], None)


def test_a_timer_or_a_state_shows_cycles_that_the_readings_hide(client):
    minutes = np.arange(600.0)
    log = uf_log(minutes, 20, 0.8)
    timed = client.flux.plant(log.assign(**{"Filtration timer": minutes % 40}), **UF)
    stated = client.flux.plant(
        log.assign(State=np.where(minutes % 40 < 38, "Filtration", "Backwash")), **UF
    )
    assert timed.details.cycle_count == stated.details.cycle_count == 15


def test_steps_of_flux_on_clean_water_are_no_fouling(client):
    minutes = np.arange(240.0)
    flux = 100 + 40 * (minutes // 30)
    result = client.flux.plant(uf_log(minutes, flux, flux / 200 * (1 + flux / 3000)), **UF)
    rate = result.details.irreversible_pct_per_day
    assert rate.low < 0 < rate.high
    assert "%" not in result.summary["headline"]


def test_an_absolute_gauge_is_measured_from_its_reading_at_rest(client):
    row = np.arange(1440)
    on = row % 24 < 14
    log = uf_log(10.0 * row, 20 * on, 1).assign(
        **{"suction (bar)": 0.98 - on * (0.05 + 0.025 * row / 1440)}
    )
    found = client.flux.plant(log, **UF | {"pressure": "suction"}).details
    assert found.permeability_now == pytest.approx(267, rel=0.02)


def test_a_noisy_last_stage_has_its_cleanings_found_and_a_clean_plant_no_alarm(client):
    day, rng = np.arange(168), np.random.default_rng(3)
    noise = {name: rng.normal(1, 0.01, 168) for name in ("Q1 (m3/h)", "Q2 (m3/h)")}
    for second, count in ((1 + 0.0125 * (day % 14), 11), (np.ones(168), 0)):
        log = two_stages(np.ones(168), second)
        result = client.flux.ro(log.assign(**{k: log[k] * v for k, v in noise.items()}), **STAGED)
        assert len(result.details.cleanings) == count
    assert result.summary["headline"].startswith(
        "No trigger is crossed or in sight for the next 30 days"
    )


def test_a_cleaning_may_show_only_in_the_pressure_drop(client):
    log = ro_log(np.ones(150), noise=0.002)
    drop_bar = 0.005 * (np.arange(150) % 60)
    log["Pf (bar)"], log["Pc (bar)"] = (
        log["Pf (bar)"] + drop_bar / 2,
        log["Pc (bar)"] - drop_bar / 2,
    )
    assert [c.time_min / 1440 for c in client.flux.ro(log, **RO).details.cleanings] == [60, 120]


@pytest.mark.parametrize(
    ("days", "factor"), [(slice(50, 53), 1.2), (slice(-1, None), 0.7), (slice(-2, None), 0.5)]
)
def test_an_upset_or_low_last_readings_are_no_cleaning(client, days, factor):
    tmp = 0.4 + 0.002 * np.arange(90)
    tmp[days] *= factor
    found = client.flux.plant(
        uf_log(1440.0 * np.arange(90), 50, tmp), tmp_limit="0.7 bar", **UF
    ).details
    assert (found.cleanings, found.days_to_limit.value) == ([], pytest.approx(61, rel=0.15))


def test_a_cleaning_that_a_gap_hides_makes_no_jump(client):
    day = np.r_[0:60, 110:140].astype(float)
    found = client.flux.plant(
        uf_log(1440 * day, 50, 0.4 + 0.004 * np.where(day < 60, day, day - 45)), **UF
    ).details
    assert (found.regime.name, found.regime.pct_per_day) == ("steady", pytest.approx(1, rel=0.1))
