"""What every page shares: templates, addresses, posted forms, and errors in a form's words."""

import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from markupsafe import Markup, escape
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from retentate.client import Client
from retentate.client.catalog import Catalog
from retentate.core.errors import InputError, NotFoundError, RetentateError
from retentate.core.options import FormWording, reworded, worded
from retentate.core.units import is_quantity, split_quantity
from retentate.report.templating import templates_beside
from retentate.runtime.manifests import kind_word, reference_to
from retentate.v1.catalog_pb2 import Item

KINDS = {"dataset": "data", "batch": "batches", "model": "models", "result": "results"}
_MAX_FORM_BYTES = 8 << 20  # room for the largest run sheet
_LABELS = {
    "data": "Table",
    "start": "From",
    "more": "More tables",
    "tmp": "TMP",
    "rois": "ImageJ regions",
    "px": "(pixels)",
    "by": "Told apart by",
    "group": "Run",
}
Texts = dict[str, list[str]]
# The path under which this request's session has its pages.
ROOT = ContextVar("root", default="")


@dataclass(frozen=True)
class Visit:
    """One request. `texts` has the fields of its query or posted form that are not blank."""

    client: Client
    state: Any
    path: dict[str, Any]
    texts: Texts

    def text(self, name: str, default: str = "") -> str:
        return self.texts.get(name, [default])[0]

    def number(self, name: str, default: int = 0) -> int:
        return int(text) if re.fullmatch("[0-9]{1,9}", text := self.text(name)) else default

    def catalog(self, kind: str) -> Catalog:
        if kind not in KINDS:
            raise NotFoundError("There is no such page.")
        return getattr(self.client, KINDS[kind])  # type: ignore[no-any-return]

    def item(self) -> Item:
        """Returns the stored thing whose page this is."""
        return self.catalog(self.path["kind"]).get(self.path["reference"])


def route(path: str, view: Callable[[Visit], Response], *methods: str) -> Route:
    """A view may wait for the services, so it runs on a thread."""

    async def endpoint(request: Request) -> Response:
        pairs: Iterable[tuple[str, str]] = request.query_params.multi_items()
        if request.method == "POST":
            pairs = parse_qsl((await body_of(request, _MAX_FORM_BYTES)).decode(errors="replace"))
        texts: Texts = {}
        for name, value in pairs:
            if value.strip():
                texts.setdefault(name, []).append(value)
        visit = Visit(request.app.state.client, request.app.state, request.path_params, texts)
        return await run_in_threadpool(view, visit)

    return Route(path, endpoint, methods=list(methods or ["GET"]))


async def body_of(request: Request, limit_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit_bytes:
            raise InputError(f"A form may send at most {limit_bytes >> 10:,} KiB.")
    return bytes(body)


def label_of(keyword: str) -> str:
    words = " ".join(_LABELS.get(word, word) for word in keyword.split("_"))
    return words[0].upper() + words[1:]


@FormWording
def as_label(keyword: str, example: str) -> str:
    """Names an option as its field is labelled."""
    return f"“{label_of(keyword)}”" + (f" ({example})" if example not in ("", "True") else "")


def plain_number(text: str, what: str) -> float:
    """Reads a number with a decimal point or comma. A browser's own number field drops a comma unseen."""
    value, unit = split_quantity(text, what) if is_quantity(text) else (0.0, text)
    if unit:
        raise InputError(f"{what} needs a number, not “{text}”.")
    return value


def in_words(error: RetentateError) -> str:
    return worded(error.template, as_label)


def link(path: str) -> str:
    """Returns the address of a page in this session."""
    return ROOT.get() + path


def address_of(item: Item) -> str:
    return link(f"/library/{kind_word(item.kind)}/{quote(reference_to(item), safe='@')}")


def with_query(path: str, **texts: Any) -> str:
    query = urlencode({name: value for name, value in texts.items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


def go_to(address: str) -> Response:
    return RedirectResponse(address, 303)


def attachment(data: bytes, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(
        data, headers={"Content-Disposition": disposition}, media_type="application/octet-stream"
    )


def page(template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(values), status)


_TEMPLATES = templates_beside(__file__)
_TEMPLATES.globals.update(
    link=link, address_of=address_of, reference_to=reference_to, with_query=with_query
)
_TEMPLATES.filters.update(
    label=label_of,
    labelling=lambda stored: reworded(stored, as_label),
    kind_word=kind_word,
    day=lambda stamp: stamp.ToDatetime().strftime("%Y-%m-%d %H:%M"),
    # The text is escaped first, so only the tags are markup.
    with_code=lambda text: Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))),
)
