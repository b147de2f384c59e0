"""The workbench in a browser, on a laptop's store and against a server."""

import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from retentate.declared.forms import ANALYSES
from retentate.simulate.micrographs import write_batch
from tests.workbench.browsing import MARKUP

PLOT = "#plot .background[fill='transparent']"


def test_a_first_visit(user):
    assert "token" not in user.page.url
    expect(user.page.get_by_text("Try an example")).to_be_visible()
    user.looks_at("start")
    for path, text in {
        "library": "Nothing is stored",
        "jobs": "No job",
        "run": "Size a filter",
        "nowhere": "no such page",
    }.items():
        user.visit(f"/{path}")
        expect(user.page.get_by_text(text).first).to_be_visible()
        user.looks_at(f"first-{path}")
    for analysis in ANALYSES.values():
        user.visit(f"/run/{analysis.command.replace(' ', '-')}")
        assert user.page.locator(".field").count() >= len({o.editor or o for o in analysis.options})


def test_a_log_from_the_file_to_the_answer(user, cake_log):
    page = user.page
    user.drop(cake_log)
    expect(page.get_by_text("3,601 rows")).to_be_visible()
    user.looks_at("table")
    user.press("How does it foul")
    assert [page.input_value(f"#{name}") for name in ("time", "mass")] == ["Date", "Weight (g)"]
    expect(page.locator("#plot .mark-line path")).to_be_attached()
    page.fill("#area", "10 kg")
    page.locator("#area").blur()
    expect(page.locator("#area-fault")).to_contain_text("kg")
    user.drag(PLOT, (0.001, 0.5), (0.505, 0.5))
    expect(page.locator("#until")).to_have_value(re.compile("^2025-03-14 09:30"))
    user.looks_at("form")
    page.fill("#area", "")
    user.press("Run")
    expect(page.locator("#area-fault")).to_contain_text("Area")

    page.fill("#area", "10 cm2")
    user.press("Run")
    expect(user.report()).to_contain_text("cake")
    expect(user.report().locator(".chart svg").first).to_be_visible()
    user.looks_at("result")
    assert "--until '2025-03-14 09:30" in page.text_content("#command")
    with page.expect_download() as download:
        user.press("Everything, as a zip")
    assert {"report.html", "result.json"} <= set(zipfile.ZipFile(download.value.path()).namelist())

    user.press("Run again with changes")
    user.press("Use the whole log")
    user.press("Run")
    expect(page.locator("h1")).to_have_text("cake@2")
    user.press("Profiler")
    expect(page.locator(".predicted").first).not_to_have_text("…")
    page.locator("#x0").fill("30")
    page.wait_for_url(re.compile("=30"))
    assert float(page.text_content(".predicted")) == pytest.approx(750, rel=0.02)


def test_an_ambiguous_file_is_settled_and_its_text_stays_text(user, tmp_path):
    page = user.page
    (tmp_path / "days.csv").write_text(f"day,{MARKUP}\n01/02/2024,1\n01/03/2024,2\n02/01/2024,3\n")
    user.drop(tmp_path / "days.csv")
    expect(page.locator("th", has_text=MARKUP)).to_be_visible()
    expect(page.locator(".caution")).to_contain_text("Date order")
    user.looks_at("ambiguous")
    page.select_option("#date_order", "mdy")
    user.press("Read it again")
    expect(page.get_by_text("2024-01-03")).to_be_visible()

    user.visit("/library?q=days")
    user.looks_at("library")
    user.press("days@1")
    user.press("Delete…")
    user.looks_at("delete")
    user.press("Delete")
    expect(page.get_by_text("Deleted 1 version")).to_be_visible()
    assert [item.version for item in user.client.data.all() if item.name == "days"] == [2]


def test_several_files_are_one_log_or_separate_runs(user, tmp_path):
    for number in (0, 1):
        minutes = 30 * number + np.arange(30)
        pd.DataFrame({"t (min)": minutes, "J (LMH)": 100 - minutes}).to_csv(
            tmp_path / f"part{number}.csv", index=False
        )
    with zipfile.ZipFile(tmp_path / "parts.zip", "w") as archive:
        for file in tmp_path.glob("*.csv"):
            archive.write(file, file.name)
    for ending, choice, text in (
        ("csv", "One log", "60 rows"),
        ("zip", "Separate runs", "1 more table"),
    ):
        user.drop(*sorted(tmp_path.glob(f"*.{ending}")))
        user.page.get_by_label(choice).check()
        user.looks_at("several")
        user.press("Read")
        expect(user.page.get_by_text(text).first).to_be_visible()
    user.page.select_option("[name='unit.1']", "gfd")
    user.press("Keep these")
    expect(user.page.locator("h1")).to_have_text("part0@3")
    assert [user.client.data.get(f"part{n}").columns[1].unit for n in (0, 1)] == ["gfd", "gfd"]
    user.press("Which membrane")
    expect(user.page.locator("#more select").first).to_have_value(re.compile(r"part1@\d"))


def test_a_drag_in_the_hour_that_occurs_twice_takes_what_it_shows(user, tmp_path):
    times = pd.date_range("2024-10-26 23:00", periods=241, freq="min", tz="UTC").tz_convert(
        "Europe/Berlin"
    )
    flux = 100 / np.sqrt(1 + np.arange(241) / 100)
    pd.DataFrame({"when": times.tz_localize(None), "J (LMH)": flux}).to_csv(
        tmp_path / "night.csv", index=False
    )
    user.client.data.upload(tmp_path / "night.csv", time_zone="Europe/Berlin")
    user.visit("/run/flux-fit?data=night&time=when&flux=J")
    expect(user.page.locator("#plot .mark-line path")).to_be_attached()
    user.drag(PLOT, ((0.015 + 149.5 / 240) / 1.03, 0.5), (0.999, 0.5))
    expect(user.page.locator("#start")).to_have_value(re.compile("min$"))
    user.press("Run")
    # The first flux is the fitted one, at the moment where the drag began.
    expect(user.report()).to_contain_text(f"Flux went from {flux[149:151].mean():.1f}")


def test_a_still_opens_with_its_case(user):
    user.visit("/run/distill-simulate")
    user.page.fill("#case", user.client.distill.example())
    user.press("Run")
    expect(user.report()).to_contain_text("Uncalibrated")
    user.press("Run again with changes")
    assert user.page.input_value("#case").strip() == user.client.distill.example().strip()


def test_an_example_runs_and_a_job_outlasts_a_reload_until_it_is_cancelled(user):
    user.visit("/")
    user.press("A two-stage RO log")
    user.press("Run")
    expect(user.report()).to_contain_text("Simulated data")

    rng = np.random.default_rng(0)
    user.client.data.upload(
        pd.DataFrame(rng.random((900, 3)), columns=["a", "b", "y"]), name="noise"
    )
    slow = "method=network&trainer=gdm&epochs=100000&restarts=100"
    user.visit(f"/run/flux-train?data=noise&target=y&inputs=a&inputs=b&{slow}")
    user.press("Run")
    expect(user.page.locator("#job")).to_be_visible()
    user.page.reload()
    user.looks_at("job")
    user.press("Cancel")
    user.press("Back to the form")
    assert user.page.input_value("#epochs") == "100000"
    user.visit("/jobs")
    expect(user.page.locator(".tag.cancelled")).to_be_visible()
    assert "log.area" not in user.page.inner_text("main")
    user.looks_at("jobs")


def test_a_log_that_is_dropped_with_a_photo_is_not_lost(user, tmp_path):
    write_batch(tmp_path / "visit", [2], images=1, shape=(64, 64))
    (tmp_path / "visit/site log.csv").write_text("t (min),J (LMH)\n0,5\n1,4\n")
    user.drop(tmp_path / "visit", kind="folder")
    user.page.get_by_label("The tables").check()
    user.looks_at("tables-or-images")
    user.press("Read")
    expect(user.page.get_by_text("2 rows and 2 columns")).to_be_visible()
    expect(user.page.get_by_text("001.png")).to_be_visible()


def test_another_port_gets_no_cookie_and_signing_out_ends_the_session(user):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        page = user.page.context.new_page()
        sent = page.goto(f"http://127.0.0.1:{other.server_port}/library").request
    assert "cookie" not in sent.all_headers()
    page.goto(f"{user.root.rpartition('/')[0]}/library")  # a bookmark
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.goto(f"{user.root}/library").status == 401
