"""A simulated input for each analysis, of any size. `benchmarks.interfaces` times them."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from retentate.declared.forms import ANALYSES
from retentate.imaging.png import png_bytes
from retentate.simulate import batches, bench, filters, solutes
from retentate.simulate.micrographs import write_batch
from retentate.simulate.plant import flux_step_test, plant_log
from retentate.simulate.plant_family import ro_train
from retentate.simulate.pores import surface
from retentate.simulate.rigs import bioreactor_log, whey_runs
from retentate.simulate.still import Still
from retentate.simulate.structures import mat, section

IMAGE_SHAPE = (768, 1024)


@dataclass(frozen=True)
class Case:
    """`make` takes a size and a seed, and gives a table, or a function that fills a folder.

    In `options`, {size} is the size, and {of} ends the name of another case's result of the same round.
    """

    command: str
    size: int
    counted: str
    options: str
    make: Callable | None = None

    @property
    def analysis(self):
        return next(own for own in ANALYSES.values() if own.command == self.command)

    def write(self, folder: Path, times: int, seed: int) -> Path | None:
        if not self.make:
            return None
        path = folder / f"{self.command.replace(' ', '-')}-{seed}-input"
        if callable(made := self.make(self.size * times, seed)):
            path.mkdir()
            made(path)
            return path
        made.to_csv(path := path.with_suffix(".csv"), index=False, float_format="%.6g")
        return path

    def texts(self, times: int, seed: int) -> dict[str, list[str]]:
        """Returns the options by keyword, as a user types them."""
        texts = {}
        options = self.options.format(size=self.size * times, of=f"-{seed}")
        for keyword, _, text in (own.partition("=") for own in shlex.split(options)):
            texts.setdefault(keyword, []).append(text)
        if self.analysis.job:
            texts["name"] = [f"{self.command.replace(' ', '-')}-{seed}"]
        return texts


def denser(table, rows, noise, by=None):
    """The same experiment, read more often. `noise` is the scatter of some columns, in their units."""
    rng, parts = (
        np.random.default_rng(rows),
        [own for _, own in table.groupby(by)] if by else [table],
    )
    dense = []
    for part in parts:
        at = np.linspace(0, len(part) - 1, rows // len(parts))
        dense.append(own := part.iloc[at.round().astype(int)].reset_index(drop=True))
        for name in part.select_dtypes("number"):
            own[name] = np.interp(at, np.arange(len(part)), part[name])
            own[name] += rng.normal(0, noise.get(name, 0), len(at))
    return pd.concat(dense)


def resampled(simulate, noise, by=None):
    return lambda rows, seed: denser(simulate(seed), rows, noise, by)


def ro_log(rows, seed):
    daily = ro_train(seed, losses=(0.04, 0.15), days=365)
    noise = (daily.select_dtypes("number").mean() / 500).to_dict()
    return denser(daily, rows, noise).assign(
        date=pd.date_range("2025-01-01", "2025-12-31", rows).floor("s")
    )


def experiment(runs, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1, 1, (runs, 5)), columns=list("abcde"))
    return table.assign(y=10 + table.a - table.b**2 + table.a * table.c + rng.normal(0, 0.1, runs))


def still_runs(runs, seed):
    settings = np.random.default_rng(seed).uniform((100, 120), (120, 140), (runs, 2))
    return Still.drawn(seed).runs(settings, noise=0.01)


def drawn(draw, pixel_size_nm):
    def fill(folder, count, seed):
        for number in range(count):
            pixels = draw(seed=1000 * seed + number, shape=IMAGE_SHAPE).pixels
            (folder / f"{number}.png").write_bytes(png_bytes(pixels, "simulated", pixel_size_nm))

    return lambda count, seed: lambda folder: fill(folder, count, seed)


def deposits(offset, concentrations=(2, 8)):
    """Each case has images of its own, since work on the same ones is reused."""
    return lambda count, seed: (
        lambda folder: write_batch(
            folder, concentrations, count // len(concentrations), seed + offset, IMAGE_SHAPE
        )
    )


WEIGHED = "time=Time mass=Weight area=14.6cm2"
WEIGHT = {"Weight (g)": 0.02}
VOLUME = {"volume (mL)": 0.02}
REJECTION = {"rejection (%)": 0.2}
BIOREACTOR = "target=flux_lmh inputs=pump inputs=tmp_mbar"
FACTORS = " ".join(f"factors={name}=-1:1" for name in "abcde")
RO = " ".join(
    f"'{option}={column.format(stage)}'"
    for stage in (1, 2)
    for option, column in (
        ("feed_pressure", "feed {}"),
        ("concentrate_pressure", "concentrate {}"),
        ("permeate_flow", "permeate {} (m3/h)"),
    )
)
# fmt: off
CASES = [
    Case("flux fit", 3600, "readings", WEIGHED, resampled(bench.fouling_log, WEIGHT)),
    Case("flux cleaning", 1, "", "model=flux-fit{of} downtime=10min"),
    Case("flux permeability", 3600, "readings", f"{WEIGHED} pressure=TMP",
         resampled(bench.clean_water_log, WEIGHT)),
    Case("flux size", 1800, "readings",
         "time=time volume=volume area=3.5cm2 batch_volume=500L batch_time=3h",
         resampled(lambda seed: filters.vmax_test("standard", seed).log, VOLUME)),
    Case("flux batch", 1800, "readings",
         "time=time volume=permeate area=0.1m2 feed_volume=10L feed_concentration=10g/L",
         resampled(batches.Feed(20, 250).run, {"permeate (L)": 0.0005})),
    Case("flux diafilter", 1, "",
         "model=flux-batch{of} feed_volume=1000L feed_concentration=10g/L "
         "final_concentration=150g/L removal=99.9% area=10m2"),
    Case("flux compare", 6, "runs", "time=time flux=flux group=run by=membrane",
         lambda runs, seed: batches.replicate_runs(seed, {"A": 0.025, "B": 0.05}, runs // 2)),
    Case("flux recovery", 3600, "readings", "time=time mass=mass area=13.4cm2 pressure=1bar",
         resampled(lambda seed: batches.recovery_log(seed, 2)[0], {"mass (g)": 0.02})),
    Case("flux rejection", 12, "points", "flux=flux rejection=rejection pressure=pressure",
         resampled(solutes.rejection_points, REJECTION)),
    Case("flux cutoff", 12, "points", "'molar_mass=molar mass' rejection=rejection",
         resampled(solutes.sieving_points, REJECTION)),
    Case("flux cake", 1800, "readings",
         "time=time volume=volume area=13.8cm2 pressure=pressure solids=2g/L",
         resampled(filters.cake_runs, VOLUME, by="pressure (bar)")),
    Case("flux steps", 3600, "readings", "time=time_min flux=flux_lmh pressure=tmp_mbar",
         resampled(flux_step_test, {"tmp_mbar": 0.2})),
    Case("flux plant", 60, "days of minutes",
         "time=timestamp flux=flux_lmh pressure=tmp_bar tmp_limit=0.4bar",
         lambda days, seed: plant_log(seed, days=days, step_s=60, irreversible_per_day=1 / days)),
    Case("flux ro", 8760, "readings",
         f"time=date {RO} 'concentrate_flow=concentrate (m3/h)' 'feed_salinity=feed TDS'", ro_log),
    Case("flux train", 12, "runs",
         "target=flux_lmh inputs=tmp_bar inputs=cross_flow_l_min time=time_min group=run",
         lambda runs, seed: whey_runs(seed, runs=runs)),
    Case("flux tune", 1000, "rows", BIOREACTOR, lambda rows, seed: bioreactor_log(seed, rows=rows)),
    Case("rsm design", 30, "runs", f"{FACTORS} design=d-optimal runs={{size}} responses=y"),
    Case("rsm fit", 30, "runs", f"{FACTORS} responses=y", experiment),
    Case("rsm augment", 30, "runs", f"{FACTORS} responses=y add=i-optimal runs=6", experiment),
    Case("optimize", 1, "", "models=rsm-fit{of} maximize=y"),
    Case("distill fit", 9, "runs", "", still_runs),
    Case("distill simulate", 1, "", "temperatures=110degC temperatures=135degC"),
    Case("sem analyze", 2, "images", "", deposits(100)),
    Case("sem pores", 2, "images", "", drawn(lambda **how: surface("overlapping", **how), 10)),
    Case("sem fibres", 2, "images", "", drawn(mat, 20)),
    Case("sem thickness", 2, "images", "", drawn(section, 500)),
    Case("sem tiles", 2, "images", "diameter=0.5um", deposits(200)),
    Case("sem adapt", 2, "images, 50 steps", "diameter=0.5um steps=50", deposits(300, (0,))),
    Case("gan train", 6, "images, 50 steps",
         "condition=concentration diameter=0.5um steps=50", deposits(400)),
    Case("gan generate", 20, "tiles", "model=gan-train{of} condition=5 count={size}"),
    Case("gan evaluate", 20, "tiles", "model=gan-train{of} count={size}"),
    Case("gan quiz", 1, "", "model=gan-train{of} count=10"),
]
# fmt: on
