"""The simulated files that the guides' examples use."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from retentate.client.commands import Commands
from retentate.core.files import csv_bytes, write_folder
from retentate.core.formats import SIMULATED_MARK
from retentate.imaging.png import png_bytes
from retentate.simulate import batches, bench, filters, solutes
from retentate.simulate.micrographs import batch_files
from retentate.simulate.plant import flux_step_test, plant_log
from retentate.simulate.plant_family import ro_train
from retentate.simulate.pores import surface
from retentate.simulate.rigs import bioreactor_log, whey_runs
from retentate.simulate.still import Still
from retentate.simulate.structures import mat, section


def write_examples(folder: Path) -> list[str]:
    """Returns the names of the files and folders that it wrote."""
    with tempfile.TemporaryDirectory() as home, Commands(home=home) as client:
        files = example_files() | {"filled.csv": filled_sheet(client)}
    write_folder(folder, files)
    return list(dict.fromkeys(name.partition("/")[0] for name in files))


def filled_sheet(client: Commands) -> bytes:
    """Plans and stores a design, and returns its run sheet with simulated results."""
    design = client.rsm.design(bench.WHEY_FACTORS, responses=bench.WHEY_RESPONSES)
    return SIMULATED_MARK + csv_bytes(
        bench.measured_on_whey_rig(design.tables["run_sheet"], 0).round(4)
    )


def example_files() -> dict[str, bytes]:
    """Returns the example files that need no service to make, by their paths."""
    log = bench.fouling_log(0)
    dates = pd.Timestamp("2024-06-20 13:44") + pd.to_timedelta(log["Time (s)"], "s")
    settings = np.array(list(itertools.product((100.0, 110, 120), (120, 130, 140))))
    measurements = {
        "log.csv": pd.DataFrame({"Date": dates.astype(str), "Weight": log["Weight (g)"]}),
        "water.csv": bench.clean_water_log(0),
        "vmax.csv": filters.vmax_test("standard", 0).log,
        "pmax.csv": filters.pmax_test("standard", 0).log,
        "batch.csv": batches.Feed(20, 250).run(0),
        "replicates.csv": batches.replicate_runs(0, {"A": 0.025, "B": 0.05}),
        "recovery.csv": batches.recovery_log(0, cycles=2)[0],
        "whey.csv": whey_runs(0),
        "bioreactor.csv": bioreactor_log(rows=900),
        "plant.csv": plant_log(days=3).drop(columns="state").astype({"timestamp": str}),
        "ro.csv": ro_train(0, losses=(0.04, 0.15)).astype({"date": str}),
        "steps.csv": flux_step_test(),
        "rejection.csv": solutes.rejection_points(0),
        "sieving.csv": solutes.sieving_points(0),
        "cake.csv": filters.cake_runs(0),
        "still.csv": Still.drawn(0).runs(settings, noise=0.01),
    }
    files = {
        name: SIMULATED_MARK + csv_bytes(table.round(4)) for name, table in measurements.items()
    }
    files["points.csv"] = b"time_min\n30\n90\n"
    files["whey-points.csv"] = b"time_min,tmp_bar,cross_flow_l_min\n30,2.5,8\n"
    files["still-points.csv"] = b"t1_degc,t2_degc\n115,138\n"
    files["surface.png"] = png_bytes(surface("overlapping", 0).pixels, "simulated", 10)
    files["mat.png"] = png_bytes(mat(0).pixels, "simulated", 20)
    files["section.png"] = png_bytes(section(0).pixels, "simulated", 500)
    for name, concentrations, seed in (
        ("images", (0, 2, 5, 8), 0),
        ("clean", (0,), 1),
        ("new-images", (3.5,), 2),
    ):
        files |= {
            f"{name}/{path}": png
            for path, png, _ in batch_files(concentrations, 4, seed, (480, 640))
        }
    return files
