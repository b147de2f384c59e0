"""Follows docs/tutorial.md, so that its names and figures stay true."""

import re

import pytest
from playwright.sync_api import expect

from retentate.client.demo.examples import example_files
from tests.servers import ROOT

TUTORIAL = (ROOT / "docs/tutorial.md").read_text("utf-8")
SHADED_HALF = """() => {
    const [part] = document.querySelector("#plot .chart").drawn.view.data("plot0_rect");
    return part && part.x2[0] - part.x[0] === 30 * 60_000;
}"""


@pytest.mark.parametrize("user", ["embedded"], indirect=True)
def test_the_tutorial(user, tmp_path):
    page, seen = user.page, []

    def look(name):
        user.keeps_picture(name)
        seen.extend(frame.inner_text("body") for frame in page.frames)

    (tmp_path / "log.csv").write_bytes(example_files()["log.csv"])
    look("tutorial-start")
    with page.expect_file_chooser() as chooser:
        user.press("Choose files")
    chooser.value.set_files(tmp_path / "log.csv")
    page.get_by_label("Unit of Weight").select_option("g")
    expect(page.locator("#questions .card").first).to_contain_text("How does it foul")
    look("tutorial-table")

    user.press("How does it foul")
    expect(page.locator("#plot .mark-line path")).to_be_attached()
    page.fill("#area", "14.6")
    page.select_option("#area-field [data-key=unit]", "cm2")
    look("tutorial-form")
    user.press("Run")
    report = user.report()
    expect(report.locator(".chart svg").first).to_be_visible()
    look("tutorial-answer")

    for heading in ("What was left out", "Fouling mechanism", "Backtest"):
        report.get_by_role("heading", name=heading).click()
    report.get_by_role("heading", name="Backtest").evaluate(
        "own => own.closest('details').scrollIntoView()"
    )
    look("tutorial-backtest")
    expect(report.locator(".caution")).to_have_count(0)

    user.press("Run again with changes")
    expect(page.locator("#plot .mark-line path")).to_be_attached()
    page.fill("#until", "14:14")
    page.locator("#until").blur()
    page.wait_for_function(SHADED_HALF)
    page.evaluate("scrollTo(0, 0)")
    look("workbench")
    user.press("Run")
    expect(page.locator("h1")).to_have_text("log@2")
    user.report()
    look("tutorial-half")
    user.press("Library")
    expect(page.locator("h1")).to_have_text("Library")
    look("tutorial-library")

    text = " ".join(" ".join(seen).split())
    quoted = re.findall(r"\*\*(.+?)\*\*", TUTORIAL)
    quoted += [answer.strip() for answer in re.findall(r"(?m)^> (.*)", TUTORIAL)]
    assert len(quoted) > 20
    assert [words for words in quoted if words not in text] == []
