"""A result's report in place, and its downloads."""

import functools
import shutil
import tempfile
import threading
import uuid
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, HTMLResponse, Response

from retentate.client import Client, Result
from retentate.client.analyses import write_quiz_page
from retentate.core.errors import NotFoundError
from retentate.report.press import Files, draw_here
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import KIND_DATASET, Item
from retentate.workbench.pages import Visit, attachment, route

_DRAWING = threading.Lock()  # matplotlib's style is global
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)


def _draw(*arguments: object) -> Files:
    with _DRAWING:
        return draw_here(*arguments)


def result_of(visit: Visit) -> Result:
    if (item := visit.item()).kind == KIND_DATASET:
        raise NotFoundError("A table has no report.")
    return (
        visit.client.results.wrap(item)
        if visit.path["kind"] != "model"
        else visit.client.models.wrap(item)
    )


@functools.lru_cache(4)
def _files(client: Client, kind: str, reference: str) -> Files:
    return client.open(reference, kind).report_files(_draw)


def downloads_of(item: Item) -> list[str]:
    tables = [
        f"{name.removesuffix('.parquet')}.csv"
        for name in sorted(item.files)
        if name.endswith(".parquet") and "/" not in name
    ]
    extras = ["run_sheet.xlsx"] * ("run_sheet.csv" in tables) + ["quiz.html"] * (
        item.type == "quiz"
    )
    return ["report.html", "result.json", *tables, *extras]


def zipped(folder: Path, name: str, visit: Visit) -> Response:
    for own in folder.glob(".retentate-*"):
        own.unlink()
    archive = Path(shutil.make_archive(str(visit.state.scratch / uuid.uuid4().hex), "zip", folder))
    return FileResponse(archive, filename=name, background=BackgroundTask(archive.unlink))


def _report(visit: Visit) -> Response:
    page = _files(visit.client, visit.path["kind"], result_of(visit).reference)["report.html"]
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


def _download(visit: Visit) -> Response:
    item, name = visit.item(), visit.path["file"]
    if item.kind == KIND_DATASET:
        return attachment(visit.client.data.read(item, "original"), str(item.settings["file_name"]))
    if name not in ("all.zip", "quiz.html"):
        if name not in (files := _files(visit.client, visit.path["kind"], reference_to(item))):
            raise NotFoundError("This report has no such file.")
        return attachment(files[name], name)
    with tempfile.TemporaryDirectory(dir=visit.state.scratch) as scratch:
        if name == "quiz.html" and item.type == "quiz":
            write_quiz_page(result_of(visit), Path(scratch))
            return attachment((Path(scratch) / name).read_bytes(), name)
        result_of(visit).write(scratch, draw=_draw)
        return zipped(Path(scratch), f"{item.name}-{item.version}.zip", visit)


ROUTES = [
    route("/library/{kind}/{reference}/report", _report),
    route("/library/{kind}/{reference}/files/{file}", _download),
]
