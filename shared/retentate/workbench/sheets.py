"""A design's run sheet as a grid to fill in. Each save is the next version of one stored table."""

import csv
import hashlib
import io
from contextlib import suppress

from starlette.responses import Response

from retentate.client.contents import Contents
from retentate.core.errors import InputError, NotFoundError
from retentate.core.names import Reference
from retentate.declared.forms import ANALYSES
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.pages import Visit, address_of, go_to, in_words, page, route, with_query
from retentate.workbench.reports import result_of
from retentate.workbench.suggestions import address_for

_BOOKKEEPING = ("standard_order", "point_type", "design (do not edit)")
_SPARE = "Response"
_DIALECT = "excel-tab"  # so that a decimal comma is read as it would be from a spreadsheet
Rows = list[list[str]]


def _planned(visit: Visit) -> tuple[list[str], Rows, list[int]]:
    """Returns the header, the cells, and which columns are shown. A sheet with no response gets one."""
    if (sheet := result_of(visit).tables.get("run_sheet")) is None:
        raise NotFoundError("This result has no run sheet.")
    header = list(map(str, sheet.columns))
    rows = [
        [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for row in sheet.astype(object).where(sheet.notna(), "").to_numpy().tolist()
    ]
    if not sheet.drop(columns=list(_BOOKKEEPING), errors="ignore").isna().any(axis=None):
        header, rows = [*header, _SPARE], [[*row, ""] for row in rows]
    return header, rows, [place for place, name in enumerate(header) if name not in _BOOKKEEPING]


def _table_name(design: Item) -> str:
    version = f"-{design.version}" if design.version > 1 else ""
    return f"{design.name[:80]}{version}-runs"


def _origin(design: Item) -> str:
    """Marks a design's own saves, since another table may have been given the same name."""
    return hashlib.sha256(f"run sheet {design.create_time.ToNanoseconds()}".encode()).hexdigest()


def _saved(visit: Visit, up_to_version: int | None = None) -> tuple[Item | None, Rows]:
    """Returns the latest save, with its cells as they were typed, or else the planned cells."""
    design, tables = visit.item(), visit.client.data
    with suppress(NotFoundError):
        latest = tables.get(_table_name(design))
        first = latest.version if up_to_version is None else min(up_to_version, latest.version)
        for version in range(first, 0, -1):
            with suppress(NotFoundError):
                table = tables.get(str(Reference(latest.name, version)))
                if table.origin == _origin(design):
                    text = io.StringIO(tables.read(table, "original").decode(), newline="")
                    return table, list(csv.reader(text, _DIALECT))[1:]
    return None, _planned(visit)[1]


def _grid(visit: Visit, error: str = "") -> Response:
    (header, planned, shown), (saved, rows) = _planned(visit), _saved(visit)
    return page(
        "sheet",
        400 if error else 200,
        item=visit.item(),
        header=header,
        planned=planned,
        rows=rows,
        shown=shown,
        saved=saved,
        error=error,
    )


def _save(visit: Visit) -> Response:
    (header, _, shown), item = _planned(visit), visit.item()
    # Only what was changed in this page is written, so that a save from another browser is kept.
    rows, opened = _saved(visit)[1], _saved(visit, visit.number("opened"))[1]
    for number, row in enumerate(rows):
        for place in shown[1:]:
            if (typed := visit.text(f"{number}-{place}").strip()) != opened[number][place]:
                row[place] = typed
    csv.writer(text := io.StringIO(), _DIALECT).writerows([header, *rows])
    name = _table_name(item)
    try:
        dataset = visit.client.data.upload(
            Contents(f"{name}.tsv", text.getvalue().encode(), _origin(item)),
            name=name,
            simulated=item.simulated,
        )
    except InputError as error:
        return _grid(visit, in_words(error))
    if not visit.text("fit"):
        return go_to(f"{address_of(item)}/sheet")
    return go_to(
        with_query(
            address_for(ANALYSES["FitSurface"]),
            data=reference_to(dataset),
            responses=[_SPARE] * (header[-1] == _SPARE),
        )
    )


ROUTES = [
    route("/library/{kind}/{reference}/sheet", _grid),
    route("/library/{kind}/{reference}/sheet", _save, "POST"),
]
