"""Designed experiments in a browser."""

import numpy as np
from playwright.sync_api import expect


def test_an_experiment_from_its_plan_to_the_best_settings(user):
    page = user.page
    user.visit("/run/rsm-design?factors=TMP (bar)=1:3&factors=pH=5:8&responses=Flux")
    user.press("Run")
    user.press("Fill in the run sheet")
    cells = page.locator("#sheet tbody input")
    expect(page.locator("#filled")).to_contain_text("0 of")
    tmp, ph, _ = (
        np.reshape([cell.input_value() or 0 for cell in cells.all()], (-1, 3)).astype(float).T
    )
    flux = (
        50
        - 4 * (tmp - 2.4) ** 2
        - (ph - 6) ** 2
        + np.random.default_rng(0).normal(0, 0.02, len(ph))
    )
    cells.nth(2).evaluate(
        """(cell, text) => { const clipboardData = new DataTransfer(); clipboardData.setData("text", text);
        cell.dispatchEvent(new ClipboardEvent("paste", {clipboardData})); }""",
        "".join(f"{value:.4f}\r\n" for value in flux),
    )
    page.reload()
    expect(page.locator("#filled")).to_contain_text(f"{len(flux)} of {len(flux)}")
    user.looks_at("sheet")
    user.press("Save and fit")
    user.press("Run")
    user.press("Profiler")
    expect(page.locator("#profiler .mark-line path")).to_have_count(2)
    user.looks_at("profiler")
    page.locator(".crumb a").click()
    user.press("Find the best settings")
    page.goto(f"{page.url}&maximize=Flux")
    user.looks_at("goals")
    user.press("Run")
    expect(user.report()).to_contain_text("2.4")
