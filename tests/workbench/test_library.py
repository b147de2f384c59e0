"""Projects, notes and names, results side by side, and the list of jobs, in a browser."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.workbench.browsing import MARKUP

RUNS = pd.DataFrame({"a": [0, 1, 2, 3, 4, 5.0], "y": [1, 2.1, 4.9, 10.2, 17, 26.1]})


def names(user):
    return user.page.locator(".things .name a").all_inner_texts()


def test_a_table_is_renamed_filed_and_noted_and_its_results_follow(user):
    page, client = user.page, user.client
    client.data.upload(RUNS, name="taken")
    client.data.upload(RUNS, name="export 17")
    client.rsm.fit("export 17", responses="y", factors="a", name="before")
    user.visit("/library/dataset/export 17@1")
    user.press("Rename")
    page.fill("#name", "taken")
    page.fill("#project", "Pilot 2")
    page.fill("#note", f"Gauge drifted.\n{MARKUP}")
    user.press("Save")
    expect(page.locator("#name-fault")).to_contain_text("is taken by another dataset")
    assert page.input_value("#note") == f"Gauge drifted.\n{MARKUP}"
    assert not client.data.get("export 17").HasField("label")
    user.looks_at("label")
    page.fill("#name", "PES trial")
    user.press("Save")
    expect(page.locator("h1")).to_have_text("PES trial@1")
    expect(page.locator("#label")).to_contain_text(MARKUP)
    user.looks_at("labelled")

    user.visit("/library/dataset/export 17@1/label")
    client.data.label("PES trial", note="Gauge replaced.")  # by a colleague, meanwhile
    page.fill("#name", "PES pilot")
    user.press("Save")
    expect(page.locator("#label")).to_contain_text("Gauge replaced.")
    user.visit("/library/model/before@1")
    assert "'PES pilot@1'" in page.text_content("#command")
    user.press("PES pilot@1")
    expect(page.locator("h1")).to_have_text("PES pilot@1")

    client.rsm.fit("export 17", responses="y", factors="a", name="after")
    user.visit("/")
    user.press("Pilot 2")
    expect(page.locator("h1")).to_have_text("Project Pilot 2")
    assert names(user) == ["after@1", "PES pilot@1"]
    for words in ("GAUGE repl", "export 17", "pe rial"):
        user.visit(f"/library?kind=dataset&q={words}")
        assert names(user) == ["PES pilot@1"]

    user.visit("/library")
    page.get_by_label("Tick model before@1").check()
    page.fill("#target", "a/b")
    user.press("Move to project")
    expect(page.locator("#target-fault")).to_contain_text("cannot be a name")
    page.fill("#target", "Pilot 2")
    user.press("Move to project")
    expect(page.get_by_text("Moved 1 item")).to_be_visible()
    user.looks_at("library-projects")
    with user.before_the_script("library.js"):
        page.select_option("#project", "Pilot 2")
        expect(page.locator(".things tbody tr")).to_have_count(3)
        page.check("#tick-all")
    page.fill("#target", "Pilot 3")
    user.press("Move to project")
    expect(page.get_by_text("Moved 3 items")).to_be_visible()
    assert client.library.projects() == ["Pilot 3"]


def test_older_things_are_a_page_away(user):
    for number in range(53):
        user.client.data.upload(RUNS, name=f"series-{number}")
    user.visit("/library?q=series")
    assert names(user) == [f"series-{number}@1" for number in range(52, 2, -1)]
    user.press("Older")
    expect(user.page.locator(".things .name a")).to_have_text([f"series-{n}@1" for n in (2, 1, 0)])
    user.press("Newest")
    expect(user.page.locator(".things tbody tr")).to_have_count(50)


def test_two_results_side_by_side(user, cake_log):
    page = user.page
    for name, area in (("small", "10 cm2"), ("large", "20 cm2")):
        user.client.flux.fit(cake_log, time="Date", mass="Weight", area=area, name=name)
    user.visit("/library?kind=model")
    page.get_by_label("Tick model small@1").check()
    expect(page.locator("#beside")).to_be_disabled()
    page.get_by_label("Tick model large@1").check()
    user.press("Side by side")
    expect(page.locator("#settings tr > *")).to_have_text(
        ["Settings that differ", "Area", "10 cm2", "20 cm2"]
    )
    ends = page.locator("#figures tr", has_text="Flux at the end").locator("strong")
    small, large = (float(text.split()[0]) for text in ends.all_inner_texts())
    np.testing.assert_allclose([small, large], np.array([1500, 750]) / 7**0.5, rtol=0.03)
    expect(page.locator("#drawing")).to_be_hidden()
    for side, name in enumerate(("small", "large")):
        expect(page.frame_locator(f"iframe >> nth={side}").locator("h1")).to_contain_text(name)
    user.looks_at("side-by-side")

    together = page.url
    user.press("small@1")
    user.press("Side by side with")
    user.looks_at("side-by-side-choice")
    user.press("large@1")
    expect(page).to_have_url(together)
    user.visit("/side-by-side?item=model/small&item=dataset/cake")
    expect(page.get_by_text("Only models and results")).to_be_visible()


def test_the_list_of_jobs_names_follows_and_cancels(user):
    page = user.page
    noise = pd.DataFrame(np.random.default_rng(0).random((900, 2)), columns=["a", "b"])
    # The fit of a smooth curve keeps improving, so training does not stop early.
    user.client.data.upload(noise.assign(y=np.sin(6 * noise.a) * noise.b), name="noise")
    watching = page.context.new_page()
    watching.on("pageerror", lambda error: errors.append(error))
    errors = []
    slow = "method=network&trainer=gdm&epochs=100000&restarts=100"
    watching.goto(f"{user.root}/run/flux-train?data=noise&target=y&inputs=a&inputs=b&{slow}")
    user.visit("/jobs")
    page.evaluate("window.wasNotReloaded = true")
    watching.get_by_role("button", name=re.compile("^Run")).first.click()
    watching.locator("#job").wait_for()
    watching.close()

    row = page.locator("#jobs tbody tr", has=page.get_by_role("link", name="noise@1"))
    expect(row.locator(".tag")).to_have_text("running")
    expect(row.locator("progress")).to_be_visible()
    assert (page.evaluate("window.wasNotReloaded"), errors) == (True, [])
    user.looks_at("jobs-live")
    row.get_by_role("button", name="Cancel").click()
    expect(row.locator(".tag")).to_have_text("cancelled")
    row.get_by_role("link", name="noise@1").click()
    expect(page.locator("h1")).to_have_text("noise@1")
