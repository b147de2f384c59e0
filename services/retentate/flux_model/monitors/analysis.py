"""Runs a monitor's analysis, which is that of `flux plant` or `flux ro` on its whole log."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf import json_format

from retentate.core.progress import ignore_progress
from retentate.core.table import Column, Table
from retentate.core.wording import counted
from retentate.declared.forms import ANALYSES, RESULT_TYPES
from retentate.flux_model.domain.findings import Findings
from retentate.flux_model.domain.plant.analysis import analyse_cycles
from retentate.flux_model.domain.ro.analysis import analyse_ro
from retentate.flux_model.monitors.readings import Readings
from retentate.runtime import manifests
from retentate.runtime.job import Outcome
from retentate.runtime.validation import options_of
from retentate.v1 import flux_model_pb2
from retentate.v1.catalog_pb2 import KIND_RESULT, Item, StoredFile
from retentate.v1.monitors_pb2 import MonitorDefinition

KINDS = {"plant": ANALYSES["AnalysePlant"], "ro": ANALYSES["NormaliseRo"]}
_KEPT_ROWS = 20_000  # of a table of the analysis, which is rewritten many times a day


def request_of(kind: str, settings: Any) -> Any:
    request = getattr(flux_model_pb2, KINDS[kind].request)()
    return json_format.ParseDict(
        json_format.MessageToDict(settings), request, ignore_unknown_fields=True
    )


def analysed(readings: Readings, definition: MonitorDefinition) -> tuple[Findings, Table]:
    """Also returns the table that the analysis was given."""
    options = options_of(request_of(definition.type, definition.settings))
    given = options.log if definition.type == "plant" else options
    rows = without_strays(readings.times_us)
    table = (readings if len(rows) == len(readings) else readings.take(rows)).table(definition)
    if strays := len(readings) - len(rows):
        table = table.noting(
            f"The analysis left out {counted(strays, 'row')} far in time from all the others."
        )
    table = table.with_units({name: unit for name, unit in given.units.items() if table.has(name)})
    analyse = analyse_cycles if definition.type == "plant" else analyse_ro
    return analyse(table, _events(definition), options, ignore_progress), table


def without_strays(times_us: Any, *, least_rows: int = 20) -> Any:
    """A file with such a gap is refused, but a monitor must go on.

    The later side is kept, unless it is a few rows.
    """
    rows = np.arange(len(times_us))
    while len(rows) > 5 and (gaps := np.diff(times_us[rows])).max() > 50 * (
        gaps.sum() - gaps.max()
    ):
        earlier, later = np.split(rows, [gaps.argmax() + 1])
        rows = later if len(later) >= min(least_rows, len(earlier)) else earlier
    return rows


def _events(definition: MonitorDefinition) -> Table | None:
    rows = [(own.time, own.event, str(own.stage or "")) for own in definition.events]
    columns = {
        name: Column(pa.array(cells))
        for name, cells in zip(("time", "event", "stage"), zip(*rows, strict=True), strict=False)
    }
    return Table("the monitor's events", columns, np.arange(len(rows)) + 1) if rows else None


def packed(found: Findings, definition: MonitorDefinition) -> bytes:
    """Returns a zip of what a result would store, with its manifest as item.json."""
    tables = {name: _thinned(columns) for name, columns in found.tables.items()}
    stored = Outcome(**vars(replace(found, tables=tables))).stored_files()
    item = Item(
        kind=KIND_RESULT,
        name=definition.name,
        version=1,
        type=definition.type,
        type_version=RESULT_TYPES[definition.type][1],
        description=found.headline,
        simulated=definition.simulated,
        settings=definition.settings,
        files={name: StoredFile(size_bytes=len(data)) for name, data in stored.items()},
        product_version=version("retentate"),
    )
    item.create_time.GetCurrentTime()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in (stored | {"item.json": manifests.to_bytes(item)}).items():
            archive.writestr(name, data)
    return file.getvalue()


def _thinned(columns: Mapping[str, Any]) -> Mapping[str, Any]:
    if (count := len(next(iter(columns.values())))) <= _KEPT_ROWS:
        return columns
    rows = np.linspace(0, count - 1, _KEPT_ROWS).round().astype(int)
    return {name: pa.array(own).take(rows) for name, own in columns.items()}
