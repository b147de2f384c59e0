"""Designed experiments in a browser."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.workbench.browsing import MARKUP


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
    expect(page.locator(".profiles .mark-line path")).to_have_count(2)
    user.looks_at("profiler")
    page.locator(".crumb a").click()
    user.press("Find the best settings")
    page.goto(f"{page.url}&maximize=Flux")
    user.looks_at("goals")
    user.press("Run")
    expect(user.report()).to_contain_text("2.4")


def _runs():
    """Flux and Cost on a grid that keeps to TMP + Flow <= 11, with two membranes. Run 7 is spoilt."""
    runs = pd.DataFrame(
        [
            r
            for r in product([1.0, 2, 3, 4, 5], [2.0, 4, 6, 8, 10], ["PES", MARKUP])
            if sum(r[:2]) <= 11
        ],
        columns=["TMP", "Flow", "Membrane"],
    )
    noise = np.random.default_rng(0).normal(0, 0.1, (2, len(runs)))
    runs["Flux"] = 20 + 6 * runs.TMP + 2 * runs.Flow + 5 * (runs.Membrane == "PES") + noise[0]
    runs["Cost"] = np.exp(0.5 * runs.TMP + noise[1] / 10)
    runs["Spoilt"] = runs.Flux + 9 * (runs.index == 6)
    return runs


def _fit(user, name, responses, **options):
    factors = ["TMP", "Flow", "Membrane"]
    return user.client.rsm.fit(
        _runs(), factors=factors, responses=responses, name=name, model="linear", **options
    )


def _type(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Tab")


def _settled(page):
    expect(page.locator(".working")).to_have_count(0)


def test_a_half_filled_sheet_is_finished_in_another_browser(user):
    page = user.page
    for _ in range(2):
        user.client.rsm.design(factors=["TMP=1:3", "pH=5:8"], responses="Flux", name="plan")
    user.visit("/library/result/plan@2/sheet")
    other = page.context.browser.new_context(storage_state={"cookies": page.context.cookies()})
    second = other.new_page()
    second.goto(page.url)
    page.get_by_label("Flux, run 1", exact=True).fill("41..5")
    expect(page.locator("#filled")).to_contain_text("Flux, run 1 is not a number")
    page.get_by_label("Flux, run 1", exact=True).fill("41.50")
    user.press("Save for later")
    expect(page.locator("#saved")).to_contain_text("plan-2-runs@1")

    # This page was opened before that save, and must not undo it.
    second.get_by_label("Flux, run 2", exact=True).fill("43")
    second.get_by_role("button", name="Save for later").click()
    expect(second.get_by_label("Flux, run 1", exact=True)).to_have_value("41.50")
    second.get_by_label("Flux, run 1", exact=True).fill("42")
    second.get_by_role("button", name="Save for later").click()
    expect(second.locator("#saved")).to_contain_text("@3")
    other.close()
    page.reload()
    expect(page.get_by_label("Flux, run 1", exact=True)).to_have_value("42")
    expect(page.locator("#filled")).to_have_text(re.compile(r"^2 of \d+ results are filled in.$"))
    assert user.client.data.frame("plan-2-runs").Flux.dropna().tolist() == [42, 43]
    user.visit("/library/result/plan@1/sheet")
    expect(page.locator("#filled")).to_contain_text("0 of")


def test_goals_and_limits_on_two_models_lead_to_the_best_settings(user):
    page, flux = user.page, _fit(user, "flux", "Flux", constraints="TMP + Flow <= 11")
    _fit(user, "cost", "Cost", transform="ln")
    user.visit("/library/model/flux/profiler")
    page.select_option("#add", "cost@1")
    expect(page.locator(".profiles .mark-line path")).to_have_count(4)
    user.press("Go to the best")
    expect(page.locator("#fault")).to_contain_text("Choose a goal")

    _type(page, "TMP: exact value", "5,0")
    _type(page, "Flow: exact value", "10")
    _settled(page)
    expect(page.locator("#cautions")).to_contain_text("breaks the constraint TMP + Flow <= 11")
    expect(page.locator("#cautions")).to_contain_text("outside the region")
    point = pd.DataFrame(
        {"TMP": [5], "Flow": [10], "Membrane": [flux.details.factors[2].levels[0]]}
    )
    same = user.client.predict(flux, point).iloc[0]
    expect(page.locator(".interval").first).to_have_text(
        f"{same.Flux_low:.4g} to {same.Flux_high:.4g}"
    )
    assert same.Flux_high - same.Flux_low > 20

    page.get_by_label("Flux: goal").select_option("maximize")
    _type(page, "Flux: upper end", "70")
    _type(page, "Cost: at most", f"{np.exp(1.5):.4f}".replace(".", ","))
    _type(page, "Flux: at least", "450")
    user.press("Go to the best")
    expect(page.locator("#fault")).to_contain_text("450")
    _type(page, "Flux: at least", "45")
    user.press("Go to the best")
    _settled(page)
    best = [page.get_by_label(f"{name}: exact value").input_value() for name in ("TMP", "Flow")]
    assert list(map(float, best)) == pytest.approx([3, 8], abs=0.03)
    expect(page.locator("output.exact")).to_have_text("PES")
    for label in ("All limits are met", "Breaks a constraint", "Flux = 45"):
        expect(page.locator("#overlay .role-legend")).to_contain_text(label)
    user.looks_at("profiler_goals")

    page.reload()
    expect(page.locator("#desirability .predicted")).to_contain_text("0.7")
    _settled(page)
    user.drag("#overlay .role-scope .background >> nth=0", (0.25, 0.875), (0.25, 0.875))
    expect(page.locator("#cautions")).to_contain_text("misses the limit on Flux")
    user.looks_at("overlay")
    assert float(page.get_by_label("TMP: exact value").input_value()) == pytest.approx(2, abs=0.05)
    user.press("Store them")
    user.press("Run")
    expect(user.report()).to_contain_text(f"TMP = {float(best[0]):.4g}")


def test_a_model_is_edited_live_and_only_what_is_kept_is_stored(user):
    page = user.page
    _fit(user, "edited", ["Spoilt", "Cost"])
    user.visit("/library/model/edited")
    user.press("Edit the model")
    deviation = page.locator("#figures div", has_text="deviation").locator("dd")
    expect(deviation).to_have_text(re.compile(r"^1\."))
    _settled(page)
    # The points are drawn in the order of their residuals.
    page.locator("#residuals .chart").first.locator(".mark-symbol.role-mark path").last.click()
    expect(page.locator("#left-out")).to_have_text("Left out: run 7.")
    expect(deviation).to_have_text(re.compile(r"^0\.0"))
    page.get_by_role("checkbox", name="TMP^2", exact=True).check()
    expect(page.locator("#anova")).to_contain_text("TMP^2")
    user.looks_at("editor")

    page.select_option("#response", label="Cost")
    page.select_option("#transform1", "ln")
    _type(page, "Shift", "-5")
    expect(page.locator("#fault")).to_contain_text("above zero")
    expect(page.locator("#keep")).to_be_disabled()
    _type(page, "Shift", "0")
    expect(page.locator("#modelled")).to_have_text("ln(Cost)")
    user.press("Untick the insignificant")
    expect(page.locator("#anova")).not_to_contain_text("Flow")
    _settled(page)
    page.reload()
    expect(page.locator("#modelled")).to_have_text("ln(Cost)")
    assert user.client.models.get("edited").version == 1

    user.press("Keep as the next version")
    expect(page.locator("h1")).to_have_text("edited@2")
    expect(user.report()).to_contain_text(re.compile("left out", re.IGNORECASE))
    kept = user.client.open("edited").details
    assert kept.left_out_runs == [7]
    assert [own.terms for own in kept.responses] == [["TMP", "Flow", "Membrane", "TMP^2"], ["TMP"]]
    assert kept.responses[1].shapes[0].actual_coefficients["TMP"] == pytest.approx(0.5, abs=0.005)


def test_a_mixture_keeps_its_total_in_the_profiler_and_its_components_in_the_editor(user):
    page = user.page
    blends = pd.DataFrame(
        [r for r in product(range(0, 101, 25), repeat=3) if sum(r) == 100], columns=[*"ABC"]
    )
    noise = np.random.default_rng(0).normal(0, 0.1, len(blends))
    blends["Flux"] = 0.3 * blends.A + 0.2 * blends.C + blends.A * blends.B / 100 + noise
    user.client.rsm.fit(blends, factors=[*"ABC"], responses="Flux", name="blend")
    user.visit("/library/model/blend/profiler?least:Flux=30&aim:Flux=maximize")
    _type(page, "A: exact value", "80")
    expect(page.get_by_label("B: exact value")).to_have_value("10")
    user.press("Go to the best")
    _settled(page)
    assert float(page.get_by_label("A: exact value").input_value()) == pytest.approx(65, abs=0.5)
    expect(page.locator("#cautions")).to_be_empty()
    user.looks_at("mixture")
    user.visit("/library/model/blend/edit")
    expect(page.get_by_role("checkbox", name="A", exact=True)).to_be_disabled()
    page.get_by_role("checkbox", name="B:C", exact=True).uncheck()
    expect(page.locator("#anova").get_by_text("A:B", exact=True)).to_be_visible()
    expect(page.locator("#anova").get_by_text("B:C", exact=True)).to_have_count(0)
