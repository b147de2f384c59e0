"""A user at a browser. Each screen that they look at is checked with axe.

Set SCREENSHOTS to a folder to keep a picture of each.
"""

import os
import re
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


class User:
    def __init__(self, page, root, client):
        self.page, self.root, self.client = page, root, client

    def visit(self, path):
        self.page.goto(self.root + path)

    def press(self, name):
        named = re.compile(f"^{re.escape(name)}")
        either = self.page.get_by_role("button", name=named).or_(
            self.page.get_by_role("link", name=named)
        )
        either.first.click()

    @contextmanager
    def before_the_script(self, name):
        """Holds back a page's script, as a slow network does."""
        held = []
        self.page.route(f"**/{name}", lambda route: held.append(route))
        yield
        assert held
        for route in held:
            route.continue_()
        self.page.wait_for_load_state()
        self.page.unroute(f"**/{name}")

    def drop(self, *files, kind="files"):
        self.visit("/")
        self.page.set_input_files(f"#{kind}", files)

    def report(self):
        expect(self.page.locator("#drawing")).to_be_attached()
        expect(self.page.locator("#drawing")).to_be_hidden()
        return self.page.frame_locator("#report").locator("body")

    def drag(self, selector, start, end):
        self.page.locator(selector).scroll_into_view_if_needed()
        box = self.page.locator(selector).bounding_box()
        for (across, down), button in ((start, self.page.mouse.down), (end, self.page.mouse.up)):
            self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
            button()

    def looks_at(self, name):
        self.page.wait_for_load_state()
        found = Axe().run(self.page, options={"iframes": False}).response["violations"]
        assert [
            (v["id"], v["nodes"][0]["html"])
            for v in found
            if v["impact"] in ("serious", "critical")
        ] == []
        assert "<code>" not in self.page.inner_text("body")
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        self.keeps_picture(name)

    def keeps_picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder) / f"{name}.png")
