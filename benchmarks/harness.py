"""What the benchmarks share: timing a command with its peak memory, and the real data."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

RETENTATE = str(Path(sys.executable).with_name("retentate"))
REFERENCE_DATA = Path(
    os.environ.get("RETENTATE_REFERENCE_DATA", Path(__file__).resolve().parents[2] / "shared/data")
)


class Usage(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float


def usage_of(command: list[str | Path], home: Path, cwd: Path | None = None) -> Usage:
    """Runs a command with an embedded store."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("RETENTATE_")}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=cwd, env=env | {"RETENTATE_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Usage(time.perf_counter() - start, cpu_s, usage.ru_maxrss / 1024)


def measure(command: list[str | Path], home: Path) -> tuple[float, float]:
    """Returns its seconds and peak megabytes."""
    usage = usage_of(command, home)
    return usage.seconds, usage.peak_mb


def medians_of(*commands: list[str | Path], rounds: int = 3) -> list[Usage]:
    """The commands take turns, and each run has an empty store."""
    runs = [[] for _ in commands]
    for _ in range(rounds):
        for command, own in zip(commands, runs, strict=True):
            with tempfile.TemporaryDirectory() as home:
                own.append(usage_of(command, Path(home)))
    return [Usage(*map(statistics.median, zip(*own, strict=True))) for own in runs]


def scaling_table(
    write_log: Callable[[Path, int], None],
    peer: str,
    command: list[str],
    cases: dict[str, list[str]],
) -> None:
    """Prints each case's cost on 100,000 and 1,000,000 rows, beside a peer script's."""
    print(
        "| Case | Rows | Seconds | Peak MB | Times the peer | The answer alone | Times 100,000 rows |"
    )
    print("|---" * 7 + "|")
    smaller: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for rows in (100_000, 1_000_000):
            log = folder / f"{rows}.csv"
            # Apart, because a child's peak memory starts from its parent's.
            writer = multiprocessing.Process(target=write_log, args=(log, rows))
            writer.start()
            writer.join()
            for case, options in cases.items():
                own = [RETENTATE, *command, log, *options]
                script, answer, whole = medians_of(
                    [sys.executable, "-c", peer, log], own, [*own, "--out", folder / "out"]
                )
                growth = whole.seconds / smaller.setdefault(case, whole.seconds)
                print(
                    f"| {case} | {rows:,} | {whole.seconds:.1f} | {whole.peak_mb:.0f} "
                    f"| {whole.seconds / script.seconds:.1f} | {answer.seconds / script.seconds:.1f} "
                    f"| {growth:.1f} |",
                    flush=True,
                )


def have_reference_data() -> bool:
    if not REFERENCE_DATA.is_dir():
        print("The real data is absent, so its rows are skipped. Set RETENTATE_REFERENCE_DATA.")
    return REFERENCE_DATA.is_dir()
