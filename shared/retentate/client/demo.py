"""The demo's studies, each on seeded simulated data."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from retentate.client.result import Result
from retentate.simulate.fouling import balance_log
from retentate.simulate.micrographs import write_batch
from retentate.simulate.plant import flux_step_test, plant_log
from retentate.simulate.rigs import whey_flux_lmh, whey_runs
from retentate.simulate.still import Still

if TYPE_CHECKING:
    from retentate.client.client import Client

_AREA_M2 = 14.6e-4


def _stored(client: "Client", frame: pd.DataFrame, name: str) -> str:
    dataset = client.data.upload(frame, name=name, simulated=True)
    return f"{dataset.name}@{dataset.version}"


def _balance(flux_lmh: np.typing.NDArray[np.float64], seed: int) -> pd.DataFrame:
    time_s = np.arange(len(flux_lmh), dtype=float)
    weight_g = balance_log(time_s, flux_lmh, _AREA_M2, seed)
    return pd.DataFrame({"Time (s)": time_s, "Weight (g)": weight_g.round(2)})


def fouling(client: "Client", name: str, seed: int) -> Result:
    """An hour of pore blocking under a growing cake."""
    time_min = np.arange(3601) / 60
    cake = np.sqrt(1 + 0.07 * time_min)
    log = _balance(1400 * np.exp(-0.012 * (cake - 1) / 0.035) / cake, seed)
    return client.flux.fit(
        _stored(client, log, name),
        time="Time",
        mass="Weight",
        area=f"{_AREA_M2} m2",
        pressure="1 bar",
        temperature="22 degC",
        clean_permeability="1450 LMH/bar",
        batch_volume="500 L",
        batch_time="2 h",
        seed=seed,
    )


def permeability(client: "Client", name: str, seed: int) -> Result:
    """Clean water at five pressures, five minutes each."""
    pressure_bar = np.repeat([0.4, 0.8, 1.2, 1.6, 2.0], 300)
    gauge_errors = np.repeat(np.random.default_rng(seed).normal(0, 0.015, 5), 300)
    log = _balance(1520 * (pressure_bar + gauge_errors), seed).assign(**{"TMP (bar)": pressure_bar})
    return client.flux.permeability(
        _stored(client, log, name),
        time="Time",
        mass="Weight",
        area=f"{_AREA_M2} m2",
        pressure="TMP",
        temperature="22 degC",
        seed=seed,
    )


def training(client: "Client", name: str, seed: int) -> Result:
    """Twelve whey runs at several pressures and cross-flows."""
    return client.flux.train(
        _stored(client, whey_runs(seed), name),
        target="flux_lmh",
        inputs=["tmp_bar", "cross_flow_l_min"],
        time="time_min",
        group="run",
        seed=seed,
    )


def plant(client: "Client", name: str, seed: int) -> Result:
    """Ten days at constant flux, with no status column."""
    return client.flux.plant(
        _stored(client, plant_log(seed).drop(columns="state"), name),
        time="timestamp",
        flux="flux_lmh",
        pressure="tmp_bar",
        temperature="temperature_degc",
        tmp_limit="0.3 bar",
        seed=seed,
    )


def steps(client: "Client", name: str, seed: int) -> Result:
    dataset = _stored(client, flux_step_test(seed), name)
    return client.flux.steps(
        dataset, time="time_min", flux="flux_lmh", pressure="tmp_mbar", seed=seed
    )


def surface(client: "Client", name: str, seed: int) -> Result:
    """Plans runs of the whey rig, takes simulated measurements, and fits them."""
    design = client.rsm.design(
        {"TMP (bar)": (1, 4), "Cross-flow (L/min)": (5, 10)},
        responses=["Flux (LMH)", "Energy (Wh/L)"],
        name=name,
        seed=seed,
    )
    sheet = design.tables["run_sheet"]
    tmp_bar, flow = sheet["TMP (bar)"], sheet["Cross-flow (L/min)"]
    flux = np.array(
        [whey_flux_lmh(np.array([60.0]), p, q, 1)[0] for p, q in zip(tmp_bar, flow, strict=True)]
    )
    sheet["Flux (LMH)"] = flux * np.random.default_rng(seed).normal(1, 0.015, len(flux))
    # A pump of 60% efficiency, on 0.5 m² of membrane.
    sheet["Energy (Wh/L)"] = tmp_bar * 1e5 * flow / 6e4 / 0.6 / (0.5 * sheet["Flux (LMH)"])
    return client.rsm.fit(_stored(client, sheet, name), seed=seed)


def optimum(client: "Client", name: str, seed: int) -> Result:
    model = name.removesuffix("optimum") + "surface"
    return client.optimize(
        model, maximize="Flux", minimize="Energy", pareto=True, suggest=3, name=name, seed=seed
    )


def cleaning(client: "Client", name: str, seed: int) -> Result:
    model = name.removesuffix("cleaning") + "fouling"
    return client.plan_cleaning(
        model, downtime="5 min", water="30 L/m2", recovery="90%", name=name, seed=seed
    )


def distillation(client: "Client", name: str, seed: int) -> Result:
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
    return client.distill.fit(_stored(client, runs, name), seed=seed)


def _micrographs(client: "Client", name: str, seed: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        write_batch(Path(scratch), (0, 2, 5, 8), images=4, seed=seed, shape=(480, 640))
        batch = client.batches.upload(scratch, name=name)
    return f"{batch.name}@{batch.version}"


def deposition(client: "Client", name: str, seed: int) -> Result:
    """Beads on a porous membrane, from feeds of four concentrations."""
    return client.sem.analyze(
        _micrographs(client, name, seed),
        diameter="0.5 um",
        feed_volume="250 mL",
        area="9.6 cm2",
        particle_density="1.05 g/cm3",
        seed=seed,
    )


def generator(client: "Client", name: str, seed: int) -> Result:
    """A short training on those micrographs; a useful one takes 15 minutes."""
    batch = name.removesuffix("generator") + "deposition"
    return client.gan.train(
        batch, condition="concentration", diameter="0.5 um", minutes=0.4, name=name, seed=seed
    )


STUDIES: dict[str, Callable[["Client", str, int], Result]] = {
    "fouling": fouling,
    "permeability": permeability,
    "training": training,
    "plant": plant,
    "steps": steps,
    "surface": surface,
    "optimum": optimum,
    "cleaning": cleaning,
    "distillation": distillation,
    "deposition": deposition,
    "generator": generator,
}
