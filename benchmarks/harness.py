"""What the benchmarks share: timing a command with its peak memory, and the real data."""

import os
import subprocess
import sys
import time
from pathlib import Path

RETENTATE = str(Path(sys.executable).with_name("retentate"))
REFERENCE_DATA = Path(
    os.environ.get("RETENTATE_REFERENCE_DATA", Path(__file__).resolve().parents[2] / "shared/data")
)


def measure(command: list[str | Path], home: Path) -> tuple[float, float]:
    """Runs a command with an embedded store, and returns its seconds and peak megabytes."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("RETENTATE_")}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, env=env | {"RETENTATE_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def have_reference_data() -> bool:
    if not REFERENCE_DATA.is_dir():
        print("The real data is absent, so its rows are skipped. Set RETENTATE_REFERENCE_DATA.")
    return REFERENCE_DATA.is_dir()
