"""One monitored train: its page, its events, and its readings."""

import json
from pathlib import PurePosixPath

from starlette.responses import JSONResponse, Response

from retentate.client.contents import Contents
from retentate.core.errors import InputError
from retentate.core.files import csv_bytes
from retentate.core.options import reworded
from retentate.core.wording import counted
from retentate.declared.forms import READING
from retentate.report.charts.specification import specification
from retentate.workbench.fields import fields_of, values_of
from retentate.workbench.fleet import address_of_train, days_in_words
from retentate.workbench.pages import (
    Visit,
    as_label,
    attachment,
    go_to,
    in_words,
    link,
    page,
    route,
)
from retentate.workbench.past_forecasts import forecasts_chart, forecasts_in_words
from retentate.workbench.reports import framed

_READING = [
    own for own in READING["ReadOptions"] if own.keyword not in ("several_runs", "cells", "roles")
]


def _train(visit: Visit) -> Response:
    details = visit.client.monitors.get(visit.path["name"])
    monitor, settings = details.monitor, dict(details.definition.settings.items())
    chart = forecasts_chart(details.forecasts)
    return page(
        "train",
        details=details,
        monitor=monitor,
        here=address_of_train(monitor.name),
        stages=len(settings.get("permeate_flow", ())),  # type: ignore[arg-type]
        lacks_limit=monitor.type == "plant"
        and not (settings.get("tmp_limit") or settings.get("flux_limit")),
        reading=fields_of(_READING, {}),
        chart=json.dumps(specification(chart, simulated=monitor.simulated, may_zoom=False))
        if chart
        else "",
        judgement=forecasts_in_words(details.forecasts),
        days_in_words=days_in_words,
    )


def _report(visit: Visit) -> Response:
    return framed(visit.client.monitors.analysis(visit.path["name"]).worded(as_label))


def _readings_file(visit: Visit) -> Response:
    name = visit.path["name"]
    return attachment(csv_bytes(visit.client.monitors.readings(name)), f"{name}-readings.csv")


def _report_file(visit: Visit) -> Response:
    report = visit.client.monitors.analysis(name := visit.path["name"]).worded(as_label)
    return attachment(report.report_file("report.html"), f"{name}-report.html")


def _record(visit: Visit) -> Response:
    """Records an event, or takes one back."""
    event, date, clock = visit.text("event") or visit.text("note"), *map(visit.text, ("date", "at"))
    if not event:
        raise InputError("Write the note first.")
    if clock and not date:
        raise InputError(
            "Give the date too. To use the present moment, leave both date and time empty."
        )
    is_retracted = bool(visit.text("retract"))
    visit.client.monitors.record(
        visit.path["name"],
        event,
        time=f"{date} {clock}".strip(),
        stage=visit.number("stage"),
        retract=is_retracted,
    )
    return JSONResponse({"said": f"{'Took back' if is_retracted else 'Recorded'} “{event}”."})


def _append(visit: Visit) -> Response:
    """A file that is refused does not hold up the others."""
    name, drop = visit.path["name"], visit.state.drops.get(visit.text("drop"))
    said, is_refused = list[str](), False
    try:
        options = values_of(visit, _READING)
        drop.unpack()
        if not drop.files:
            raise InputError("The upload has no table. Choose other files.")
        for path, file in sorted(drop.files.items()):
            contents = Contents(PurePosixPath(path).name, file.read_bytes())
            try:
                taken = visit.client.monitors.append(name, contents, **options)
            except InputError as error:
                said, is_refused = [*said, f"{path} was not taken. {in_words(error)}"], True
                continue
            said.append(f"Took {counted(taken.rows, 'row')} from {path}.")
            said += (
                f"Set aside {lot.count:,}. {reworded(lot.reason, as_label)}"
                for lot in taken.set_aside
            )
    finally:
        visit.state.drops.discard(drop)
    visit.client.monitors.update(name)
    return JSONResponse({"said": "\n".join(said), "is_refused": is_refused})


def _confirm(visit: Visit) -> Response:
    monitor = visit.client.monitors.get(visit.path["name"]).monitor
    return page("train_remove", monitor=monitor, here=address_of_train(monitor.name))


def _remove(visit: Visit) -> Response:
    visit.client.monitors.remove(visit.path["name"])
    return go_to(link("/fleet"))


ROUTES = [
    route("/fleet/trains/{name}", _train),
    route("/fleet/trains/{name}/report", _report),
    route("/fleet/trains/{name}/files/readings.csv", _readings_file),
    route("/fleet/trains/{name}/files/report.html", _report_file),
    route("/fleet/trains/{name}/events", _record, "POST"),
    route("/fleet/trains/{name}/append", _append, "POST"),
    route("/fleet/trains/{name}/remove", _confirm),
    route("/fleet/trains/{name}/remove", _remove, "POST"),
]
