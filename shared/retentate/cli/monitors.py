"""`retentate monitor ...`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentate.cli.options import Json, option, with_options
from retentate.cli.terminal import say, say_json, say_table, session
from retentate.core.files import csv_bytes, write_folder
from retentate.core.monitor_limits import LIMITS
from retentate.core.options import as_flag
from retentate.core.wording import counted, figure, span_of
from retentate.declared.forms import READING

if TYPE_CHECKING:
    from retentate.v1.monitors_pb2 import Monitor, SetAsideReadings

app = typer.Typer(
    help="Trains whose readings are analysed as they arrive.\n\nExample: retentate monitor list"
)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The monitor's name.")]
WarnWithin = Annotated[
    str,
    option("The train is due soon if a limit is forecast within this time. Default: 14 d.", "Q"),
]
Every = Annotated[
    str, option("A server analyses the monitor at most this often. Default: 15 min.", "Q")
]
_LIMITS = [replace(own, panel="Limits", default="") for kind in LIMITS.values() for own in kind]


@app.command()
@with_options(_LIMITS)
def add(
    name: Name,
    like: Annotated[str, option("A result of `flux plant` or `flux ro`.", "RESULT")],
    warn_within: WarnWithin = "",
    every: Every = "",
    time_zone: Annotated[
        str, option("The zone of the plant's clock, such as Europe/Berlin.", "ZONE")
    ] = "",
    json: Json = False,
    **limits: Any,
) -> None:
    """Start a monitor from the log and the settings of a result.

    Example: retentate monitor add train1 --like plant
    """
    with session() as client:
        monitor = client.monitors.add(
            name, like, warn_within=warn_within, every=every, time_zone=time_zone, **limits
        )
    _tell(monitor, as_json=json)


@app.command()
@with_options(own for own in READING["ReadOptions"] if own.keyword != "several_runs")
def append(
    name: Name,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table, a folder of them, or Telegraf's JSON.")
    ],
    wait: Annotated[
        bool, option("With a server, also wait for the analysis.", None, None, "--wait")
    ] = False,
    json: Json = False,
    **reading: Any,
) -> None:
    """Add readings. A reading that the monitor already has is not counted twice.

    Example: retentate monitor append train1 today.csv
    """
    with session() as client:
        appended = client.monitors.append(name, file, wait=wait, **reading)
        monitor = client.monitors.get(name).monitor
    if not json:
        say(f"Took {counted(appended.rows, 'row')}.")
        for lot in appended.set_aside:
            say(_set_aside(lot))
    _tell(monitor, as_json=json)


@app.command("list")
def list_monitors(json: Json = False) -> None:
    """List the monitors, the most urgent first.

    Example: retentate monitor list
    """
    from retentate.client.monitors import as_json

    with session() as client:
        monitors = client.monitors.all()
    if json:
        say_json(list(map(as_json, monitors)))
        return
    rows = [
        (
            own.name,
            own.state,
            f"{_days_left(own)} as of {own.forecast_from[:10]}"
            if own.state == "stale" and own.forecast_from
            else _days_left(own),
            f"{own.readings:,}",
            own.last_reading.replace("T", " "),
            own.error,
        )
        for own in monitors
    ]
    say_table(("Name", "State", "Days left", "Readings", "Last reading", "Error"), rows)


@app.command()
def show(
    name: Name,
    json: Json = False,
    out: Annotated[
        Path | None, option("A folder for its report and readings.csv.", "DIR", "Output")
    ] = None,
) -> None:
    """Show a monitor's state, its events, its alerts and what it set aside.

    Example: retentate monitor show train1 --out out/
    """
    from retentate.client.monitors import as_json

    with session() as client:
        details = client.monitors.get(name)
        if out:
            write_folder(out, {"readings.csv": csv_bytes(client.monitors.readings(name))})
            client.monitors.analysis(name).worded(as_flag).write(out)
    if json:
        everything = as_json(details)
        say_json(everything.pop("monitor") | everything)
        return
    _tell(details.monitor, as_json=False)
    for event in details.definition.events[-10:]:
        say(
            f"Event on {event.time}: {event.event}"
            + (f" of stage {event.stage}" if event.stage else "")
        )
    for change in details.changes[-10:]:
        when = f"{change.time.ToDatetime():%Y-%m-%d %H:%M} UTC"
        say(f"{when}: from {change.before} to {change.after}. {change.delivery}".strip())
    for lot in details.set_aside[-5:]:
        say(_set_aside(lot))
    if out:
        say(f"Report: {out / 'report.html'}")


@app.command("set")
@with_options(_LIMITS)
def set_monitor(
    name: Name,
    like: Annotated[str, option("Take all the settings of this result.", "RESULT")] = "",
    warn_within: WarnWithin = "",
    every: Every = "",
    json: Json = False,
    **limits: Any,
) -> None:
    """Change a monitor's settings, and keep its readings.

    Example: retentate monitor set train1 --tmp-limit "0.5 bar"
    """
    with session() as client:
        _tell(
            client.monitors.set(name, like, warn_within=warn_within, every=every, **limits),
            as_json=json,
        )


@app.command()
def event(
    name: Name,
    what: Annotated[
        str,
        typer.Argument(metavar="EVENT", help='cleaning, replacement, "new baseline" or any note.'),
    ],
    time: Annotated[str, option("Its date, or date and time. By default, now.", "T")] = "",
    stage: Annotated[int, option("The RO stage, if it concerned only one.", "N")] = 0,
    retract: Annotated[
        bool,
        option("Take back the event that has this text and this time.", None, None, "--retract"),
    ] = False,
    json: Json = False,
) -> None:
    """Record a cleaning, a replacement, a new baseline or a note.

    Example: retentate monitor event train1 cleaning --time 2025-03-14
    """
    with session() as client:
        _tell(
            client.monitors.record(name, what, time=time, stage=stage, retract=retract),
            as_json=json,
        )


@app.command()
def remove(name: Name) -> None:
    """Delete a monitor with all its readings. To keep the readings, first run `monitor show --out`.

    Example: retentate monitor remove train1
    """
    with session() as client:
        client.monitors.remove(name)
    say(f"Removed {name}.")


def _days_left(monitor: "Monitor") -> str:
    if not monitor.HasField("days_left"):
        return "–"
    left = monitor.days_left
    return (
        f"{figure(left.value, 2)} ({span_of(left.low, left.high).replace(' days', '')})"
        if left.value
        else "0"
    )


def _set_aside(lot: "SetAsideReadings") -> str:
    first = f" The first: {lot.example}" if lot.example else ""
    return f"Set aside {lot.count:,} from {lot.source}. {lot.reason}{first}"


def _tell(monitor: "Monitor", *, as_json: bool) -> None:
    from retentate.client import monitors

    if as_json:
        say_json(monitors.as_json(monitor))
        return
    simulated = "Simulated data. " if monitor.simulated else ""
    last = monitor.last_reading.replace("T", " ")
    say(
        f"{simulated}{monitor.name} is {monitor.state}. It has "
        f"{counted(monitor.readings, 'reading')}, until {last}."
    )
    if monitor.error:
        say(f"The analysis failed: {monitor.error}")
    is_old = monitor.state == "stale" or not monitor.is_up_to_date
    if monitor.headline:
        say(
            f"As of {monitor.forecast_from.replace('T', ' ')}: {monitor.headline}"
            if is_old
            else monitor.headline
        )
    if (
        monitor.state != "stale"
        and monitor.outlook == "due"
        and not (monitor.HasField("days_left") and not monitor.days_left.value)
    ):
        say("It stays due until it is cleaned, or has been clearly better for a day.")
