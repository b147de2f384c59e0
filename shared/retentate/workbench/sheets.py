"""A design's run sheet as a grid to fill in."""

import csv
import io

from starlette.responses import Response

from retentate.core.errors import InputError, NotFoundError
from retentate.declared.forms import ANALYSES
from retentate.runtime.manifests import reference_to
from retentate.workbench.pages import Visit, go_to, in_words, page, route, with_query
from retentate.workbench.reports import result_of
from retentate.workbench.suggestions import address_for

_BOOKKEEPING = ("standard_order", "point_type", "design (do not edit)")
_SPARE = "Response"


def _sheet(visit: Visit) -> tuple[list[str], list[list[str]], list[int]]:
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


def _grid(visit: Visit, error: str = "") -> Response:
    header, rows, shown = _sheet(visit)
    return page(
        "sheet",
        400 if error else 200,
        item=visit.item(),
        header=header,
        rows=rows,
        shown=shown,
        error=error,
    )


def _save(visit: Visit) -> Response:
    (header, rows, shown), item, drop = _sheet(visit), visit.item(), visit.state.drops.new()
    for number, row in enumerate(rows):
        for place in shown[1:]:
            row[place] = visit.text(f"{number}-{place}").strip()
    # Tabs, so that a decimal comma is read as it would be from a spreadsheet.
    csv.writer(text := io.StringIO(), "excel-tab").writerows([header, *rows])
    (file := drop.place_for(f"{item.name[:90]}-runs.tsv")).write_text(
        text.getvalue(), "utf-8", newline=""
    )
    try:
        dataset = visit.client.data.upload(file, simulated=item.simulated)
    except InputError as error:
        return _grid(visit, in_words(error))
    finally:
        visit.state.drops.discard(drop)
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
