"""Orange County's three RO units, replayed day by day through NATS: days of warning, and false alarms.

Each monitor starts from its first 30 days, with the default triggers, and hears of each cleaning on the
day that the plant lists it. The dates are long past, so the outlook is scored and not the state.
"""

import itertools
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_data import plants
from retentate.adapters.nats_link import NatsLink
from retentate.client import Client
from tests.servers import minio_server, nats_server, served, until

FIRST_DAYS = 30
OPTIONS = plants.WHOLE | {"temperature": "temp_c"}
COLUMNS = ["date", "feed_psi", "conc_psi", "perm_psi", "pf", "conc_flow", "ec", "temp_c"]


def replay(client, link):
    """Returns each unit's outlook on each day, and its crossings by the analysis of the whole log."""
    logs = {
        u: pd.read_csv(plants.file_of(u), usecols=COLUMNS, parse_dates=["date"])
        for u in plants.UNITS
    }
    outlooks, counts = {unit: {} for unit in logs}, dict.fromkeys(logs, FIRST_DAYS)
    for unit, log in logs.items():
        client.monitors.add(
            unit, client.flux.ro(log[:FIRST_DAYS], name=unit, **OPTIONS), time_zone="UTC"
        )
    for row in range(FIRST_DAYS, len(logs[unit])):
        for unit, log in logs.items():
            if fields := log.iloc[row].drop("date").dropna().to_dict():
                metric = {"fields": fields, "timestamp": int(log.date[row].timestamp())}
                link.run(
                    link.jetstream.publish(
                        f"retentate_readings.{unit}", json.dumps(metric).encode()
                    )
                )
                counts[unit] += 1
        until(lambda: {own.name: own.readings for own in client.monitors.all()} == counts)
        for unit, log in logs.items():
            if log.date[row] in plants.listed_cleanings(unit):
                client.monitors.record(unit, "cleaning", time=log.date[row].date())
            monitor = client.monitors.update(unit)
            outlooks[unit][log.date[row]] = "failed" if monitor.error else monitor.outlook
    return {
        unit: (pd.Series(outlooks[unit]), crossings(client.monitors.analysis(unit)))
        for unit in logs
    }


def crossings(result):
    zero, [stage] = pd.Timestamp(result.details.time_zero), result.details.stages
    return sorted(
        zero + pd.Timedelta(minutes=at) for own in stage.measures for at in own.crossings_min
    )


def report(unit, outlook, crossed):
    """A warning is false if it ends with no crossing and no cleaning.

    So is a `due` that hindsight does not bear out.
    """
    spells = [(state, [*days]) for state, days in itertools.groupby(outlook.index, outlook.get)]
    week, cleanings = pd.Timedelta("7D"), plants.listed_cleanings(unit)
    warnings, false_due, false_soon, cleaned = [], 0, 0, 0
    for (before, earlier), (state, days) in itertools.pairwise(spells):
        if state == "due":
            near = [at for at in crossed if days[0] - 2 * week <= at <= days[-1]]
            false_due += not near
            first = earlier[0] if before == "due soon" else days[0]
            warnings += [(near[0].normalize() - first).days] if near else []
        elif before == "due soon":
            was_cleaned = any(earlier[0] - week <= at <= days[0] + week for at in cleanings)
            cleaned, false_soon = cleaned + was_cleaned, false_soon + (not was_cleaned)
    cells = (
        len(outlook),
        len(spells) - 1,
        ", ".join(map(str, warnings)),
        cleaned,
        false_soon,
        false_due,
    )
    print(f"| {unit} | {' | '.join(map(str, cells))} | {np.sum(outlook == 'failed')} |")
    return [(state, f"{days[0]:%Y-%m-%d}") for state, days in spells], [
        f"{at:%Y-%m-%d}" for at in crossed
    ]


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(nats_server(folder / "nats"))
        env = stack.enter_context(minio_server(folder)) | {"RETENTATE_NATS_URL": url}
        client = stack.enter_context(Client(stack.enter_context(served("all", env))[1]))
        stack.callback((link := NatsLink(url)).close)
        found = replay(client, link)
    print(
        "| Unit | Days | Changes | Days of warning before each crossing | Warnings that a cleaning ended "
        f"| False warnings | False `due` | Failed analyses |\n{'|---' * 8}|"
    )
    for unit, (spells, crossed) in {
        unit: report(unit, *own) for unit, own in found.items()
    }.items():
        print(f"\n{unit}: {spells}\nCrossings in hindsight: {crossed}")
