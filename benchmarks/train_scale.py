"""Time and memory of `flux train` on 100,000 and 1,000,000 simulated rows.

The peer reads the file with pandas and makes 20 passes of scikit-learn's network with Adam.
"""

from pathlib import Path

from benchmarks.harness import scaling_table

PEER = """
import sys, warnings, pandas as pd
from sklearn.neural_network import MLPRegressor
warnings.simplefilter("ignore")
log = pd.read_csv(sys.argv[1])
x = log[["time_s", "pump (V)", "tmp_mbar"]]
MLPRegressor(hidden_layer_sizes=16, max_iter=20, n_iter_no_change=20).fit(x / x.max(), log.flux_lmh / 50)
"""
METHODS = {
    "default": [],
    "16 units, 20 epochs": ["--method", "bioreactor", "--epochs", "20"],
}


def write_log(path: Path, rows: int) -> None:
    from retentate.simulate.rigs import bioreactor_log

    bioreactor_log(rows=rows).round(3).to_csv(path, index=False)


if __name__ == "__main__":
    columns = ["--target", "flux_lmh", "--time", "time_s", "--input", "pump", "--input", "tmp_mbar"]
    scaling_table(write_log, PEER, ["flux", "train", *columns], METHODS)
