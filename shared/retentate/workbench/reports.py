"""A result's report in place, and its downloads."""

import functools
import secrets
import shutil
import tempfile
import uuid
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, HTMLResponse, Response

from retentate.client import Client, Result
from retentate.client.analyses import write_quiz_page
from retentate.core.errors import NotFoundError
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import KIND_DATASET, Item
from retentate.workbench.pages import Visit, as_label, attachment, route


def result_of(visit: Visit) -> Result:
    if (item := visit.item()).kind == KIND_DATASET:
        raise NotFoundError("A table has no report.")
    return _opened(
        visit.client, visit.path["kind"], reference_to(item), item.create_time.ToNanoseconds()
    )


@functools.lru_cache(4)
def _opened(client: Client, kind: str, reference: str, made_ns: int) -> Result:
    """A result keeps its tables once they are read. `made_ns` tells apart a later one of the same name."""
    return client.open(reference, kind).worded(as_label)


def downloads_of(item: Item) -> list[str]:
    tables = [
        f"{name.removesuffix('.parquet')}.csv"
        for name in sorted(item.files)
        if name.endswith(".parquet") and "/" not in name
    ]
    books = ["tables.xlsx"] * bool(tables) + ["run_sheet.xlsx"] * ("run_sheet.csv" in tables)
    return ["report.html", "result.json", *books, *tables, *["quiz.html"] * (item.type == "quiz")]


def zipped(folder: Path, name: str, visit: Visit) -> Response:
    for own in folder.glob(".retentate-*"):
        own.unlink()
    archive = Path(shutil.make_archive(str(visit.state.scratch / uuid.uuid4().hex), "zip", folder))
    return FileResponse(archive, filename=name, background=BackgroundTask(archive.unlink))


def _report(visit: Visit) -> Response:
    return framed(result_of(visit))


def framed(result: Result) -> Response:
    """The page states the same policy. Only a header can keep it out of other sites' frames."""
    nonce = secrets.token_hex(16)
    policy = (
        f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; "
        "frame-ancestors 'self'"
    )
    return HTMLResponse(result.page(nonce), headers={"Content-Security-Policy": policy})


def _download(visit: Visit) -> Response:
    item, name = visit.item(), visit.path["file"]
    if item.kind == KIND_DATASET:
        return attachment(visit.client.data.read(item, "original"), str(item.settings["file_name"]))
    if name not in ("all.zip", "quiz.html"):
        if name not in (result := result_of(visit)).report_names:
            raise NotFoundError("This report has no such file.")
        return attachment(result.report_file(name), name)
    with tempfile.TemporaryDirectory(dir=visit.state.scratch) as scratch:
        if name == "quiz.html" and item.type == "quiz":
            write_quiz_page(result_of(visit), Path(scratch))
            return attachment((Path(scratch) / name).read_bytes(), name)
        result_of(visit).write(scratch)
        return zipped(Path(scratch), f"{item.name}-{item.version}.zip", visit)


ROUTES = [
    route("/library/{kind}/{reference}/report", _report),
    route("/library/{kind}/{reference}/files/{file}", _download),
]
