"""A stored table: its first rows, what its columns are, and reading it again in another way."""

import functools
from contextlib import suppress
from typing import Any

import numpy as np
from starlette.responses import Response

from retentate.client import Client
from retentate.client.datasets import reading_of
from retentate.client.result import manifest_fields
from retentate.core.encoding import labels
from retentate.core.errors import InputError, NotFoundError
from retentate.core.table import Table
from retentate.declared.forms import ANALYSES, READING
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import Item
from retentate.workbench import suggestions
from retentate.workbench.columns import ROLE_MENU, UNUSED, repeated_headers, roles_in
from retentate.workbench.drops import store
from retentate.workbench.fields import fields_of
from retentate.workbench.pages import Visit, address_of, go_to, page, route, with_query
from retentate.workbench.remembered import described_alike
from retentate.workbench.unit_menus import unit_menu

_SHOWN_ROWS = 5  # enough to see that a table was read rightly
SHOWN_COLUMNS = 200  # more make the page slow
_EDITED_ELSEWHERE = ("units", "cells")


@functools.lru_cache(2)
def table_of(client: Client, reference: str) -> Table:
    return client.data.table(client.data.get(reference), (), {})


def shown_rows(table: Table, first: int, count: int) -> list[tuple[int, tuple[str, ...]]]:
    """Returns each row's number and its cells as text."""
    chosen = np.arange(first, min(first + count, len(table.rows)))
    cells = [
        [
            (text or "").replace(".000000", "") if c.type == "timestamp" else text or ""
            for text in labels(c.take(chosen)).to_pylist()
        ]
        for c in list(table.columns.values())[:SHOWN_COLUMNS]
    ]
    return list(zip(table.rows[chosen].tolist(), zip(*cells, strict=True), strict=True))


def preview(visit: Visit, item: Item) -> dict[str, Any]:
    given = {
        name: ["on"]
        if value is True
        else [f"{k}={v}" for k, v in value.items()]
        if isinstance(value, dict)
        else value
        if isinstance(value, list)
        else [f"{value}".removesuffix(".0")]
        for name, value in manifest_fields(item)["settings"].items()
        if value
    }
    # A column's problem is stored with its option worded as a flag.
    problems = [c.problem for c in item.columns if c.problem]
    fields = fields_of(
        [o for o in READING["ReadOptions"] if o.keyword not in _EDITED_ELSEWHERE], given
    )
    asked = [f for f in fields if any(f"--{f.declared.flag}" in problem for problem in problems)]
    return {
        "problems": problems,
        "asked": asked,
        "columns": item.columns[:SHOWN_COLUMNS],
        "roles": roles_in(item),
        "role_menu": ROLE_MENU,
        "unit_menu": unit_menu(),
        "rows": shown_rows(table_of(visit.client, reference_to(item)), 0, _SHOWN_ROWS),
        "fields": [f for f in fields if f not in asked],
        "like": visit.text("like"),
    }


def _as_chosen(visit: Visit) -> tuple[Item, dict[str, str], dict[str, str]]:
    """Returns the table as its menus describe it, with the units and the roles that are the user's."""
    item = visit.client.data.get(visit.path["reference"])
    shown, suggested = item.columns[:SHOWN_COLUMNS], roles_in(item)
    posted = {column.name: visit.text(f"role.{n}") for n, column in enumerate(shown)}
    changed = {name: role for name, role in posted.items() if role != suggested.get(name, "")}
    units = {}
    for number, column in enumerate(shown):
        # A column that shares a changed one's role was meant too, as another stage is.
        if column.name in changed or posted[column.name] in filter(None, changed.values()):
            column.role = posted[column.name] or UNUSED
        if column.type == "number" and (unit := visit.text(f"unit.{number}")) != column.unit:
            units[column.name] = column.unit = unit
    return item, units, {column.name: column.role for column in item.columns if column.role}


def _questions(visit: Visit) -> Response:
    likely, others = suggestions.offers(
        visit.client, _as_chosen(visit)[0], visit.texts.get("more", [])
    )
    return page("questions", likely=likely, others=others)


def _ask(visit: Visit) -> Response:
    """Keeps what the menus say, for runs that were dropped together too, and opens the question's form."""
    (_, units, roles), data = _as_chosen(visit), visit.client.data
    references = [visit.path["reference"], *visit.texts.get("more", [])]
    first, *more = described_alike(visit.client, list(map(data.get, references)), units, roles)
    if not (rpc := visit.text("rpc")):
        return go_to(with_query(address_of(first), more=list(map(reference_to, more))))
    if rpc not in ANALYSES:
        raise NotFoundError("There is no such analysis.")
    if any(o.keyword == "more" for o in ANALYSES[rpc].options):
        first, *more = (_as_runs(visit.client, own) for own in (first, *more))
    return go_to(suggestions.form_for(ANALYSES[rpc], first, list(map(reference_to, more))))


def _as_runs(client: Client, item: Item) -> Item:
    """Runs that stand side by side are put under each other, so that a form can name their columns."""
    if headers := repeated_headers(item):
        with suppress(InputError):  # they only looked like runs
            data = client.data
            runs = data.get(data.reference(item, list(headers), {}, several_runs=True))
            if reading_of(runs).get("units"):  # which still name the columns of single runs
                return data.read_again(runs, units={h: unit for h, unit in headers.items() if unit})
            return runs
        if reading_of(item).get("cells"):
            raise InputError(
                "This table has runs side by side, and they cannot be separated after cells were corrected. "
                "Open a version from before the corrections, and choose the question there. That makes "
                "a table with the runs under each other, which you can correct."
            )
    return item


def _read_again(visit: Visit) -> Response:
    """Runs that were dropped together are read alike."""
    drop = visit.state.drops.new()
    for number, reference in enumerate([visit.path["reference"], *visit.texts.get("more", [])]):
        item = visit.client.data.get(reference)
        file = drop.place_for(f"{number}/{item.settings['file_name']}")
        file.write_bytes(visit.client.data.read(item, "original"))
        drop.replaces[file] = item
    return store(visit, drop)


ROUTES = [
    route("/library/dataset/{reference}/questions", _questions, "POST"),
    route("/library/dataset/{reference}/ask", _ask, "POST"),
    route("/library/dataset/{reference}/read", _read_again, "POST"),
]
