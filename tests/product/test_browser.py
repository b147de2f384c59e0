"""Reports as headless Chromium shows and prints them."""

import html
import json
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from retentate.client import Client
from retentate.report.folder import write_quiz
from retentate.simulate.micrographs import write_batch
from tests.servers import program

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=SUM(A1) $x$"
_PROBE = """<iframe src="report.html" width=900 height=600 onload="const page = this.contentDocument;
document.body.textContent = JSON.stringify({text: page.body.innerText, wide: page.body.scrollWidth,
images: [...page.images].map(image => [image.src.slice(0, 5), image.naturalWidth > 0])})"></iframe>"""


def chromium(folder, *arguments):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [program("chromium"), *flags, f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def seen(folder, probe=_PROBE):
    (folder / "probe.html").write_text(probe)
    page = chromium(folder, "--dump-dom", (folder / "probe.html").as_uri())
    return json.loads(html.unescape(re.search(r"(?s)<body>(.*)</body>", page)[1]))


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    runs = pd.DataFrame({MARKUP: rng.random(20), "b": rng.random(20)})
    runs[FORMULA] = 5 + runs[MARKUP] - (runs.b - 0.5) ** 2 + rng.normal(0, 0.01, 20)
    files = write_batch(folder / "run", (2, 8), images=1, shape=(200, 200))
    pd.DataFrame({"file": list(files), "kind": [MARKUP, FORMULA]}).to_csv(
        folder / "run/batch.csv", index=False
    )
    with Client(home=folder / "home") as client:
        surface = client.rsm.fit(runs, responses=[FORMULA], factors={MARKUP: None, "b": None})
        surface.write(folder / "surface")
        client.optimize(surface, maximize={FORMULA: None}).write(folder / "optimum")
        client.flux.train(runs, target=FORMULA, inputs=[MARKUP, "b"]).write(folder / "trained")
        client.sem.analyze(folder / "run", diameter="8 px").write(folder / "deposition")
    return folder


@pytest.mark.parametrize("kind", ["surface", "optimum", "trained", "deposition"])
def test_users_text_is_shown_as_text_and_every_figure_loads_offline(reports, kind):
    page = seen(reports / kind)
    assert MARKUP in page["text"]
    assert FORMULA in page["text"]
    assert {tuple(image) for image in page["images"]} == {("data:", True)}
    assert page["wide"] <= 900
    for table in (reports / kind).glob("*.csv"):
        cells = pd.read_csv(table, header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any()
    assert all(path.with_suffix(".png").exists() for path in (reports / kind).glob("*.svg"))


def test_a_report_prints(reports):
    folder = reports / "surface"
    chromium(folder, f"--print-to-pdf={folder / 'report.pdf'}", (folder / "report.html").as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", (folder / "report.pdf").read_bytes())) <= 10


def test_the_quiz_page_saves_the_answers(tmp_path):
    write_quiz({"q1": b"", "q2": b""}, {}, tmp_path)
    probe = """<iframe src="quiz.html" onload="const inner = this.contentWindow, page = inner.document;
    inner.Blob = function (rows) { document.body.textContent = JSON.stringify(rows); throw 0; };
    for (const n of [0, 3]) page.querySelectorAll('input')[n].click();
    page.querySelector('button').click()"></iframe>"""
    assert seen(tmp_path, probe) == ["picture,answer\n", "q1,real\n", "q2,generated\n"]
