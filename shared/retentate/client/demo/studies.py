"""The demo's studies, each on seeded simulated data."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from retentate.client.commands import Commands
from retentate.client.demo import bench_studies, fleet
from retentate.client.demo.bench_studies import stored
from retentate.client.result import Result
from retentate.core.arrays import Pixels
from retentate.core.errors import InputError
from retentate.core.names import checked_name
from retentate.core.options import as_flag, option
from retentate.imaging.png import png_bytes
from retentate.report.folder import write_index
from retentate.simulate import bench, structures
from retentate.simulate import pores as drawn_pores
from retentate.simulate.micrographs import write_batch
from retentate.simulate.plant import flux_step_test, plant_log
from retentate.simulate.plant_family import ro_train
from retentate.simulate.rigs import whey_runs
from retentate.simulate.still import Still


def fouling(client: Commands, name: str, seed: int) -> Result:
    return client.flux.fit(
        stored(client, bench.fouling_log(seed), name),
        time="Time",
        mass="Weight",
        area=f"{bench.AREA_M2} m2",
        pressure="1 bar",
        temperature="22 degC",
        clean_permeability="1450 LMH/bar",
        batch_volume="500 L",
        batch_time="2 h",
        seed=seed,
    )


def permeability(client: Commands, name: str, seed: int) -> Result:
    return client.flux.permeability(
        stored(client, bench.clean_water_log(seed), name),
        time="Time",
        mass="Weight",
        area=f"{bench.AREA_M2} m2",
        pressure="TMP",
        temperature="22 degC",
        seed=seed,
    )


def training(client: Commands, name: str, seed: int) -> Result:
    """Twelve whey runs at several pressures and cross-flows."""
    return client.flux.train(
        stored(client, whey_runs(seed), name),
        target="flux_lmh",
        inputs=["tmp_bar", "cross_flow_l_min"],
        time="time_min",
        group="run",
        seed=seed,
    )


def plant(client: Commands, name: str, seed: int) -> Result:
    """Ten days at constant flux, with no status column."""
    return client.flux.plant(
        stored(client, plant_log(seed).drop(columns="state"), name),
        time="timestamp",
        flux="flux_lmh",
        pressure="tmp_bar",
        temperature="temperature_degc",
        tmp_limit="0.3 bar",
        seed=seed,
    )


def ro(client: Commands, name: str, seed: int) -> Result:
    """Two stages on brackish water, of which the second scales."""
    return fleet.analysed_ro(client, ro_train(seed, losses=(0.02, 0.08)), name, seed)


def steps(client: Commands, name: str, seed: int) -> Result:
    dataset = stored(client, flux_step_test(seed), name)
    return client.flux.steps(
        dataset, time="time_min", flux="flux_lmh", pressure="tmp_mbar", seed=seed
    )


def surface(client: Commands, name: str, seed: int) -> Result:
    """Plans runs of the whey rig, takes simulated measurements, and fits them."""
    design = client.rsm.design(
        bench.WHEY_FACTORS, responses=bench.WHEY_RESPONSES, name=name, seed=seed
    )
    sheet = bench.measured_on_whey_rig(design.tables["run_sheet"], seed)
    return client.rsm.fit(stored(client, sheet, name), seed=seed)


def optimum(client: Commands, name: str, seed: int) -> Result:
    model = name.removesuffix("optimum") + "surface"
    return client.optimize(
        model, maximize="Flux", minimize="Energy", pareto=True, suggest=3, name=name, seed=seed
    )


def confirmation(client: Commands, name: str, seed: int) -> tuple[Result, str]:
    """Makes three runs at the optimum, checks them against its intervals, and fits again with them."""
    study = name.removesuffix("confirmation")
    best = client.results.open(f"{study}optimum").tables["solutions"].iloc[[0, 0, 0]]
    runs = bench.measured_on_whey_rig(best[list(bench.WHEY_FACTORS)], seed + 1)
    inside = sum(
        runs[y].between(best[f"{y}_low"], best[f"{y}_high"]).sum() for y in bench.WHEY_RESPONSES
    )
    every = pd.concat([client.data.frame(f"{study}surface")[list(runs)], runs], ignore_index=True)
    refit = client.rsm.fit(
        stored(client, every, name),
        responses=bench.WHEY_RESPONSES,
        factors=bench.WHEY_FACTORS,
        seed=seed,
    )
    flux = bench.WHEY_RESPONSES[0]
    return refit, (
        f"Three more runs at the best settings gave a mean of {runs[flux].mean():.1f} LMH. "
        f"The prediction was {best[flux].iloc[0]:.1f} LMH. Of their 6 values of flux and energy, "
        f"{inside} lay inside the 95% intervals. This fit includes the three runs."
    )


def cleaning(client: Commands, name: str, seed: int) -> Result:
    model = name.removesuffix("cleaning") + "fouling"
    return client.plan_cleaning(
        model, downtime="5 min", water="30 L/m2", recovery="90%", name=name, seed=seed
    )


def distillation(client: Commands, name: str, seed: int) -> Result:
    """Plans nine runs, takes simulated measurements, fits them, and traces purity against yield."""
    design = client.rsm.design(
        {"t1_degc": (100, 120), "t2_degc": (120, 140)},
        design="factorial",
        levels=3,
        centre_points=0,
        name=name,
        seed=seed,
    )
    runs = Still.drawn(seed).runs(
        design.tables["run_sheet"][["t1_degc", "t2_degc"]].to_numpy(), noise=0.01
    )
    return client.distill.fit(stored(client, runs, name), seed=seed)


def _micrographs(client: Commands, name: str, seed: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        write_batch(Path(scratch), (0, 2, 5, 8), images=4, seed=seed, shape=(480, 640))
        batch = client.batches.upload(scratch, name=name)
    return f"{batch.name}@{batch.version}"


def deposition(client: Commands, name: str, seed: int) -> Result:
    """Beads on a porous membrane, from feeds of four concentrations."""
    return client.sem.analyze(
        _micrographs(client, name, seed),
        diameter="0.5 um",
        feed_volume="250 mL",
        area="9.6 cm2",
        particle_density="1.05 g/cm3",
        seed=seed,
    )


def pores(client: Commands, name: str, seed: int) -> Result:
    """The surfaces of two membranes, one with round pores and one with slits."""
    with tempfile.TemporaryDirectory() as scratch:
        for kind, number in itertools.product(("round", "slits"), range(3)):
            (folder := Path(scratch, kind)).mkdir(exist_ok=True)
            pixels = drawn_pores.surface(kind, 3 * seed + number).pixels
            (folder / f"{number + 1}.png").write_bytes(png_bytes(pixels, "simulated", 10))
        return client.sem.pores(client.batches.upload(scratch, name=name).name, name=name)


def fibres(client: Commands, name: str, seed: int) -> Result:
    """A mat of fibres."""
    return client.sem.fibres(_uploaded(client, name, structures.mat(seed).pixels, 20), name=name)


def thickness(client: Commands, name: str, seed: int) -> Result:
    """A membrane's cross-section."""
    return client.sem.thickness(
        _uploaded(client, name, structures.section(seed).pixels, 500), name=name
    )


def _uploaded(client: Commands, name: str, pixels: Pixels, pixel_size_nm: float) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "1.png").write_bytes(png_bytes(pixels, "simulated", pixel_size_nm))
        return client.batches.upload(scratch, name=name).name


def generator(client: Commands, name: str, seed: int) -> Result:
    """A short training on the deposition study's micrographs. A useful training takes 15 minutes."""
    batch = name.removesuffix("generator") + "deposition"
    return client.gan.train(
        batch,
        condition="concentration",
        diameter="0.5 um",
        steps=600,
        minutes=0.75,
        name=name,
        seed=seed,
    )


# A study may add a remark for the index.
STUDIES: dict[str, Callable[[Commands, str, int], Result | tuple[Result, str]]] = {
    "fouling": fouling,
    "cleaning": cleaning,
    "permeability": permeability,
    "sizing": bench_studies.sizing,
    "concentration": bench_studies.concentration,
    "diafiltration": bench_studies.diafiltration,
    "comparison": bench_studies.comparison,
    "recovery": bench_studies.recovery,
    "rejection": bench_studies.rejection,
    "cutoff": bench_studies.cutoff,
    "cake": bench_studies.cake,
    "training": training,
    "plant": plant,
    "ro": ro,
    "steps": steps,
    "surface": surface,
    "optimum": optimum,
    "confirmation": confirmation,
    "distillation": distillation,
    "deposition": deposition,
    "pores": pores,
    "fibres": fibres,
    "thickness": thickness,
    "generator": generator,
}


def run_demo(
    client: Commands, folder: Path, name: str, seed: int
) -> tuple[Path, dict[str, dict[str, Any]]]:
    if not 0 <= seed < 2**32:
        raise InputError(f"{option('seed')} must be from 0 to 4294967295.")
    summaries = {}
    for title, study in STUDIES.items():
        outcome = study(client, f"{checked_name(name)}-{title}", seed)
        result, remark = outcome if isinstance(outcome, tuple) else (outcome, "")
        result.worded(as_flag).write(folder / title)
        summaries[title] = result.summary | {"remark": remark}
    fleet.start_fleet(client, name, seed)
    return write_index(summaries, folder), summaries
