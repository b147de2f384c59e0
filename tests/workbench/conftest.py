import os
import re
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from retentate.client import Client
from tests.servers import RETENTATE, program, running, served
from tests.workbench.browsing import User


@contextmanager
def _workbench(env, *options, **how):
    command = [RETENTATE, "ui", "--port", "0", "--no-browser", *options]
    with running(command, env, stdout=subprocess.PIPE, text=True, **how) as process:
        yield re.search(r"http://[^\s,]+", process.stdout.readline())[0]
    assert process.returncode == 0


@pytest.fixture(scope="session")
def workbench():
    """Starts `retentate ui`, and yields the link that it prints."""
    return _workbench


def _is_fault(said):
    """A browser logs each refusal of bad input too, which is no fault."""
    return said.type == "error" and not re.search("status of 40[014]", said.text)


@pytest.fixture(scope="module", params=["embedded", "server"])
def user(request, workbench, tmp_path_factory):
    home, faults = tmp_path_factory.mktemp("store"), []
    with ExitStack() as stack:
        env = {"RETENTATE_HOME": str(home)}
        if request.param == "server":
            _, address = stack.enter_context(served("all", env | {"RETENTATE_TOKEN": "t0ken"}))
            env = {"RETENTATE_SERVER": address, "RETENTATE_TOKEN": "t0ken"}
        link = stack.enter_context(workbench(env))
        playwright = stack.enter_context(sync_playwright())
        if firefox := os.environ.get("FIREFOX"):
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
        else:
            browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(viewport={"width": 1280, "height": 800}).new_page()
        page.set_default_timeout(45_000)
        expect.set_options(timeout=45_000)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(str(fault)))
        page.on("console", lambda said: _is_fault(said) and faults.append(said.text))
        page.on(
            "request", lambda sent: sent.url.startswith((link[:21], "data:")) or faults.append(sent)
        )
        page.goto(link)
        yield User(page, page.url.rstrip("/"), stack.enter_context(Client(home=home)))
    assert faults == []
