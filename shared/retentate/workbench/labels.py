"""Renaming a stored thing, and setting its project and note."""

from starlette.responses import Response

from retentate.core.errors import InputError
from retentate.runtime.labels import MAX_NOTE_LENGTH, checked_label
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.pages import Visit, address_of, go_to, in_words, page, route

_FIELDS = ("name", "project", "note")


def _form(visit: Visit) -> Response:
    item = visit.item()
    texts = {"name": item.name, "project": item.label.project, "note": item.label.note}
    return _page(visit, item, texts, texts, {})


def _save(visit: Visit) -> Response:
    """Only what this user changed is sent, so a colleague's change to another field stands."""
    item, errors = visit.item(), {}
    texts = {field: visit.text(field) for field in _FIELDS}
    before = {field: visit.text(f"old_{field}") for field in _FIELDS}
    changed = {field: text for field, text in texts.items() if text != before[field]}
    for field, text in changed.items():
        try:
            checked_label(field, text)
        except InputError as error:
            errors[field] = in_words(error)
    if not errors:
        try:
            saved = visit.catalog(visit.path["kind"]).label(item.name, **changed)
        except InputError as error:
            errors["name"] = in_words(error)
        else:
            saved.version = item.version
            return go_to(address_of(saved))
    return _page(visit, item, texts, before, errors)


def _page(
    visit: Visit, item: Item, texts: dict[str, str], before: dict[str, str], errors: dict[str, str]
) -> Response:
    return page(
        "label",
        400 if errors else 200,
        item=item,
        texts=texts,
        before=before,
        errors=errors,
        projects=visit.client.library.projects(),
        note_length=MAX_NOTE_LENGTH,
    )


ROUTES = [
    route("/library/{kind}/{reference}/label", _form),
    route("/library/{kind}/{reference}/label", _save, "POST"),
]
