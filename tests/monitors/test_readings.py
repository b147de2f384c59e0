"""Each reading counts once, and the answer is that of the whole log."""

import json

import numpy as np
import pandas as pd
import pytest

from retentate.core.errors import InputError
from retentate.simulate.plant_family import ro_train
from tests.monitors.trains import PLANT, fouling, metrics, started
from tests.servers import retentate


@pytest.mark.parametrize("seed", range(3))
def test_late_repeated_and_overlapping_readings_give_the_whole_logs_answer(client, seed):
    log, rng = fouling(70, seed=seed), np.random.default_rng(seed)
    started(client, log[:500])
    lots = [
        log[max(first - rng.integers(200), 0) : first + 300] for first in range(500, len(log), 300)
    ]
    for number in rng.permutation([*range(len(lots)), 1]):
        lot = lots[number].sample(frac=1, random_state=seed)
        for columns in ([0, 1], [0, 2]) if number % 2 else ([0, 1, 2],):
            client.monitors.append("uf", lot.iloc[:, columns])
    [monitor], whole = client.monitors.all(), client.flux.plant(log, **PLANT)
    assert (monitor.readings, monitor.last_reading) == (len(log), log.time.max().isoformat())
    assert (monitor.headline, monitor.state) == (whole.summary["headline"], "ok")
    assert (
        monitor.days_left.value == whole.details.days_to_limit.value == pytest.approx(30, rel=0.2)
    )
    pd.testing.assert_frame_equal(client.monitors.readings("uf"), log, check_dtype=False)


def test_an_ro_train_by_command(tmp_path):
    log, env = (
        ro_train(1, losses=(0.03, 0.09), days=120),
        {"RETENTATE_HOME": str(tmp_path / "home")},
    )
    log["date"] += pd.Timestamp.now().normalize() - log.date.max()
    for name, rows in (("first", log[:60]), ("later", log[50:]), ("whole", log)):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    options = ["--time", "date", "--feed-salinity", "feed TDS", "--concentrate-flow", "concentrate"]
    for n in (1, 2):
        options += ["--feed-pressure", f"feed {n}", "--concentrate-pressure", f"concentrate {n}"]
        options += ["--permeate-flow", f"permeate {n}"]
    retentate(
        "flux", "ro", tmp_path / "first.csv", *options, "--until", str(log.date[55].date()), env=env
    )
    retentate("monitor", "add", "ro 1", "--like", "first", "--warn-within", "30 d", env=env)
    retentate("monitor", "append", "ro 1", tmp_path / "later.csv", env=env)
    [monitor] = json.loads(retentate("monitor", "list", "--json", env=env).stdout)
    whole = json.loads(
        retentate("flux", "ro", tmp_path / "whole.csv", *options, "--json", env=env).stdout
    )
    assert (monitor["name"], monitor["readings"], monitor["state"]) == ("ro 1", 120, "due soon")
    assert monitor["days_left"] == whole["stages"][1]["measures"][0]["days_to_trigger"]
    retentate("monitor", "show", "ro 1", "--out", tmp_path / "out", env=env)
    assert whole["headline"] in (tmp_path / "out/report.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "out/readings.csv")) == 120


def test_the_later_value_wins_in_any_unit_but_a_gap_or_a_mark_replaces_none(client, tmp_path):
    started(client, log := fouling(10))
    rows = zip(log.time[-3:], ("250", "", "Bad Input"), strict=True)
    (tmp_path / "a.csv").write_text(
        "time,flux (LMH),tmp (mbar)\n" + "".join(f"{t},41,{p}\n" for t, p in rows)
    )
    client.monitors.append("uf", tmp_path / "a.csv")
    last = client.monitors.readings("uf")[-3:]
    assert last["flux (LMH)"].tolist() == [41] * 3
    assert last["tmp (bar)"].tolist() == [0.25, *log["tmp (bar)"][-2:]]


def test_bad_readings_are_set_aside_and_block_nothing(client, tmp_path):
    log = fouling(12)
    started(client, log[:-24])
    lines = log[-24:].to_csv(index=False).splitlines()
    lines[3:3] = [
        "2O27-01-01 00:00:00,40,0.2",
        "2099-01-01 00:00:00,40,0.2",
        "1970-01-01 00:00:00,40,0.2",
    ]
    (tmp_path / "a.csv").write_text("\n".join([*lines, "1995-01-01 00:00:00,40,0.2"]))
    appended = client.monitors.append("uf", tmp_path / "a.csv")
    assert (appended.rows, len(appended.set_aside)) == (25, 3)
    details = client.monitors.get("uf")
    assert (details.monitor.state, details.monitor.error) == ("ok", "")
    assert "It has no time that can be read." in [lot.reason for lot in details.set_aside]
    with pytest.raises(InputError, match="needs the column 'time'"):
        client.monitors.append("uf", pd.DataFrame({"a": [1.0], "b": [2.0]}))
    with pytest.raises(InputError, match="cannot be converted"):
        client.monitors.append("uf", log.rename(columns={"tmp (bar)": "tmp (kg)"}))


def test_a_days_file_is_read_as_the_long_one_was(client, tmp_path):
    log = fouling(40, ends="2025-03-02 23:00")
    for name, rows in (("long", log[:-24]), ("day", log[-24:].round(3))):
        rows.to_csv(
            tmp_path / f"{name}.csv",
            index=False,
            sep=";",
            decimal=",",
            date_format="%d/%m/%Y %H:%M",
        )
    started(client, tmp_path / "long.csv")
    client.monitors.append("uf", tmp_path / "day.csv")
    assert client.monitors.all()[0].last_reading == "2025-03-02T23:00:00"
    assert client.monitors.readings("uf")["flux (LMH)"].max() < 41


@pytest.mark.parametrize("zone", ["", "Europe/Berlin"])
def test_the_hour_that_occurs_twice_keeps_both_its_readings(client, tmp_path, zone):
    log = fouling(40)
    log["time"] = pd.date_range(
        "2024-10-01", periods=len(log), freq="10min", tz="Europe/Berlin"
    ) + pd.Timedelta("22D")
    log["time"] = log.time.dt.tz_localize(None)
    for name, rows in (("first", log[:400]), ("rest", log[300:]), ("whole", log)):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    started(client, tmp_path / "first.csv", time_zone=zone)
    for _ in range(2):
        client.monitors.append("uf", tmp_path / "rest.csv")
    whole = client.data.frame(tmp_path / "whole.csv", time_zone=zone).reset_index(drop=True)
    pd.testing.assert_frame_equal(client.monitors.readings("uf"), whole)
    assert client.monitors.all()[0].last_reading.startswith(log.time.iloc[-1].isoformat())


def test_telegrafs_json_in_each_of_its_forms(client, tmp_path):
    log = fouling(10)
    started(client, log[:-6])
    rows = metrics(log[-6:])
    in_ms = json.loads(rows[2])
    in_ms["timestamp"] *= 1000
    bad = json.loads(rows[5])
    bad["fields"]["Quality"] = "StatusBadCommunicationError (0x80050000)"
    lines = [
        rows[0],
        "{oops",
        rows[1],
        json.dumps(in_ms),
        f'{{"metrics": [{rows[3]}, {rows[4]}]}}',
        json.dumps(bad),
    ]
    (tmp_path / "a.json").write_text("\n".join(lines))
    assert len(client.monitors.append("uf", tmp_path / "a.json").set_aside) == 2
    pd.testing.assert_frame_equal(client.monitors.readings("uf"), log[:-1], check_dtype=False)
