"""From a dropped table to its answer in a browser, with no syntax typed."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

PLOT = "#plot .background[fill='transparent']"


def saved(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def enter(user, field, place, **cells):
    """Fills in a row of an editor, and adds it if need be."""
    rows = user.page.locator(f"#{field}-field li")
    expect(rows.first).to_be_attached()  # the form may still be loading
    while rows.count() <= place:
        user.page.locator(f"#{field}-field .add").click()
    for key, value in cells.items():
        control = rows.nth(place).locator(f"[data-key={key}]")
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(str(value))


def test_folders_are_the_groups_that_are_compared(user, tmp_path):
    minutes = np.arange(0, 61.0, 2)
    for membrane, rate in (("PES", 0.1), ("PVDF", 0.25)):
        for run in (1, 2, 3):
            flux = 100 / np.sqrt(1 + rate * (1 + run / 50) * minutes)
            saved(
                tmp_path / f"trial/{membrane}/run{run}.csv",
                **{"time (min)": minutes, "flux (LMH)": flux},
            )
    user.drop(tmp_path / "trial", kind="folder")
    expect(user.page.locator("#questions .card").first).to_contain_text("Which membrane")
    user.press("Which membrane")
    user.press("Run")
    expect(user.report()).to_contain_text("PES and PVDF differ")


def test_runs_in_sheets_side_by_side_and_in_files_of_any_order(user, tmp_path):
    page, minutes = user.page, np.arange(0, 61.0, 2)
    runs = {
        f"{membrane}-{run}": pd.DataFrame(
            {"t": minutes, "J (LMH)": 100 / np.sqrt(1 + rate * (1 + run / 50) * minutes)}
        )
        for membrane, rate in (("PES", 0.1), ("PVDF", 0.25))
        for run in (1, 2)
    }
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, run in runs.items():
            run.to_excel(book, sheet_name=name, index=False)
    user.drop(tmp_path / "book.xlsx")
    page.get_by_label("Several runs").check()
    user.press("Read")
    expect(page.get_by_text("4 runs were read")).to_be_visible()

    pd.concat(runs, axis=1).to_csv(tmp_path / "wide.csv", index=False)
    user.drop(tmp_path / "wide.csv")
    for place in range(0, 8, 2):
        page.select_option(f"[name='unit.{place}']", "min")
    user.press("Which membrane")
    user.press("Run")
    expect(user.report()).to_contain_text("PES and PVDF differ")

    phases = {"3 water": 180, "2 BSA": 60 + 90 * np.exp(-minutes / 9), "1 water": 300}
    noise = np.random.default_rng(0).normal(0, 0.5, len(minutes))
    user.drop(
        *(
            saved(tmp_path / f"{name}.csv", **{"t (min)": minutes, "Jw (LMH)": flux + noise})
            for name, flux in phases.items()
        )
    )
    page.get_by_label("Separate runs").check()
    user.press("Read")
    expect(page.locator("#questions .card").first).to_contain_text("Flux recovery")
    user.press("How much of the flux")
    user.looks_at("phases")
    menus = page.locator("#more select")
    menus.last.select_option("2 BSA@1")
    expect(menus).to_have_count(4)
    menus.nth(2).select_option("")
    user.press("Run")
    expect(user.report()).to_contain_text(re.compile(r"recovery is (60\.|59\.9)"))


def test_roles_and_units_are_given_once_and_serve_the_next_file(user, tmp_path):
    page, seconds = user.page, np.arange(0, 1800.0, 10)
    files = [
        saved(tmp_path / f"rig{n}.csv", ch1=seconds, ch2=n * 20 * (np.sqrt(1 + seconds / 300) - 1))
        for n in (1, 2)
    ]
    user.drop(files[0])
    for place, role, unit in ((0, "time", "s"), (1, "mass", "g")):
        page.select_option(f"[name='role.{place}']", role)
        page.select_option(f"[name='unit.{place}']", unit)
    expect(page.locator("#questions .card").first).to_contain_text("How does it foul")
    user.looks_at("roles")
    user.press("How does it foul")
    enter(user, "area", 0, number=10, unit="cm2")
    user.press("Run")
    expect(user.report()).to_contain_text("to 45.8 LMH")

    user.visit("/library/dataset/rig1")
    user.press("How large a filter")
    expect(page.locator("#area")).to_have_value("10")
    expect(page.locator("#units-field")).to_be_hidden()

    user.drop(files[1])
    expect(page.get_by_text("The units and roles were copied from rig1@2")).to_be_visible()
    user.press("How does it foul")
    expect(page.get_by_text("The settings were copied from rig1@1")).to_be_visible()
    user.press("Run")
    expect(user.report()).to_contain_text(re.compile(r"to 91\.\d LMH"))


def test_a_unit_that_a_form_asks_for_stays_with_the_table(user, tmp_path):
    minutes = np.arange(40.0)
    user.drop(
        saved(
            tmp_path / "bare.csv", **{"time (min)": minutes, "Flux": 50 / np.sqrt(1 + minutes / 20)}
        )
    )
    user.press("How does it foul")
    user.press("Run")
    expect(user.page.locator("#units-fault")).to_contain_text("has no unit")
    user.looks_at("units")
    user.page.locator("#units-field li:visible select").select_option("LMH")
    user.press("Run")
    expect(user.report()).to_contain_text("Flux went from 50")
    assert user.client.data.get("bare").columns[1].unit == "LMH"


def test_cells_are_corrected_in_the_table_and_on_the_plot(user, tmp_path):
    page, minutes = user.page, np.arange(41.0)
    flux = (100 / np.sqrt(1 + minutes / 20)).round(2).astype(object)
    flux[3], flux[20] = "9e.25", 85.35
    user.drop(saved(tmp_path / "typed.csv", **{"t (min)": minutes, "J typed (LMH)": flux}))
    user.press("See all rows")
    page.get_by_label("J typed (LMH) in row 5", exact=True).fill("93,25")
    user.looks_at("cells")
    user.press("Save as a new version")
    user.press("How does it foul")
    expect(page.locator("#plot .mark-line path")).to_be_attached()
    box = page.locator(PLOT).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 0.35 * box["height"])
    expect(page.locator("#reading label")).to_contain_text("row 22")
    user.looks_at("picked")
    user.press("Leave it out")
    expect(page.locator(".crumb")).to_have_text("typed@3")
    user.press("Run")
    expect(user.report()).to_contain_text("in row 5 from '9e.25' to '93,25'")
    expect(user.report()).to_contain_text("in row 22 ('85.35') is left out")
    expect(user.report().get_by_text("changed by hand").first).to_be_visible()

    user.visit("/run/flux-fit?data=typed@2&time=t&flux=J typed&until=30 min")
    expect(page.get_by_text("has a newer version, typed@3")).to_be_visible()
    page.select_option("#data", "typed@3")
    expect(page.locator(".crumb")).to_have_text("typed@3")
    expect(page.locator("#until")).to_have_value(re.compile("30"))


def test_stages_are_rows_whatever_the_order_of_choosing(user):
    days = np.arange(60)
    columns = {"when": pd.date_range("2025-01-01", periods=60), "A (bar)": 12.0, "B (bar)": 11.0}
    columns |= {"C (bar)": 10.0, "F (m3/h)": 50.0, "G (m3/h)": 25 - days / 10, "H (m3/h)": 25.0}
    user.client.data.upload(pd.DataFrame(columns), name="train")
    user.visit(
        "/run/flux-ro?data=train&time=when&concentrate_flow=H&feed_salinity=500 mg/L&temperature=25 degC"
    )
    enter(
        user,
        "feed_pressure",
        1,
        concentrate_pressure_column="C (bar)",
        permeate_flow_column="G (m3/h)",
    )
    enter(
        user,
        "feed_pressure",
        0,
        concentrate_pressure_column="B (bar)",
        feed_pressure_column="A (bar)",
    )
    user.press("Run")
    expect(user.page.locator("#feed_pressure-fault")).to_contain_text(
        "Stage 1 lacks its permeate flow"
    )
    enter(user, "feed_pressure", 0, permeate_flow_column="F (m3/h)")
    user.looks_at("stages")
    user.press("Run")
    user.report()
    assert "--permeate-flow 'F (m3/h)' --permeate-flow 'G (m3/h)'" in user.page.text_content(
        "#command"
    )


def test_factors_constraints_terms_and_goals_are_rows(user):
    page = user.page
    user.visit("/run/rsm-design")
    enter(user, "factors", 0, name="TMP", low=1, high="3,0", unit="bar")
    enter(user, "factors", 1, name="Flow", low=5)
    enter(user, "factors", 2, name="Membrane", kind="levels", level1="PES", level2="PVDF")
    enter(user, "responses", 0, name="Flux", unit="LMH")
    page.select_option("#design", "i-optimal")
    page.get_by_text("The design: more").click()
    enter(user, "constraints", 0, times1=2, name1="TMP (bar)", name2="Flow", limit=14)
    user.press("Run")
    expect(page.locator("#factors-fault")).to_contain_text("'Flow' needs a number under “High”")
    enter(user, "factors", 1, high=10)
    user.looks_at("design")
    user.press("Run")
    user.report()
    sheet = user.client.results.open(page.text_content("h1").strip()).tables["run_sheet"]
    assert (2 * sheet["TMP (bar)"] + sheet["Flow"]).max() == pytest.approx(14)
    assert set(sheet.Membrane) == {"PES", "PVDF"}

    noise = np.random.default_rng(0).normal(0, 0.1, len(sheet))
    sheet["Flux (LMH)"] = 50 - 4 * (sheet["TMP (bar)"] - 2.4) ** 2 - sheet.Flow + noise
    user.client.data.upload(sheet, name="rows")
    user.visit("/run/rsm-fit?data=rows&model=quadratic")
    page.get_by_text("The model: more").click()
    enter(user, "only_terms", 0, name1="TMP (bar)")
    enter(user, "only_terms", 1, name1="Flow")
    enter(user, "only_terms", 2, name1="TMP (bar)", name2="TMP (bar)")
    user.looks_at("terms")
    user.press("Run")
    user.report()
    assert len(user.client.models.open("rows").details.responses[0].terms) == 3
    user.press("Find the best settings")
    enter(user, "maximize", 0, aim="maximize")
    page.get_by_text("Where to look").click()
    enter(user, "bounds", 0, name="Flow", fixed=6)
    user.looks_at("goals")
    user.press("Run")
    expect(user.report()).to_contain_text(re.compile(r"2\.(4|39)"))
