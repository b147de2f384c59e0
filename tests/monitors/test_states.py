"""States, alerts, settings and events."""

import time

import numpy as np
import pandas as pd
import pytest

from retentate.client import Client
from retentate.core.errors import InputError
from retentate.flux_model.monitors import analysis
from tests.monitors.trains import fouling, hourly, started, webhook


def test_the_most_urgent_come_first_and_old_readings_are_stale(client):
    for name, days in (("a", 40), ("b", 92), ("c", 105)):
        started(client, fouling(days), name)
    started(client, fouling(105, ends=pd.Timestamp.now() - pd.Timedelta("30h")), "d")
    found = [(own.name, own.state, own.outlook) for own in client.monitors.all()]
    assert found == [
        ("c", "due", "due"),
        ("b", "due soon", "due soon"),
        ("d", "stale", "due"),
        ("a", "ok", "ok"),
    ]


def test_a_weekly_log_is_stale_only_after_five_weeks(client):
    for name, ago in (("a", "30D"), ("b", "36D")):
        started(client, fouling(71, ends=pd.Timestamp.now() - pd.Timedelta(ago))[::-168], name)
    assert {own.name: own.state == "stale" for own in client.monitors.all()} == {
        "a": False,
        "b": True,
    }


def test_a_value_that_hovers_at_the_limit_does_not_flap_and_a_cleaning_ends_it(client):
    days = np.arange(24 * 80) / 24
    tmp_bar = np.where(days < 40, 0.2 + 0.005 * days, 0.398 + 0.008 * np.sin(2 * np.pi * days / 6))
    log = hourly(np.where(days < 70, tmp_bar, 0.2))
    started(client, log[: 24 * 20])
    outlooks = []
    for day in range(20, 80, 2):
        client.monitors.append("uf", log[24 * day : 24 * (day + 2)])
        outlooks.append(client.monitors.all()[0].outlook)
    assert [own for n, own in enumerate(outlooks) if own not in outlooks[n - 1 : n]] == [
        "ok",
        "due soon",
        "due",
        "ok",
    ]
    first = client.monitors.get("uf").forecasts[0]
    assert (first.outcome, first.outcome_days) == (
        "crossed",
        pytest.approx(first.days_left.value, abs=6),
    )


def test_a_crossing_is_dated_by_the_readings_since_the_last_cleaning(client):
    log = hourly(0.2 + 0.01 * (np.arange(24 * 56) / 24 % 30))
    started(client, log[: 24 * 5])
    client.monitors.append("uf", log)
    [monitor] = client.monitors.all()
    assert abs(pd.Timestamp(monitor.due_date) - log.time[24 * 50]) < pd.Timedelta("30h")


def test_a_failed_analysis_is_never_ok_and_keeps_the_last_forecast(client, monkeypatch):
    log = fouling(40)
    before = started(client, log[:-1])
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "analyse_cycles", lambda *_: 1 / 0)
        client.monitors.append("uf", log[-1:])
    [after] = client.monitors.all()
    assert (before.state, after.state, after.days_left) == ("ok", "stale", before.days_left)
    assert "ZeroDivisionError" in after.error
    assert client.monitors.update("uf").state == "ok"


def test_settings_and_events_change_the_answer_and_a_slip_changes_nothing(client):
    log = fouling(80)
    assert started(client, log).state == "ok"
    assert client.monitors.set("uf", warn_within="30 d").state == "due soon"
    assert client.monitors.set("uf", tmp_limit="0.3 bar").state == "due"
    assert client.monitors.set("uf", "uf", warn_within="14 d").state == "ok"
    for slip in ({"tmp_limit": "3 kg"}, {"flux": "nothing"}, {"colour": "red"}, {"every": "2 d"}):
        with pytest.raises(InputError):
            client.monitors.set("uf", **slip)
    day = log.time[24 * 40].date()
    for event in ("cleaning", "cleaning", "<b>new pump</b>"):
        client.monitors.record("uf", event, time=day)
    found = client.monitors.analysis("uf").details
    assert (len(found.cleanings), [own.event for own in found.events]) == (1, ["<b>new pump</b>"])
    client.monitors.record("uf", "cleaning", time=day, retract=True)
    assert not client.monitors.analysis("uf").details.cleanings
    with pytest.raises(InputError, match="already"):
        client.monitors.add("uf", "uf")


def test_one_change_gives_one_alert_which_is_tried_again_and_hides_its_address(
    tmp_path, monkeypatch, caplog
):
    log = fouling(105, ends=pd.Timestamp.now())
    caplog.set_level("DEBUG")
    with webhook() as steady, webhook() as shaky:
        monkeypatch.setenv("RETENTATE_ALERT_URLS", f"{steady.address} {shaky.address}")
        monkeypatch.setenv("RETENTATE_INBOX_SWEEP_S", "1")
        shaky.refusals = 1
        with Client(home=tmp_path) as client:
            started(client, log[: 24 * 40])
            client.monitors.append("uf", log)
            [change] = client.monitors.get("uf").changes
            assert change.delivery == "Sending to address 2 failed, and will be tried again."
        time.sleep(1)
        with Client(home=tmp_path) as client:
            client.monitors.append("uf", log)
            assert client.monitors.get("uf").changes[0].delivery == "Sent."
    assert steady.heard == shaky.heard == ["uf is due"]
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"s3cr3t" not in stored + caplog.text.encode()
