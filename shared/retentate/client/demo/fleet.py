"""The demo's fleet: simulated trains whose readings end now, in different states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retentate.client.commands import Commands
from retentate.client.demo.bench_studies import stored
from retentate.client.result import Result
from retentate.core.arrays import Floats
from retentate.core.errors import NotFoundError
from retentate.simulate.plant_family import ro_train

# Tells the demo's monitors from any of the user's that have their names.
_MARK = "The demo made this train, and replaces it when it runs again."
_UF_DAYS = np.arange(0, 90, 1 / 6)


@dataclass(frozen=True)
class _Train:
    """The log's first column has its times. The log arrives in parts.

    `parts_end_days` says how many days ago each part ends.
    """

    log: pd.DataFrame
    analyse: Callable[[Commands, pd.DataFrame, str, int], Result]
    parts_end_days: tuple[int, ...]


def analysed_ro(client: Commands, log: pd.DataFrame, name: str, seed: int) -> Result:
    """Normalises a log of `ro_train` that has two stages."""
    stages = (1, 2)
    return client.flux.ro(
        stored(client, log, name),
        time="date",
        feed_pressure=[f"feed {n}" for n in stages],
        concentrate_pressure=[f"concentrate {n}" for n in stages],
        permeate_flow=[f"permeate {n} (m3/h)" for n in stages],
        permeate_salinity=[f"permeate {n} TDS" for n in stages],
        concentrate_flow="concentrate (m3/h)",
        feed_salinity="feed TDS",
        temperature="temperature",
        seed=seed,
    )


def _analysed_uf(client: Commands, log: pd.DataFrame, name: str, seed: int) -> Result:
    return client.flux.plant(
        stored(client, log, name),
        time="time",
        flux="flux",
        pressure="tmp",
        temperature="20 degC",
        tmp_limit="0.4 bar",
        seed=seed,
    )


def _trains(seed: int, now: pd.Timestamp) -> dict[str, _Train]:
    rng = np.random.default_rng(seed)

    def uf_log(tmp_bar: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "time": pd.date_range(end=now, periods=len(tmp_bar), freq="4h"),
                "flux (LMH)": rng.normal(40, 0.1, len(tmp_bar)).round(2),
                "tmp (bar)": (tmp_bar * rng.normal(1, 0.005, len(tmp_bar))).round(4),
            }
        )

    ro_log = ro_train(seed, losses=(0.02, 0.098), days=120)
    ro_log["date"] = pd.date_range(end=now, periods=len(ro_log), freq="D")
    return {
        "uf-1": _Train(uf_log(0.2 + 0.0023 * _UF_DAYS), _analysed_uf, (40, 28, 16, 8, 2, 0)),
        "uf-2": _Train(uf_log(0.2 + 0.003 * (_UF_DAYS % 62)), _analysed_uf, (45, 32, 0)),
        "uf-3": _Train(uf_log(0.2 + 0.0012 * _UF_DAYS), _analysed_uf, (3,)),
        "ro-1": _Train(ro_log, analysed_ro, (20, 0)),
    }


def start_fleet(client: Commands, name: str = "demo", seed: int = 0) -> None:
    """Starts the monitors, in place of the demo's earlier ones. A user's monitor keeps its name.

    Args:
        client: Where they are stored.
        name: What their names start with.
        seed: The seed of the simulated readings.
    """
    now = pd.Timestamp.now().floor("min")
    for title, train in _trains(seed, now).items():
        if not _made_room(client, own := f"{name}-{title}"):
            continue
        times = train.log.iloc[:, 0]
        first, *later = (
            train.log[times <= now - pd.Timedelta(days=days)] for days in train.parts_end_days
        )
        client.monitors.add(own, train.analyse(client, first, own, seed))
        client.monitors.record(own, _MARK, time=times.iloc[0].date())
        for part in later:
            client.monitors.append(own, part, wait=True)


def _made_room(client: Commands, name: str) -> bool:
    try:
        definition = client.monitors.get(name).definition
    except NotFoundError:
        return True
    if is_the_demos := definition.simulated and any(e.event == _MARK for e in definition.events):
        client.monitors.remove(name)
    return is_the_demos
