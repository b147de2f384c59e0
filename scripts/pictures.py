"""Makes the pictures of the tutorial and the gallery.

To make only some, name them, as in `pictures.py tutorial gallery-ro`.
The tutorial's pictures are screenshots from its browser test. Each of the gallery's is the top of the
report that the entry's commands write. A picture named .jpg shows the report's micrograph in place of its
main chart. Real data are read from RETENTATE_REFERENCE_DATA.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs/images"
DATA = Path(os.environ.get("RETENTATE_REFERENCE_DATA", ROOT.parent / "shared/data"))
REAL_FILES = (
    "tables/warner_hf_loadcell/flux_decline/Channel_0.csv",
    "bench/warner_coupons/permeance.csv",
    "sem/membranes/cellulose/K1.jpg",
)
WIDTH_PX = 904  # of a report, with its margins
# Leaves the answer, the key figures, the main figure and the cautions. A micrograph may replace the chart.
TRIM = """(showsMicrograph) => {
    const found = [...document.querySelectorAll("figure:has(img)")];
    const micrograph = found.findLast((own) => own.closest("details") === found[0].closest("details"));
    if (showsMicrograph) document.querySelector("main > figure").replaceWith(micrograph);
    const others = ".brand, .chart-tools, .card:not(.caution), details, footer";
    for (const part of document.querySelectorAll(others)) part.style.display = "none";
    document.body.style.paddingBlock = "1rem";
}"""


def save(screenshot: bytes, name: str) -> None:
    image = Image.open(io.BytesIO(screenshot)).convert("RGB")
    if name.endswith(".png"):
        image = image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
    image.save(IMAGES / name, optimize=True, quality=70)
    print(name)


def tutorial(scratch: Path) -> None:
    test = [sys.executable, "-m", "pytest", "-q", "tests/workbench/test_tutorial.py"]
    subprocess.run(test, cwd=ROOT, env=os.environ | {"SCREENSHOTS": str(scratch)}, check=True)
    shown = re.findall(r'src="images/(.+?)"', (ROOT / "docs/tutorial.md").read_text("utf-8"))
    for name in (*shown, "workbench.png"):
        save((scratch / name).read_bytes(), name)


def top_of_report(page: Page, report: Path, *, shows_micrograph: bool) -> bytes:
    page.goto(report.as_uri())
    page.wait_for_selector("main > figure :is(svg, img)")
    page.evaluate(TRIM, shows_micrograph)
    return page.locator("body").screenshot()


def gallery(scratch: Path, chosen: list[str]) -> None:
    def run(*words: str) -> None:
        env = os.environ | {"RETENTATE_HOME": str(scratch / "store")}
        program = Path(sys.executable).with_name("retentate")
        subprocess.run([program, *words], cwd=scratch, env=env, check=True)

    run("examples", ".")
    for file in REAL_FILES:
        if (DATA / file).exists():
            shutil.copy(DATA / file, scratch)
    entries = re.findall(
        r'(?ms)^```(?:sh|console)\n((?:(?!```).)*)```\s+<img src="images/(.+?)"',
        (ROOT / "docs/gallery.md").read_text("utf-8"),
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH_PX, "height": 800})
        for commands, name in entries:
            if chosen and Path(name).stem not in chosen:
                continue
            for command in commands.replace("\\\n", " ").splitlines():
                run(*(words := shlex.split(command))[1:])
            report = scratch / words[words.index("--out") + 1] / "report.html"
            save(top_of_report(page, report, shows_micrograph=name.endswith(".jpg")), name)


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if not chosen or "tutorial" in chosen:
            tutorial(Path(scratch))
        if chosen != ["tutorial"]:
            gallery(Path(scratch), chosen)


if __name__ == "__main__":
    main(sys.argv[1:])
