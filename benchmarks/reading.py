"""Time and memory of `data upload` on long, wide and awkward simulated tables.

The peer only reads the same file with pandas. `--limit` takes the largest files that are allowed, and
`--together` sends a server sixteen files at once.
"""

import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import RETENTATE, Usage, usage_of
from tests.servers import served

PEER = (
    "import sys, pandas; file = sys.argv[1]; "
    "pandas.read_excel(file, engine='openpyxl') if file[-1] == 'x' else pandas.read_csv(file)"
)


def write_log(path: Path, rows: int, columns: int, stamp: str = "%Y-%m-%d %H:%M:%S") -> None:
    import numpy as np
    import pandas as pd

    values = np.random.default_rng(0).normal(60, 5, (rows, columns)).round(4)
    log = pd.DataFrame(values).add_prefix("tag")
    log.insert(0, "time", pd.date_range("2025-06-13", periods=rows, freq="s"))
    if path.suffix == ".xlsx":
        log.to_excel(path, index=False)
    elif "tall" in path.name:
        log.melt("time", var_name="tag").to_csv(path, index=False)
    else:
        log.to_csv(path, index=False, date_format=stamp)


def write_balance(path: Path, rows: int) -> None:
    with path.open("w") as file:
        file.write("time (s),reading\n")
        file.writelines(f"{row},S D {row / 100:10.2f} g\n" for row in range(rows))


def write_capture(path: Path, rows: int) -> None:
    with path.open("w") as file:
        for row in range(rows):
            clock = f"{row // 3600 % 24:02}:{row // 60 % 60:02}:{row % 60:02}"
            file.write(f"{clock} S D {row / 100:10.2f} g\n")


def write_far_cells(path: Path) -> None:
    write_log(path, 2, 1)
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    rows = (f'<row r="{n}"><c r="A{n}"><v>{n}</v></c><c r="XFD{n}"/></row>' for n in range(1, 5001))
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = f'<worksheet xmlns="{space}"><sheetData>{"".join(rows)}</sheetData></worksheet>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in (parts | {"xl/worksheets/sheet1.xml": sheet.encode()}).items():
            new.writestr(name, data)


CASES = {
    "200 columns.csv": partial(write_log, rows=5000, columns=199),
    "2,000 columns.csv": partial(write_log, rows=5000, columns=1999),
    "a million rows.csv": partial(write_log, rows=10**6, columns=9),
    "a million rows, day first.csv": partial(
        write_log, rows=10**6, columns=2, stamp="%d.%m.%Y %H:%M:%S"
    ),
    "a million rows, tall.csv": partial(write_log, rows=10**5, columns=10),
    "a million balance lines.csv": partial(write_balance, rows=10**6),
    "a million lines from a terminal.txt": partial(write_capture, rows=10**6),
    "50,000 rows.xlsx": partial(write_log, rows=50_000, columns=5),
    "empty cells in the last column.xlsx": write_far_cells,
}
AT_THE_LIMIT = {
    "50 million cells.csv": partial(
        write_log, rows=9_999_999, columns=4, stamp="%d.%m.%Y %H:%M:%S"
    ),
    "10 million rows, tall.csv": partial(write_log, rows=2_499_999, columns=4),
    "10 million balance lines.csv": partial(write_balance, rows=9_999_999),
}


def written(write: Callable[[Path], None], file: Path) -> Path:
    # Apart, because a child's peak memory starts from its parent's.
    (writer := multiprocessing.Process(target=write, args=(file,))).start()
    writer.join()
    return file


def together(folder: Path) -> None:
    sizes = {"50 million cells.csv": 2, "a million rows.csv": 6, "200 columns.csv": 8}
    files = [written((CASES | AT_THE_LIMIT)[name], folder / name) for name in sizes]
    with served("data-ingest", {"RETENTATE_HOME": str(folder / "home")}) as (server, address):
        env = os.environ | {"RETENTATE_SERVER": address}
        uploads = [
            subprocess.Popen(
                [RETENTATE, "data", "upload", file], env=env, stdout=subprocess.DEVNULL
            )
            for file in files
            for _ in range(sizes[file.name])
        ]
        failed = sum(upload.wait() != 0 for upload in uploads)
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    total_mb = sum(sizes[file.name] * file.stat().st_size for file in files) / 2**20
    print(
        f"{total_mb:.0f} MB in 16 uploads: {failed} failed, and a peak of {int(peak_kb) / 1024:.0f} MB"
    )


def one_at_a_time() -> None:
    print(
        "| File | MB | Seconds | CPU seconds | Peak MB "
        "| Times the peer's seconds | Times its CPU | Times its memory |\n" + "|---" * 8 + "|"
    )
    for name, write in (AT_THE_LIMIT if "--limit" in sys.argv else CASES).items():
        with tempfile.TemporaryDirectory() as scratch:
            file = written(write, Path(scratch, name))
            pairs = [
                (
                    usage_of([sys.executable, "-c", PEER, file], file.parent),
                    usage_of([RETENTATE, "data", "upload", file], file.parent / f"home{run}"),
                )
                for run in range(1 if "--limit" in sys.argv or file.suffix == ".xlsx" else 5)
            ]
            peer, own = (
                Usage(*map(statistics.median, zip(*runs, strict=True)))
                for runs in zip(*pairs, strict=True)
            )
            ratios = (f"{ours / theirs:.1f}" for ours, theirs in zip(own, peer, strict=True))
            print(
                f"| {file.stem} | {file.stat().st_size / 2**20:.1f} | {own.seconds:.1f} "
                f"| {own.cpu_s:.1f} | {own.peak_mb:.0f} | {' | '.join(ratios)} |",
                flush=True,
            )


if __name__ == "__main__":
    if "--together" in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            together(Path(scratch))
    else:
        one_at_a_time()
