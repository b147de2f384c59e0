"""CPU time from start to exit, beside a plain script. All inputs are simulated.

The script reads the file with pandas, makes one fit with SciPy and saves one Matplotlib plot. For
pores it takes one threshold, and measures the regions.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import RETENTATE, usage_of
from retentate.client.demo.examples import write_examples

TABLE_PEER = """
import sys, numpy as np, pandas as pd, matplotlib.pyplot as plt
from scipy.optimize import curve_fit
table = pd.read_csv(sys.argv[1]).select_dtypes("number")
y = (table.filter(like=sys.argv[2]).iloc[:, 0] if sys.argv[2] else table.iloc[:, -1]).dropna().to_numpy()
x, law = np.linspace(0, 1, len(y)), lambda x, a, k: a * np.exp(-k * x)
found, _ = curve_fit(law, x, y, p0=[y[0], 1], maxfev=9999)
plt.plot(x, y, ".", x, law(x, *found))
plt.savefig("peer.png")
"""
IMAGE_PEER = """
import sys, numpy as np, pandas as pd, matplotlib.pyplot as plt
from skimage import filters, io, measure
tables = []
for image in map(io.imread, filter(None, sys.argv[1:])):
    labels = measure.label(image < filters.threshold_otsu(image))
    tables.append(pd.DataFrame(measure.regionprops_table(labels, properties=["equivalent_diameter_area"])))
plt.hist(pd.concat(tables).equivalent_diameter_area)
plt.savefig("peer.png")
"""
RO = (
    "--time,date,--feed-pressure,feed 1,--concentrate-pressure,concentrate 1,--permeate-flow,"
    "permeate 1 (m3/h),--recovery,45%,--feed-salinity,feed TDS,--temperature,temperature"
)
FLUX = "--time,time_min,--flux,flux_lmh"
# The command, its file, the peer's column, and the command's options.
CASES = {
    "`flux fit`, 240 rows": ("flux fit", "240.csv", "flux_lmh", FLUX),
    "`flux fit`, 100,000 rows": ("flux fit", "100000.csv", "flux_lmh", FLUX),
    "`flux compare`, 500 runs of 240 rows": (
        *("flux compare", "500.csv", "flux_lmh"),
        f"{FLUX},--group,run,--by,membrane",
    ),
    "`flux plant`, 60 days of hourly rows": (
        *("flux plant", "hourly.csv", "tmp_bar"),
        "--time,time,--flux,flux_lmh,--pressure,tmp_bar,--tmp-limit,0.5 bar",
    ),
    "`flux ro`, a year of daily rows": ("flux ro", "year.csv", "feed 1", RO),
    "`rsm fit`, 20 runs": (
        "rsm fit",
        "runs.csv",
        "y",
        "--response,y,--factor,a,--factor,b,--factor,c",
    ),
    "`sem pores`, 1024 by 768": ("sem pores", "pores.png", "", "--pixel-size,5 nm"),
}


def write_inputs(folder: Path) -> None:
    from PIL import Image

    write_examples(folder)
    rng = np.random.default_rng(0)
    for rows in (240, 100_000):
        time_min = np.linspace(0, 240, rows)
        flux = 150 / np.sqrt(1 + time_min / 30) * rng.normal(1, 0.02, rows)
        pd.DataFrame({"time_min": time_min, "flux_lmh": flux}).to_csv(
            folder / f"{rows}.csv", index=False
        )
    run, time_min = np.divmod(np.arange(500 * 240), 240)
    flux = 150 / np.sqrt(1 + time_min / (20 + run % 5 * 5)) * rng.normal(1, 0.05, 500)[run]
    many = {"run": run, "membrane": [f"M{k % 5}" for k in run], "time_min": time_min}
    many["flux_lmh"] = flux * rng.normal(1, 0.02, len(run))
    pd.DataFrame(many).to_csv(folder / "500.csv", index=False, float_format="%.4g")
    hours = np.arange(1440)
    hourly = {
        "time": pd.date_range("2025-01-01", periods=1440, freq="h"),
        "flux_lmh": rng.normal(50, 0.2, 1440),
        "tmp_bar": (0.2 + hours % 500 / 4000) * rng.normal(1, 0.02, 1440),
    }
    pd.DataFrame(hourly).to_csv(folder / "hourly.csv", index=False)
    ro = pd.read_csv(folder / "ro.csv", skiprows=1)
    year = pd.concat([ro, ro]).head(365).assign(date=pd.date_range("2025-01-01", periods=365))
    year.to_csv(folder / "year.csv", index=False)
    runs = pd.DataFrame(rng.uniform(-1, 1, (20, 3)), columns=list("abc"))
    runs["y"] = 10 + runs.a - runs.b**2 + runs.a * runs.c + rng.normal(0, 0.1, 20)
    runs.to_csv(folder / "runs.csv", index=False)
    tile = np.asarray(Image.open(folder / "surface.png").convert("L"))
    Image.fromarray(np.pad(tile, (0, 1024), "symmetric")[:768, :1024]).save(folder / "pores.png")


def cpu_s(command: list[str], folder: Path) -> float:
    """Each run has an empty store, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as home:
        return usage_of(command, Path(home), folder).cpu_s


def commands(case: str) -> list[list[str]]:
    command, file, column, options = CASES[case]
    own = [RETENTATE, *command.split(), file, *options.split(",")]
    return [
        [sys.executable, "-c", TABLE_PEER if column else IMAGE_PEER, file, column],
        own,
        [*own, "--out", "out"],
    ]


if __name__ == "__main__":
    print(
        "| Command | The peer's seconds | The answer, times the peer | With all files |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(folder := Path(scratch))
        for case in CASES:
            runs = [[cpu_s(command, folder) for command in commands(case)] for _ in range(5)]
            peer, answer, files = np.median(runs, axis=0)
            print(f"| {case} | {peer:.2f} | {answer / peer:.2f} | {files / peer:.2f} |", flush=True)
