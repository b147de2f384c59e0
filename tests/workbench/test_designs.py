"""Designs side by side in a browser."""

from playwright.sync_api import expect

from tests.workbench.browsing import MARKUP


def test_a_design_beside_its_alternatives_and_a_stored_one(user):
    page, factors = user.page, ["TMP (bar)=1:3", "pH=5:8", "Flow=5:10"]
    user.client.rsm.design(factors=factors, responses="Flux", name="plan")
    user.client.rsm.design(
        factors=[*factors[:2], f"{MARKUP.replace('=', '')}=0:1"],
        design="factorial",
        model="linear",
        name="small",
    )
    user.visit("/library/result/plan")
    user.press("Compare designs")
    user.press("Plan the usual alternatives")
    table = page.locator("#designs")
    expect(table.get_by_role("row", name="Kind")).to_contain_text("Box-Behnken", timeout=30_000)
    expect(table.get_by_role("row", name="Runs").locator("td")).to_have_text(
        ["20", "15", "15", "15"]
    )
    expect(page.locator("#precision .mark-line path")).to_have_count(4)
    user.looks_at("designs")
    page.get_by_role("checkbox", name="small@").check()
    user.press("Compare the ticked")
    expect(table.get_by_role("row", name="Least power of a main effect")).to_contain_text("57%")
    expect(page.locator(".notice")).to_contain_text("The model or the region of small@")
    expect(page.locator("#precision .mark-line path")).to_have_count(5)
    user.looks_at("designs_ticked")
