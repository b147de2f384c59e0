"""`flux fit` and `flux permeability` through the client, against known answers."""

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError

MINUTES = np.arange(0, 61.0, 2)
# Standard blocking with Vmax = 2 J0 / k = 1000 L/m².
BLOCKING = pd.DataFrame({"t (min)": MINUTES, "J (LMH)": 600 / (1 + 0.01 * MINUTES) ** 2})


def test_practical_answers_match_the_closed_forms(client):
    summary = client.flux.fit(
        BLOCKING.assign(**{"Cp (mg/L)": 50.0}),
        time="t",
        flux="J",
        area="0.01 m2",
        pressure="200 kPa",
        temperature="40 degC",
        thresholds=["25%", "200 LMH"],
        volume_times=["100 min"],
        batch_volume="1 m3",
        batch_time="100 min",
        clean_permeability="400 LMH/bar",
        rinsed_permeability="200 LMH/bar",
        feed_concentration="1 g/L",
        permeate_concentration="Cp",
        feed_volume="5 L",
    ).summary
    times = [row["time_min"]["value"] for row in summary["thresholds"]]
    assert times == pytest.approx([100, 73.2], rel=0.01)
    assert summary["volumes"][0]["volume_l_m2"]["value"] == pytest.approx(500, rel=0.005)
    assert summary["capacity"]["vmax_l_m2"]["value"] == pytest.approx(1000, rel=0.005)
    assert summary["sizing"]["area_m2"]["value"] == pytest.approx(2, rel=0.005)
    first, last = summary["first"], summary["last"]
    assert first["permeability_20c_lmh_bar"] == pytest.approx(300 * 0.6527 / 1.0016, rel=0.002)
    assert last["normalised_flux"] == pytest.approx(1 / 1.6**2, rel=1e-3)
    assert last["rejection"] == pytest.approx(1 - 0.05 * 1.25 / (5 - 0.05 * 3.75), rel=1e-4)
    assert last["concentration_factor"] == pytest.approx(5 / (5 - 3.75), rel=0.005)
    total = 2e5 / (0.6527e-3 * 600 / 1.6**2 / 3.6e6)
    membrane = 1e5 / (1.0016e-3 * 400 / 3.6e6)
    assert list(summary["resistances"].values()) == pytest.approx(
        [total, membrane, total - membrane, total - 2 * membrane, membrane], rel=0.003
    )


CLOCK = pd.Timestamp("2024-06-20 23:30") + pd.to_timedelta(MINUTES, "min")
J = BLOCKING["J (LMH)"]
VOLUME_ML = 1e4 * MINUTES / (100 + MINUTES)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"t": MINUTES / 60, "J": J / 1.697743}, {"flux": "J", "units": {"t": "h", "J": "gfd"}}),
        ({"t": CLOCK.strftime("%H:%M"), "Q (mL/min)": J / 6}, {"flux": "Q"}),
        ({"t": CLOCK[::-1], "V (mL)": VOLUME_ML[::-1]}, {"volume": "V"}),
        ({"t": CLOCK, "m (g)": 1.1 * VOLUME_ML}, {"mass": "m", "density": "1100 kg/m3"}),
        ({"t": CLOCK.tz_localize("Europe/Oslo"), "J_lmh": J}, {"flux": "J_lmh", "until": "00:20"}),
    ],
)
def test_the_same_run_in_other_forms_gives_the_same_model(client, columns, options):
    model = client.flux.fit(pd.DataFrame(columns), time="t", area="100 cm2", **options)
    predicted = client.predict(model, pd.DataFrame({"time_min (h)": [0.5, 1.5]}))
    assert predicted.flux_lmh.tolist() == pytest.approx([600 / 1.3**2, 600 / 1.9**2], rel=0.01)
    assert predicted.extrapolated.tolist() == [False, True]


def test_time_counts_from_the_given_start(client, cake_log):
    model = client.flux.fit(cake_log, time="date", mass="weight", area="10 cm2", start="09:10")
    flux = model.tables["flux"]
    assert flux.time_min[0] == 0.5
    assert flux.flux_lmh.tolist() == pytest.approx(
        1500 / np.sqrt(2 + 0.1 * flux.time_min), rel=0.02
    )
    many = client.predict(model, pd.DataFrame({"time_min": np.linspace(0, 40, 45_000)}))
    assert len(many) == 45_000
    assert many.volume_l_m2.iloc[-1] == pytest.approx(500 * (6**0.5 - 2**0.5), rel=0.005)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (BLOCKING.set_axis(["t (min)", "J"], axis=1), {}, "has no unit"),
        (BLOCKING.head(4), {}, "only 4 usable"),
        (BLOCKING.assign(**{"J (LMH)": 0.0}), {}, "only 0 usable"),
        (pd.concat([BLOCKING, BLOCKING]), {}, "Time goes back at row 33"),
        (BLOCKING, {"start": "2 h"}, "runs from 0 min to 60 min"),
        (BLOCKING, {"start": "2024-06-20 13:44"}, "does not suit"),
        (BLOCKING, {"temperature": "22 K"}, "at least 0 and at most 100"),
        (BLOCKING, {"batch_volume": "1 L"}, "needs `batch_time`"),
        (BLOCKING, {"units": {"J": "L/h"}}, "`area="),
        (BLOCKING, {"units": {"Flux": "LMH"}}, "no column 'Flux'"),
    ],
)
def test_bad_requests_are_explained_and_store_no_model(client, frame, options, message):
    with pytest.raises(InputError, match=message):
        client.flux.fit(frame, time="t", flux="J", **options)
    assert client.models.all() == []


def test_permeability_from_a_pressure_column_or_a_table_of_steps(client):
    pressure_bar = np.repeat([0.5, 1.0, 2.0, 1.5], 240)
    grams = np.cumsum(800 * (pressure_bar - 0.1)) / 3600 * 0.9982
    log = pd.DataFrame({"t (s)": range(960), "m (g)": grams, "P (bar)": pressure_bar})
    steps = pd.DataFrame({"start (min)": [1, 5, 9], "Pressure (kPa)": [50, 100, 200]})
    for options in ({"pressure": "P"}, {"steps": steps}):
        result = client.flux.permeability(log, time="t", mass="m", area="10 cm2", **options)
        assert result.summary["permeability_lmh_bar"]["value"] == pytest.approx(800, rel=0.002)
        assert result.summary["intercept_lmh"] == pytest.approx(-80, abs=2)


WARNER = {"mass": "Weight", "area": "3.77 cm2", "temperature": "22 degC"}


def test_the_three_real_fibres(client, reference_data):
    errors, inside = [], []
    for channel, ends in enumerate([(3234, 1783), (3378, 1614), (2766, 1294)]):
        path = reference_data / f"tables/warner_hf_loadcell/flux_decline/Channel_{channel}.csv"
        options = {"time": "Date", "units": {"Weight": "g"}, "start": "2024-06-20 13:44", **WARNER}
        whole = client.flux.fit(path, until="2024-06-20 14:45", **options).tables["flux"]
        assert whole.flux_lmh.iloc[[0, -1]].tolist() == pytest.approx(ends, rel=0.03)
        later = whole[whole.time_min > 30].reset_index(drop=True)
        forecast = client.predict(client.flux.fit(path, until="14:14", **options), later)
        errors.append((forecast.flux_lmh / later.flux_lmh - 1).abs().mean())
        inside.append(later.flux_lmh.between(forecast.flux_lmh_low, forecast.flux_lmh_high).mean())
    assert np.mean(errors) < 0.02
    assert np.mean(inside) > 0.85


def test_the_real_pressure_steps(client, reference_data):
    folder = reference_data / "tables/warner_hf_loadcell/permeance"
    result = client.flux.permeability(
        folder / "Channel_0.csv",
        steps=folder / "test_conditions.csv",
        time="Time",
        units={"Weight": "g", "Pressure": "psi"},
        **WARNER,
    )
    assert result.summary["permeability_lmh_bar"]["value"] == pytest.approx(1230, rel=0.03)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"t": (CLOCK + pd.Timedelta("13h")).strftime("%I:%M")}, {}),
        ({"Date": ["2024-06-20"] + [""] * 30, "t": CLOCK.strftime("%H:%M")}, {}),
        ({"t (mm:ss)": [f"{m:.0f}:00" for m in MINUTES]}, {"until": "50:00"}),
        ({"t (s)": 1.7e9 + 60 * MINUTES}, {"start": "0 min", "until": "50 min"}),
    ],
)
def test_clocks_that_wrap_or_start_far_from_zero(client, columns, options):
    model = client.flux.fit(pd.DataFrame(columns | {"J (LMH)": J}), time="t", flux="J", **options)
    assert model.tables["flux"].time_min.tolist() == list(MINUTES[: 26 if options else None])


def test_no_permeate_is_invented_before_the_first_reading(client):
    model = client.flux.fit(BLOCKING, time="t", flux="J", start="-30 min", volume_times="90 min")
    assert model.summary["volumes"][0]["volume_l_m2"]["value"] == pytest.approx(375, rel=0.01)
    assert "assumes that nothing flowed" in model.summary["cautions"][0]


def test_a_mistyped_year_is_refused(client):
    stamps = list(CLOCK.astype(str))
    stamps[7] = stamps[7].replace("2024", "2025")
    with pytest.raises(InputError, match="row 9"):
        client.flux.fit(pd.DataFrame({"t": stamps, "J (LMH)": J}), time="t", flux="J")


@pytest.mark.parametrize(
    ("levels", "lengths", "noise"),
    [
        ([1, 2, 3, 4], [40, 40, 50, 400], 0.04),
        ([55, 56, 57, 58], [30] * 4, 0.05),
        ([1, 2, 4], [1] * 3, 0),
    ],
)
def test_every_pressure_step_counts_once(client, levels, lengths, noise):
    pressure = np.repeat(levels, lengths)
    gauge = pressure + np.random.default_rng(0).normal(0, noise, len(pressure))
    log = pd.DataFrame({"t_min": range(len(gauge)), "J_lmh": 100 * pressure, "P_bar": gauge})
    steps = client.flux.permeability(log, time="t_min", flux="J_lmh", pressure="P_bar").tables[
        "steps"
    ]
    assert steps.pressure_bar.tolist() == pytest.approx(levels, abs=0.03)


def test_a_salt_that_is_given_as_a_quantity_concentrates_with_the_feed(client):
    left_ml, rows = 200.0, []
    while left_ml > 60:
        rows.append((len(rows) / 4, 200 - left_ml))
        left_ml -= 8 * (10 - 0.95 * 1.668 * (200 / left_ml) ** 0.95) * 1.46 / 240
    result = client.flux.fit(
        pd.DataFrame(rows, columns=["t (min)", "V (mL)"]),
        time="t",
        volume="V",
        area="14.6 cm2",
        pressure="10 bar",
        feed_volume="200 mL",
        feed_concentration="2000 mg/L",
        permeate_concentration="100 mg/L",
        molar_mass="58.44 g/mol",
    )
    assert result.tables["flux"].permeability_lmh_bar.to_numpy() == pytest.approx(8, rel=0.02)
