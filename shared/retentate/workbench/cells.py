"""Corrects a table's cells, or leaves readings out. Each change makes the table's next version."""

import re
from typing import Any

import numpy as np
from starlette.responses import Response

from retentate.client.datasets import reading_of
from retentate.core.errors import InputError
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.pages import Visit, address_of, go_to, in_words, page, route
from retentate.workbench.tables import SHOWN_COLUMNS, shown_rows, table_of

_PAGE_ROWS = 40


def corrected(visit: Visit, item: Item, cells: list[str]) -> Item:
    """`cells` are as `--cell` takes them. They add to those that this version has."""
    earlier = list(reading_of(item).get("cells") or ())
    return visit.client.data.read_again(item, cells=[*earlier, *cells]) if cells else item


def _grid(visit: Visit, error: str = "", typed: dict[str, str] | None = None) -> Response:
    item = visit.client.data.get(visit.path["reference"])
    table = table_of(visit.client, reference_to(item))
    first = visit.number("first")
    if row := visit.number("row"):
        first = max(int(np.argmin(np.abs(table.rows - row))) - 3, 0)
    values: dict[str, Any] = {"first": first, "size": _PAGE_ROWS, "total": len(table.rows)}
    return page(
        "cells",
        400 if error else 200,
        item=item,
        columns=item.columns[:SHOWN_COLUMNS],
        rows=shown_rows(table, first, _PAGE_ROWS),
        changes=reading_of(item).get("cells") or (),
        typed=typed or {},
        error=error,
        **values,
    )


def _save(visit: Visit) -> Response:
    item = visit.client.data.get(visit.path["reference"])
    table, names = (
        table_of(visit.client, reference_to(item)),
        [column.name for column in item.columns],
    )
    typed = {
        f"{row}.{place}": new
        for row, cells in shown_rows(table, visit.number("first"), _PAGE_ROWS)
        for place, old in enumerate(cells)
        if (new := visit.text(f"{row}.{place}").strip()) != re.sub(r"[\r\n]", "", old).strip()
    }
    cells = [f"{(at := key.split('.'))[0]}:{names[int(at[1])]}={new}" for key, new in typed.items()]
    try:
        if visit.text("undo"):
            return go_to(address_of(visit.client.data.read_again(item, cells=[])))
        return go_to(address_of(corrected(visit, item, cells)))
    except InputError as error:
        return _grid(visit, in_words(error), typed)


ROUTES = [
    route("/library/dataset/{reference}/cells", _grid),
    route("/library/dataset/{reference}/cells", _save, "POST"),
]
