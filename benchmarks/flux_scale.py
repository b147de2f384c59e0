"""Time and memory of `flux fit`, report included, on simulated logs of 100,000 and 1,000,000 rows.

The peer only reads the same file with pandas and fits one law with SciPy.
"""

from pathlib import Path

from benchmarks.harness import scaling_table

PEER = """
import sys, numpy as np, pandas as pd
from scipy.optimize import curve_fit
log = pd.read_csv(sys.argv[1], parse_dates=["Date"])
t = (log.Date - log.Date[0]).dt.total_seconds().to_numpy()
curve_fit(lambda t, j, k: j / np.sqrt(1 + abs(k) * t), t, log.Flux, p0=[100, 1e-5])
"""


def write_log(path: Path, rows: int) -> None:
    import numpy as np
    import pandas as pd

    from retentate.simulate.fouling import balance_log

    time_s = np.arange(float(rows))
    flux = 150 / np.sqrt(1 + 8 * time_s / rows)
    columns = {
        "Date": pd.Timestamp("2025-01-01 08:00:00.123456") + pd.to_timedelta(time_s, "s"),
        "Weight": balance_log(time_s, flux, 0.01, seed=0, vessel_g=4000),
        "Flux": flux * np.random.default_rng(0).normal(1, 0.02, rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


if __name__ == "__main__":
    cases = {
        "mass": ["--mass", "Weight", "--unit", "Weight=g", "--area", "100 cm2"],
        "flux": ["--flux", "Flux", "--unit", "Flux=LMH"],
    }
    scaling_table(write_log, PEER, ["flux", "fit", "--time", "Date"], cases)
