"""The viewer of micrographs in Chromium."""

import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from retentate.imaging.png import png_bytes
from retentate.simulate.micrographs import write_batch
from tests.workbench.browsing import MARKUP, User


class Viewer:
    """Points at an image's pixels, while it is fitted to the stage."""

    def __init__(self, user, name=None, number=1):
        self.page = user.page
        if name:
            user.visit(f"/library/result/{name}/images/{number}")
        expect(self.page.locator("#hint")).to_contain_text("Choose a tool")

    def move(self, x, y):
        self.page.locator("#stage").scroll_into_view_if_needed()
        self.page.mouse.move(*self.on_screen(x, y))

    def on_screen(self, x, y):
        stage = self.page.locator("#stage")
        box, size = stage.bounding_box(), stage.evaluate("stage => ({...stage.dataset})")
        width, height = int(size["width"]), int(size["height"]) + int(size["infoHeight"])
        zoom = min(box["width"] / width, box["height"] / height)
        return (
            box["x"] + box["width"] / 2 + (x + 0.5 - width / 2) * zoom,
            box["y"] + box["height"] / 2 + (y + 0.5 - height / 2) * zoom,
        )

    def use(self, tool, start, end=None):
        self.page.get_by_label(tool, exact=True).check()
        for place, button in ((start, self.page.mouse.down), (end or start, self.page.mouse.up)):
            self.move(*place)
            button()

    def keys(self, keys):
        for key in keys.split():
            self.page.press("#stage", key)

    def count(self):
        return int(re.search(r"\d+", self.page.inner_text("#count"))[0])


def test_micrographs_are_corrected_by_hand(user, tmp_path):
    page = user.page
    write_batch(tmp_path / "beads", [5], images=2, shape=(240, 320))
    user.drop(tmp_path / "beads", kind="folder")
    user.press("Count particles")
    user.press("Run")
    user.press("See and correct")
    expect(page.locator(".gallery img")).to_have_count(2)
    user.looks_at("gallery")
    page.locator(".gallery a").first.click()
    viewer, before = Viewer(user), user.client.results.open("beads").tables
    first = before["particles"].query("x_px > 100 and not cut_by_edge").iloc[0]

    viewer.use("Remove", (first.x_px, first.y_px))
    viewer.keys("a" + " Shift+ArrowRight Enter" * 3)
    user.press("Undo")
    viewer.use("Exclude a region", (0, 0), (79.5, 119.5))
    page.get_by_label("Set the scale").check()
    page.fill("#length", MARKUP)
    viewer.use("Set the scale", (80, 140), (240, 140))
    expect(page.locator("#hint")).to_contain_text("<img")
    page.fill("#length", "8 um")
    viewer.use("Set the scale", (80, 140), (240, 140))
    expect(page.locator("#hint")).to_contain_text("5 unsaved")
    user.press("Use this scale for all")
    viewer.use("Ruler", (100, 100), (160, 180))
    expect(page.locator("#hint")).to_contain_text(re.compile(r"(5|5\.0\d|4\.9\d) µm"))
    page.reload()
    expect(page.locator("#hint")).to_contain_text("6 unsaved")
    promised = viewer.count()
    user.looks_at("viewer")
    user.press("Save as a new version")
    expect(user.report()).to_contain_text("7 corrections by hand")

    after = user.client.results.open("beads@2").tables["images"]
    assert after["count"][0] == promised != before["images"]["count"][0]
    assert after["pixel_size_nm"].tolist() == pytest.approx([50, 50], rel=0.01)


@pytest.fixture
def slits(tmp_path):
    """Two copies but for their noise: a long slit, a round pore beside its end, and a row of six."""
    drawn = np.full((240, 320), 180, np.uint8)
    cv2.rectangle(drawn, (40, 56), (200, 64), 40, -1)
    for centre in [(190, 76), *((x, 180) for x in range(40, 300, 48))]:
        cv2.circle(drawn, centre, 8, 40, -1)
    (folder := tmp_path / "slits").mkdir()
    for name in "ab":
        noise = np.random.default_rng(list(f"{tmp_path}{name}".encode())).normal(0, 2, drawn.shape)
        pixels = (cv2.GaussianBlur(drawn, (0, 0), 1) + noise).astype(np.uint8)
        (folder / f"{name}.png").write_bytes(png_bytes(pixels))
    return folder


def test_outlines_are_edited_by_their_true_shape(user, slits):
    page = user.page
    user.client.sem.pores(slits, name="shapes")
    viewer = Viewer(user, "shapes")
    viewer.move(192, 62)  # in the slit, though far nearer to the round pore's centre
    expect(page.locator("#pointed")).to_contain_text("Pore at 120, 60")
    expect(page.locator("#rows .lit")).to_contain_text("120")
    expect(page.locator("#histogram button").last).to_have_class("lit")
    page.locator("#histogram button").first.hover()
    expect(page.locator("#pointed")).to_contain_text("7 from")
    page.evaluate("scrollTo(0, 0)")
    page.get_by_label("Remove").check()
    page.mouse.click(*viewer.on_screen(192, 62))
    expect(page.locator("#rows")).not_to_contain_text("120")
    assert page.evaluate("scrollY") == 0
    viewer.keys("Control+z")
    viewer.use("Split", (100, 40), (100, 100))
    viewer.use("Remove", (50, 60))
    viewer.use("Merge", (192, 62), (190, 76))
    viewer.use("Add", (260, 100), (270, 100))
    viewer.use("Split", (260, 80), (260, 120))
    viewer.keys("Control+z Control+z Control+y Control+Shift+Z")
    # With the keyboard alone: merge the second and third largest, and remove the smallest.
    viewer.keys("m n n Enter n Enter p Delete")
    expect(page.locator("#hint")).to_contain_text("7 unsaved")
    assert viewer.count() == 7
    user.looks_at("viewer-edited")
    user.press("Save as a new version")
    expect(user.report()).to_contain_text("7 corrections by hand")
    pores = user.client.results.open("shapes@2").tables["pores"].query("file == 'a.png'")
    assert len(pores) == 7
    assert pores.area_px2.max() == pytest.approx(100 * 9 + np.pi * 64, rel=0.05)


def test_an_outline_stays_under_the_pointer_through_zoom_and_pan(user, slits):
    page = user.page
    user.client.sem.pores(slits, name="zoomed")
    x, y = Viewer(user, "zoomed").on_screen(190, 76)
    page.mouse.move(x, y)
    for _ in range(3):
        page.mouse.wheel(0, -100)
        page.wait_for_timeout(150)  # quicker turns of the wheel count as one
    page.mouse.down()
    page.mouse.move(x - 200, y + 100, steps=4)
    page.mouse.up()
    page.mouse.move(x, y)
    expect(page.locator("#pointed")).to_be_empty()
    page.mouse.move(x - 200 + 30, y + 100)  # beyond its edge, had it not been enlarged
    expect(page.locator("#pointed")).to_contain_text("Pore at 190, 76")


def test_a_threshold_is_previewed_and_given_to_all_images(user, slits):
    page = user.page
    before = user.client.sem.pores(slits, name="levels").tables["images"]
    viewer = Viewer(user, "levels")
    page.locator("#threshold").fill("21")
    page.press("#threshold", "ArrowLeft")
    expect(page.locator("#count")).to_contain_text("About 8 openings")
    viewer.use("Remove", (120, 60))
    expect(page.locator("#hint")).to_contain_text("1 unsaved. Save first")
    user.press("Use this threshold for all")
    user.looks_at("viewer-threshold")
    promised = page.inner_text("#count")
    user.press("Save as a new version")
    expect(user.report()).to_contain_text("corrections by hand")
    after = user.client.results.open("levels@2").tables["images"]
    assert after.threshold.tolist() == [0.2, 0.2]
    assert (after.porosity > 1.1 * before.porosity).all()
    assert f"{after.porosity[0]:.1%}" in promised
    Viewer(user, "levels", 2)
    assert page.input_value("#threshold") == "20"


def test_a_result_of_0_2_0_is_viewed_and_run_again_to_be_corrected(user, workbench, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/release-0.2.0.zip", tmp_path)
    with workbench({"RETENTATE_HOME": str(tmp_path)}) as link:
        (page := user.page.context.browser.new_page()).goto(link)
        old = User(page, page.url.rstrip("/"), None)
        for name in ("images", "images-pores"):
            Viewer(old, name).keys("u Enter Shift+ArrowRight Enter")
            expect(page.locator("#hint")).to_contain_text("10")
            old.looks_at("viewer-old")
            old.press("run it again")
            old.press("See and correct")
            page.locator(".gallery a").first.click()
            Viewer(old).keys("a Enter")
            expect(page.locator("#hint")).to_contain_text("1 unsaved")
        page.close()
