"""Everything that is stored: searching it, moving to a project, each thing's page, and deleting."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from retentate.client.recipes import Recipe, recipe_of
from retentate.core.errors import DamagedError, InputError, NotFoundError
from retentate.core.names import Reference, checked_name
from retentate.runtime.manifests import kind_word, reference_to
from retentate.v1.catalog_pb2 import KIND_DATASET, Item, Kind
from retentate.workbench import suggestions, tables
from retentate.workbench.micrographs import has_gallery
from retentate.workbench.pages import (
    KINDS,
    Visit,
    go_to,
    in_words,
    link,
    page,
    route,
    with_query,
)
from retentate.workbench.reports import downloads_of

_PAGE_SIZE = 50  # items on a page
_VIEW = ("q", "kind", "project", "page")  # the fields that say what a page lists
_MAX_VERSIONS = 30  # the latest that are listed, since each is a call


def _index(visit: Visit, error: str = "") -> Response:
    view = {name: visit.text(name) for name in _VIEW}
    if (kind := view["kind"]) not in ("", *KINDS):
        raise NotFoundError("There is no such page.")
    found = visit.client.library.page(
        _PAGE_SIZE,
        kinds=[Kind.Value(f"KIND_{kind.upper()}")] if kind else [],
        project=view["project"],
        search=view["q"],
        page_token=view["page"],
    )
    return page(
        "library",
        400 if error else 200,
        found=found,
        view=view,
        deleted=visit.number("deleted"),
        moved=visit.number("moved"),
        target=visit.text("target"),
        ticked=visit.texts.get("item", []),
        error=error,
    )


def _move(visit: Visit) -> Response:
    things = {text.partition("@")[0] for text in visit.texts.get("item", [])[:_PAGE_SIZE]}
    try:
        target = checked_name(visit.text("target"))
        for kind, _, name in (thing.partition("/") for thing in sorted(things)):
            visit.catalog(kind).label(name, project=target)
    except InputError as error:
        return _index(visit, in_words(error))
    view = {name: visit.text(name) for name in _VIEW}
    return go_to(with_query(link("/library"), **view, moved=len(things), target=target))


def recipe_today(visit: Visit, item: Item) -> Recipe | None:
    """Returns how it was made, with its inputs under their present names."""
    if not (recipe := recipe_of(item, lambda file: visit.client.results.read(item, file))):
        return None

    def present(kind: str, reference: str) -> str:
        with suppress(NotFoundError, DamagedError):
            if reference in item.inputs:
                return reference_to(visit.catalog(kind).get(reference))
        return reference

    renamed = {
        o.keyword: [present(o.refers_to, text) for text in recipe.texts[o.keyword]]
        for o in recipe.analysis.options
        if o.refers_to and o.keyword in recipe.texts
    }
    return replace(recipe, texts=recipe.texts | renamed)


def _sources(visit: Visit, item: Item) -> list[tuple[str, Item | None]]:
    """A manifest names its inputs without their kinds, and the options that took them have those."""
    recipe, kinds = recipe_of(item), dict[str, str]()
    for declared in recipe.analysis.options if recipe else ():
        kinds |= dict.fromkeys(
            recipe.texts.get(declared.keyword, []) if recipe and declared.refers_to else [],
            declared.refers_to,
        )
    found = []
    for reference in item.inputs:
        source = None
        for kind in [kinds[reference]] if reference in kinds else KINDS:
            with suppress(NotFoundError):
                source = source or visit.catalog(kind).get(reference)
        found.append((reference, source))
    return found


def _versions(visit: Visit, item: Item) -> list[Item]:
    catalog, found = visit.catalog(kind_word(item.kind)), []
    latest = catalog.get(item.name).version
    for version in range(latest, max(latest - _MAX_VERSIONS, 0), -1):
        with suppress(NotFoundError):
            found.append(
                item if version == item.version else catalog.get(str(Reference(item.name, version)))
            )
    return found


def _item(visit: Visit) -> Response:
    item = visit.item()
    likely, others = suggestions.offers(visit.client, item, visit.texts.get("more", []))
    shared: dict[str, Any] = {
        "item": item,
        "likely": likely,
        "others": others,
        "title_of": suggestions.title_of,
        "sources": _sources(visit, item),
        "versions": _versions(visit, item),
    }
    if item.kind == KIND_DATASET:
        return page(
            "dataset", **shared, **tables.preview(visit, item), more=visit.texts.get("more", [])
        )
    recipe = recipe_today(visit, item)
    return page(
        "result",
        recipe=recipe,
        again=recipe and suggestions.address_for(recipe.analysis),
        downloads=downloads_of(item),
        has_gallery=has_gallery(item),
        has_sheet="run_sheet.parquet" in item.files,
        **shared,
    )


def _confirm(visit: Visit) -> Response:
    item = visit.item()
    return page("delete", item=item, versions=_versions(visit, item))


def _delete(visit: Visit) -> Response:
    item, is_all = visit.item(), bool(visit.text("all"))
    gone = visit.catalog(visit.path["kind"]).delete(
        item.name if is_all else reference_to(item), all_versions=is_all
    )
    return go_to(with_query(link("/library"), deleted=len(gone)))


ROUTES = [
    route("/library", _index),
    route("/library/move", _move, "POST"),
    route("/library/{kind}/{reference}", _item),
    route("/library/{kind}/{reference}/delete", _confirm),
    route("/library/{kind}/{reference}/delete", _delete, "POST"),
]
