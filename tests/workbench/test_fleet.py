"""The fleet and a train's page, in a browser."""

import pandas as pd
from playwright.sync_api import expect

from retentate.client import Client
from retentate.client.demo.fleet import start_fleet
from tests.monitors.trains import PLANT, fouling, started, webhook
from tests.workbench.browsing import MARKUP


def test_the_example_fleet_has_the_most_urgent_first(user):
    page = user.page
    user.visit("/fleet")
    user.press("A small fleet")
    expect(page.locator("#fleet tbody tr")).to_have_count(4)
    expect(page.locator("#fleet tbody tr").first).to_contain_text("demo-uf-1")
    expect(page.locator("#fleet tr", has_text="demo-uf-3")).to_contain_text("As of")
    user.looks_at("fleet")
    user.press("demo-uf-1")
    expect(user.report()).to_contain_text("has been reached")
    expect(page.locator("#judgement")).to_contain_text("for 4 of 4")
    expect(page.locator("#past svg")).to_be_visible()
    user.looks_at("train")


def test_a_file_that_is_chosen_while_the_page_loads_is_taken(user, tmp_path):
    log = fouling(92)
    log[1400:].to_csv(tmp_path / "today.csv", index=False)
    user.client.flux.plant(log[:1440], name="early", **PLANT)
    user.visit("/library/result/early@1")
    user.press("Monitor this train")
    user.page.wait_for_load_state()
    with user.before_the_script("train.js"):
        user.press("Start monitoring")
        expect(user.page.locator("h1")).to_contain_text("stale")
        user.page.set_input_files("#files", tmp_path / "today.csv")
    expect(user.page.locator("#append .said")).to_have_text("Took 808 rows from today.csv.")
    user.client.monitors.remove("early")


def test_a_train_is_started_fed_changed_and_removed(user, tmp_path):
    page, log = user.page, fouling(92)
    log[1400:].to_csv(tmp_path / "today.csv", index=False)
    user.client.flux.plant(log[:1440], name="north", **PLANT)
    user.visit("/library/result/north@1")
    user.press("Monitor this train")
    user.looks_at("train-add")
    user.press("Start monitoring")
    expect(page.locator("h1")).to_contain_text("stale")

    page.select_option("#record [name=event]", label="A note")
    page.fill("[name=note]", MARKUP)
    page.set_input_files("#files", tmp_path / "today.csv")
    expect(page.locator("#append .said")).to_have_text("Took 808 rows from today.csv.")
    expect(page.locator("h1")).to_contain_text("due soon")
    expect(user.report()).to_contain_text(user.client.monitors.get("north").monitor.due_date)
    page.press("[name=note]", "Enter")  # the new report can move the button during a click
    expect(page.locator("#events")).to_contain_text(MARKUP)
    expect(page.locator("#record .said")).to_contain_text("Recorded")
    user.press("Take back")
    expect(page.locator("#events")).to_contain_text("No event is recorded")

    user.press("Settings")
    page.fill("#tmp_limit", "0.6")
    user.press("Save")
    expect(page.locator("h1 .state")).to_have_text("ok")
    user.press("Remove")
    with page.expect_download() as download:
        user.press("Download the readings")
    assert len(pd.read_csv(download.value.path())) == len(log)
    user.press("Remove")
    expect(page.locator("h1")).to_have_text("Fleet")
    assert "north" not in [monitor.name for monitor in user.client.monitors.all()]


def test_the_demo_replaces_only_its_own_monitors_and_alerts_nobody(tmp_path, monkeypatch):
    with webhook() as hook:
        monkeypatch.setenv("RETENTATE_ALERT_URLS", hook.address)
        with Client(home=tmp_path) as client:
            started(client, fouling(20), "demo-uf-1")
            own = client.monitors.get("demo-uf-1")
            start_fleet(client)
            start_fleet(client)
            fleet = [client.monitors.get(monitor.name) for monitor in client.monitors.all()]
    assert len(fleet) == 4
    assert own in fleet
    assert any(monitor.changes for monitor in fleet)
    assert hook.heard == []
