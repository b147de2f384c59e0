"""What is set aside from a log, what is aligned, and what is refused."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.declared.options import PermeateLogOptions, PressureLogOptions
from retentate.flux_model.domain.logs.pressure_log import PressureLog
from retentate.flux_model.domain.logs.run import Run
from tests.reading import forms
from tests.reading.forms import csv, read
from tests.reading.test_same_result import plant_log
from tests.servers import retentate

PLANT = {"time": "time", "flux": "flux", "pressure": "tmp"}


def saved(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_one_mark_changes_no_forecast_and_the_report_says_where_it_was(tmp_path):
    frame = forms.plant(1, step_min=60, count=300)
    frame.loc[120, "tmp (bar)"] = -9999
    log = saved(tmp_path / "log.csv", csv(forms.tall(frame)))
    options = ["--time", "time", "--flux", "flux", "--pressure", "tmp", "--tmp-limit", "1 bar"]
    printed = retentate("flux", "plant", log, *options, "--out", tmp_path / "out").stdout
    summary = json.loads((tmp_path / "out/result.json").read_text())
    assert summary["irreversible_pct_per_day"]["value"] == pytest.approx(2.4, abs=0.1)
    assert summary["days_to_limit"]["value"] == pytest.approx(29.2, rel=0.06)
    assert [(e["column"], e["count"], e["rows"]) for e in summary["set_aside"]] == [
        ("TMP", 1, [422])
    ]
    assert "row 422 of log.csv" in printed
    assert "row 422 of log.csv" in (tmp_path / "out/report.html").read_text()


def test_every_analysis_of_a_log_sets_marks_and_spikes_aside(client):
    minutes = np.arange(120.0)
    tmp = 0.5 + 0.5 * (minutes // 30)
    clean = pd.DataFrame(
        {"time (min)": minutes, "flux (LMH)": 100 * tmp, "tmp (bar)": tmp, "T (°C)": 20.0}
    )
    spoilt = clean.copy()
    spoilt.loc[40, "flux (LMH)"], spoilt.loc[70, "tmp (bar)"] = -9999, 60
    for result in (
        client.flux.permeability(spoilt, **PLANT),
        client.flux.steps(spoilt, **PLANT),
        client.flux.train(spoilt, target="flux", inputs=["tmp"], time="time"),
    ):
        assert [entry["rows"] for entry in result.summary["set_aside"]] == [[42], [72]]
    spoilt.loc[10, "T (°C)"] = -40
    found = client.flux.permeability(spoilt, temperature="T", **PLANT).summary
    assert found["permeability_20c_lmh_bar"]["value"] == pytest.approx(100)


def test_real_extremes_are_kept():
    frame = forms.plant(0, step_min=1)
    frame.loc[::40, ["flux (LMH)", "tmp (bar)"]] = [-200, -1.8]  # backwashes of one reading
    assert len(plant_log(csv(frame)).flux) == len(frame)
    steep = pd.DataFrame(
        {"t (min)": np.arange(30), "J (LMH)": 999 / np.sqrt(1 + 7.0 * np.arange(30))}
    )
    steep["J (LMH)"] *= 2
    assert not Run(read(csv(steep)), PermeateLogOptions(time="t", flux="J")).table.set_aside
    passing = pd.DataFrame({"t (min)": np.arange(30), "m (g)": 111.0 * np.arange(30)})
    assert not Run(
        read(csv(passing)), PermeateLogOptions(time="t", mass="m", area_m2=1)
    ).table.set_aside


def test_a_long_gap_in_one_tag_is_not_bridged():
    frame = forms.plant(0)
    rows = forms.own_rows(frame, np.random.default_rng(0))
    silent = rows["tmp (bar)"].notna() & rows.time.between(frame.time[100], frame.time[200])
    log = plant_log(csv(rows[~silent]))
    assert log.tmp == pytest.approx(frame["tmp (bar)"].drop(range(100, 200)))


def test_a_tag_that_is_logged_on_change_holds_its_value():
    frame = forms.plant(0, step_min=1)
    relaxing = np.arange(len(frame)) % 10 >= 8
    frame["flux (LMH)"], frame["tmp (bar)"] = 60.0 * ~relaxing, frame["tmp (bar)"] * ~relaxing
    frame["state"] = np.where(relaxing, "Relax", "Run")
    changes = frame.assign(
        **{n: frame[n].where(frame[n] != frame[n].shift()) for n in ("flux (LMH)", "state")}
    )
    log = PressureLog(read(csv(changes)), PressureLogOptions(**PLANT), "state")
    assert log.flux == pytest.approx(frame["flux (LMH)"])
    assert log.status.values.tolist() == relaxing.tolist()


def test_a_setting_that_is_typed_once_a_step_holds(client):
    minutes = np.arange(100.0)
    flux = 20.0 * (1 + minutes // 20)
    tmp = flux / 100 + 0.002 * (minutes % 20) * (flux > 70)
    full = pd.DataFrame({"time (min)": minutes, "flux (LMH)": flux, "tmp (bar)": tmp})
    typed = full.assign(**{"flux (LMH)": full["flux (LMH)"].where(minutes % 20 == 0)})
    assert client.flux.steps(typed, **PLANT).summary["critical_flux"] == {"above": 60, "below": 80}
    typed = full.assign(**{"tmp (bar)": np.where(minutes % 20, np.nan, flux / 100)})
    found = client.flux.permeability(typed, **PLANT).summary
    assert found["permeability_lmh_bar"]["value"] == pytest.approx(100)


def test_the_days_to_a_limit_count_from_the_end_of_the_log(client):
    frame = forms.plant(0, step_min=60, count=300)
    frame.loc[200:, "tmp (bar)"] = -9999
    days = client.flux.plant(frame, tmp_limit="1 bar", **PLANT).summary["days_to_limit"]
    assert days["value"] == pytest.approx(29.2, rel=0.06)


def test_empty_lines_in_a_log_with_no_clock_are_not_guessed_at():
    lines = [f"{grams} g" if n % 5 else "" for n, grams in enumerate(forms.weights(0))]
    with pytest.raises(InputError, match="empty or skipped lines after row 5"):
        Run(read("\n".join(lines)), PermeateLogOptions(interval_min=1 / 6, area_m2=1))


def test_an_absolute_pressure_that_may_be_a_difference_is_refused():
    with pytest.raises(InputError, match="passes through one atmosphere"):
        plant_log(forms.in_unit(forms.plant(0), "bara", 1, 0.44))


def test_a_tall_table_trains_like_a_wide_one(client):
    frame = forms.plant(0, count=60)
    rows = forms.tall(forms.own_rows(frame, np.random.default_rng(0))).dropna()
    assert client.flux.train(rows, target="tmp", inputs=["flux"], time="time").summary["rows"] == 60


def test_of_many_tags_on_their_own_clocks_those_in_use_are_kept(client):
    frame = forms.plant(0).assign(**{"water (°C)": 20})
    count = np.arange(20_000)
    times = frame.time[0] + pd.to_timedelta(count, "s")
    others = pd.DataFrame({"tag": [f"XV{n % 200}" for n in count], "time": times, "value": 1.0})
    rows = pd.concat([forms.tall(frame), others])
    found, wide = (client.flux.plant(data, temperature="water", **PLANT) for data in (rows, frame))
    assert found.summary["trend"] == wide.summary["trend"]
    assert list(client.data.frame(found.summary["inputs"][0])) == ["time", "FLUX", "TMP", "WATER"]


def test_a_reading_of_bad_quality_is_set_aside():
    rows = forms.tall(forms.plant(0)).assign(quality=192)
    rows.loc[450, ["value", "quality"]] = [0.9, 24]
    assert plant_log(csv(rows)).tmp.max() < 0.7


TWO_TRAINS = pd.concat([forms.plant(0).assign(train="A"), forms.plant(1).assign(train="B")])
TWO_RUNS = pd.DataFrame({"flux (LMH)": np.r_[60:30:-1, 70:40:-1], "tmp (bar)": 1})
SECONDS = np.tile(np.arange(30) * 80, 2)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (TWO_TRAINS, "several runs"),
        (TWO_TRAINS.drop(columns="train"), "goes back at row 402"),
        (TWO_TRAINS.sort_values("time"), "column 'train' tells apart"),
        (
            TWO_TRAINS.assign(
                time=TWO_TRAINS.time + pd.to_timedelta(20 * (TWO_TRAINS.train == "B"), "s")
            ).sort_values("time"),
            "column 'train' tells apart",
        ),
        (forms.tall(TWO_TRAINS.drop(columns="train")), "goes back at row 402"),
        (TWO_RUNS.assign(**{"time (s)": SECONDS}), "goes back at row 32"),
        (
            TWO_RUNS.assign(time=pd.to_datetime(SECONDS, unit="s").strftime("%H:%M:%S")),
            "goes back at row 32",
        ),
    ],
)
def test_several_runs_in_one_file_are_not_merged(frame, message):
    with pytest.raises(InputError, match=message):
        plant_log(csv(frame))


def test_a_folder_of_files_is_one_log(client, tmp_path):
    frame = forms.plant(0, "2025-06-08", 60, 200)
    for day, rows in frame.groupby(frame.time.dt.day):
        # Each file repeats the next one's first row, and most dates alone would be ambiguous.
        text = csv(frame[rows.index[0] : rows.index[-1] + 2], date_format="%d/%m/%Y %H:%M")
        saved(tmp_path / f"logs/export {99 - day}.csv", text)
    saved(tmp_path / "logs/readme.txt", "Train 2\nAsk the lab\n")
    whole = client.flux.plant(frame, **PLANT).summary
    for _ in range(2):  # the first report is no part of the log
        result = client.flux.plant(str(tmp_path / "logs"), **PLANT)
        result.write(tmp_path / "logs/out")
        assert result.summary["trend"] == whole["trend"]
        assert result.summary["inputs"] == ["logs@1"]
    path = tmp_path / "logs/export 88.csv"
    path.write_text(path.read_text().replace("03:00,", "03:00,6..", 1))
    with pytest.raises(InputError, match=r"Row 5 of export 88.csv has '6\.\."):
        client.flux.plant(tmp_path / "logs", **PLANT)


def test_a_folder_may_have_a_file_for_each_tag(client, tmp_path):
    frame = forms.plant(0)
    for name in ("flux (LMH)", "tmp (bar)"):
        saved(tmp_path / f"tags/{name}.csv", csv(frame[["time", name]]))
    found, whole = (client.flux.plant(data, **PLANT).summary for data in (tmp_path / "tags", frame))
    assert found["trend"] == whole["trend"]


def test_a_folder_of_separate_runs_is_refused(client, tmp_path):
    for hour in (9, 14):
        times = pd.date_range(f"2025-06-14 {hour}:00", periods=121, freq="10s")
        saved(
            tmp_path / f"runs/{hour}.csv",
            csv(pd.DataFrame({"time": times, "m (g)": forms.weights(hour)})),
        )
    with pytest.raises(InputError, match=r"14\.csv starts 280 min after 9\.csv"):
        client.flux.fit(tmp_path / "runs", time="time", mass="m", area="10 cm2")


def test_typed_times_are_local_after_a_clock_change():
    frame = forms.plant(0, "2025-10-25", 30, 144)
    local = frame.time.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    for times, zone in (
        (local.dt.tz_localize(None), ""),
        (local.dt.tz_localize(None), "europe/berlin"),
        (local.astype(str), ""),
    ):
        table = read(csv(frame.assign(time=times)), time_zone=zone)
        log = PressureLog(table, PressureLogOptions(**PLANT, start="2025-10-27 01:00"))
        assert log.tmp == pytest.approx(frame["tmp (bar)"][96:])


@pytest.mark.parametrize(
    ("zone", "message"),
    [
        ("Europe/Berlin", "row 54 of log.csv does not exist"),
        ("Europe/Berlim", "Did you mean 'Europe/Berlin'"),
    ],
)
def test_a_zone_that_does_not_fit_is_refused(zone, message):
    with pytest.raises(InputError, match=message):
        read(csv(forms.plant(0, "2025-03-29")), time_zone=zone)


@pytest.mark.parametrize("form", ["%Y%m%d%H%M%S", "%d%b%y-%Hh%M", "%H.%M %j/%Y"])
def test_any_other_time_is_read_by_its_format(form):
    frame = forms.plant(0)
    table = read(csv(frame, date_format=form), time_format=form)
    assert table.column("time").values.to_pylist() == frame.time.tolist()


def test_portions_that_were_weighed_apart_are_not_taken_for_a_feed():
    grams = np.diff(forms.weights(0)) * np.random.default_rng(0).normal(1, 0.03, 120)
    for name, values in (
        ("weight (g)", grams),
        ("reading (g)", np.sort(grams)[::-1]),
        ("permeate (g)", 500 - grams.cumsum()),
    ):
        with pytest.raises(InputError, match="falls"):
            Run(
                read(csv(pd.DataFrame({name: values}))),
                PermeateLogOptions(interval_min=1 / 6, area_m2=1),
            )


def test_a_flux_that_no_membrane_has_points_at_the_units():
    table = read(csv(pd.DataFrame({"day (d)": np.arange(30), "total (ML)": 1.5 * np.arange(30)})))
    with pytest.raises(InputError, match="Check the unit of that column"):
        assert Run(table, PermeateLogOptions(time="day", volume="total", area_m2=2600)).kept


def test_days_that_were_exported_again_with_other_values_count_once():
    frame = forms.plant(0)
    again = frame[144:150].assign(**{"tmp (bar)": frame["tmp (bar)"] + 0.01 * (frame.index < 148)})
    log = plant_log(csv(pd.concat([frame[:150], again, frame[150:]])))
    assert log.tmp.tolist() == frame["tmp (bar)"].tolist()
    assert "6 rows counted only once" in log.table.notes[0]
    assert "In 4 of them the readings differ" in log.table.notes[0]


@pytest.mark.parametrize(("day", "count"), [("2025-10-25", 48), ("2025-10-26", 98)])
def test_a_date_that_ends_a_stretch_includes_its_day(day, count):
    """The second day has 25 hours."""
    frame = forms.plant(0, "2025-10-24 22:00", 30, 144)
    local = frame.time.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    table = read(csv(frame.assign(time=local)), time_zone="Europe/Berlin")
    assert len(PressureLog(table, PressureLogOptions(**PLANT, until=day)).tmp) == count
    assert (
        len(Run(table, PermeateLogOptions(time="time", flux="flux", until=day)).readings) == count
    )


def test_a_soft_line_break_in_a_name_does_not_spoil_a_figure(client, tmp_path):
    runs = [
        pd.DataFrame({"run": f"{name}\v{n}", "t (min)": np.arange(20), "J\x02 (LMH)": flux})
        for name, rate in (("PES\x01", 0.1), ("PVDF", 0.2))
        for n in (1, 2)
        for flux in [(100 + n) / np.sqrt(1 + rate * n**0.1 * np.arange(20))]
    ]
    client.flux.compare(pd.concat(runs), time="t", flux="J", group="run").write(tmp_path / "out")
    assert ElementTree.parse(tmp_path / "out/runs.svg").getroot().tag.endswith("svg")
