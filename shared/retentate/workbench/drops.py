"""Files that the user drops: they stream to disk, and then become a table or a batch."""

import posixpath
import re
import shutil
import threading
import uuid
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from retentate.client.datasets import reading_of
from retentate.core.batch_files import is_clutter, role_of, sidecar_paths, tidy_path
from retentate.core.errors import InputError, NotFoundError
from retentate.core.files import output_errors
from retentate.core.formats import MAX_BATCH_BYTES, MAX_BATCH_FILES, MAX_TABLE_BYTES, MAX_ZIP_BYTES
from retentate.core.names import name_from_text, quoted
from retentate.core.table_files import in_natural_order, is_table_file
from retentate.declared.forms import READING
from retentate.runtime.manifests import reference_to
from retentate.runtime.operations import job_id_of
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.fields import fields_of, values_of
from retentate.workbench.pages import (
    Visit,
    address_of,
    go_to,
    in_words,
    link,
    page,
    route,
    with_query,
)
from retentate.workbench.remembered import described_like, read_as_before

_MAX_DROPS = 50  # that are kept unfinished, which bounds the disk


@dataclass
class Drop:
    """`files` maps each path, as the user has it, to a file here whose name was chosen here.

    `replaces` has the dataset of which a file is to be the next version, if there is one.
    `left_out` has the paths of what was in a zip, and is no table.
    """

    id: str
    folder: Path
    files: dict[str, Path] = field(default_factory=dict)
    size_bytes: int = 0
    left_out: list[str] = field(default_factory=list)
    replaces: dict[Path, Item] = field(default_factory=dict)

    def place_for(self, path: str) -> Path:
        if len(self.files) >= MAX_BATCH_FILES:
            raise InputError(f"Drop at most {MAX_BATCH_FILES:,} files at a time.")
        name = PurePosixPath(path := tidy_path(path)[-1024:])
        suffix = name.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,9}", name.suffix) else ""
        stem = (name_from_text(name.stem) or "table").encode()[:200].decode(errors="ignore")
        self.files[path] = self.folder / uuid.uuid4().hex / (stem + suffix)
        self.files[path].parent.mkdir()
        return self.files[path]

    def unpack(self) -> None:
        """Replaces each zip by the tables in it, as if its folder had been dropped."""
        for path in [path for path in self.files if role_of(path) == "zip"]:
            try:
                with zipfile.ZipFile(self.files[path]) as archive:
                    entries = [
                        e for e in archive.infolist() if is_table_file(tidy_path(e.filename))
                    ]
                    self.left_out += [
                        f"{path[:-4]}/{name}"
                        for name in _names_in(archive)
                        if not is_table_file(name)
                    ]
                    self.size_bytes += (size_bytes := sum(entry.file_size for entry in entries))
                    is_plain = all(
                        e.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                        for e in entries
                    )
                    if (
                        size_bytes > MAX_TABLE_BYTES
                        or self.size_bytes > MAX_BATCH_BYTES
                        or not is_plain
                    ):
                        raise InputError(
                            f"{quoted(path)} must use the usual zip compression (Deflate), and unpack to at "
                            f"most {MAX_TABLE_BYTES >> 20} MiB. Unpack it, and drop its files."
                        )
                    for entry in entries:
                        with (
                            archive.open(entry) as source,
                            self.place_for(f"{path[:-4]}/{entry.filename}").open("wb") as target,
                        ):
                            shutil.copyfileobj(source, target)
            except InputError:
                raise
            except Exception:  # zipfile and zlib raise many types
                raise InputError(
                    f"{quoted(path)} is damaged or encrypted. Unpack it, and drop its files."
                ) from None
            del self.files[path]

    @property
    def name(self) -> str:
        """That of the folder that holds everything, or else of the first file."""
        tops = {path.partition("/")[0] for path in self.files if "/" in path}
        is_folder = len(tops) == 1 and all("/" in path for path in self.files)
        return (
            name_from_text(tops.pop() if is_folder else PurePosixPath(min(self.files)).stem)
            or "upload"
        )

    def contents(self) -> tuple[list[str], list[str]]:
        """Returns the micrographs, and the tables that do not belong to those, inside zips too."""
        paths = list(self.files)
        for path, file in self.files.items():
            if role_of(path) == "zip":
                with (
                    suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
                    zipfile.ZipFile(file) as archive,
                ):
                    paths += _names_in(archive)
        images = [path for path in paths if role_of(path) == "image"]
        sidecars = {own for path in images for own in sidecar_paths(path)}
        others = (
            p for p in paths if p.lower() not in sidecars and not (images and role_of(p) == "sheet")
        )
        return images, list(filter(is_table_file, others))


def _names_in(archive: zipfile.ZipFile) -> list[str]:
    names = (tidy_path(entry.filename) for entry in archive.infolist() if not entry.is_dir())
    return [name for name in names if not is_clutter(name)]


class Drops:
    """The oldest drops are discarded, since each is only needed until it has been stored."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._drops, self._lock = scratch, dict[str, Drop](), threading.Lock()

    def new(self) -> Drop:
        drop = Drop(name := uuid.uuid4().hex, self._scratch / name)
        drop.folder.mkdir()
        with self._lock:
            self._drops[name] = drop
            oldest = list(self._drops.values())[:-_MAX_DROPS]
        for old in oldest:
            self.discard(old)
        return drop

    def get(self, name: str) -> Drop:
        if name not in self._drops:
            raise NotFoundError(
                "The workbench no longer has these files. If they are not in the library, drop them again."
            )
        return self._drops[name]

    def discard(self, drop: Drop) -> None:
        self._drops.pop(drop.id, None)
        shutil.rmtree(drop.folder, ignore_errors=True)


def _begin(visit: Visit) -> Response:
    return JSONResponse({"address": link(f"/drops/{visit.state.drops.new().id}")})


async def _receive(request: Request) -> Response:
    drop = request.app.state.drops.get(request.path_params["drop"])
    path = request.query_params.get("path", "")
    limit_bytes = MAX_ZIP_BYTES if role_of(path) == "zip" else MAX_TABLE_BYTES
    too_large = InputError(
        f"This upload is too large. A file may be at most {limit_bytes >> 20:,} MiB, "
        f"and all files together at most {MAX_BATCH_BYTES >> 30} GiB."
    )
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    if is_clutter(tidy_path(path)):
        return JSONResponse({})
    try:
        with output_errors(Path("the upload")), drop.place_for(path).open("wb") as file:
            async for chunk in request.stream():
                drop.size_bytes += await run_in_threadpool(file.write, chunk)
                if file.tell() > limit_bytes or drop.size_bytes > MAX_BATCH_BYTES:
                    raise too_large
    except BaseException:  # a file that was cut short must not pass for a whole one
        request.app.state.drops.discard(drop)
        raise
    return JSONResponse({})


def _paste(visit: Visit) -> Response:
    drop = visit.state.drops.new()
    drop.place_for(f"{name_from_text(visit.text('name')) or 'pasted'}.txt").write_text(
        visit.text("cells"), "utf-8", newline=""
    )
    return store(visit, drop)


def _settle(visit: Visit) -> Response:
    return store(visit, visit.state.drops.get(visit.path["drop"]))


def store(visit: Visit, drop: Drop) -> Response:
    """Stores the files, or asks what they leave open."""
    images, tables = drop.contents()
    if images and tables and not visit.text("meant"):
        return page("drop_kind", drop=drop, images=images, tables=tables)
    as_images = bool(images) and visit.text("meant") != "tables"
    if not (as_images or drop.replaces):
        drop.unpack()
    if not drop.files:
        raise InputError("The upload has no table or micrograph. Choose other files.")
    declared, error = READING["BatchOptions" if as_images else "ReadOptions"], None
    is_any_name = len(drop.files) == 1 or as_images or drop.replaces
    # A browser sends files in any order, and that of a test's phases decides its answer.
    paths = in_natural_order(drop.files)
    files = {path: drop.files[path] for path in paths if is_any_name or is_table_file(path)}
    is_several = len(files) > 1 and not (as_images or drop.replaces)
    # Files that the user has sorted into folders stay so, and an analysis tells runs from parts of a log.
    is_sorted = is_several and 1 < len({PurePosixPath(path).parent for path in files}) < len(files)
    if not is_several or is_sorted or visit.text("several"):
        try:
            options = values_of(visit, declared)
            address = (
                _as_batch(visit, drop, options)
                if as_images
                else _as_tables(
                    visit,
                    drop,
                    files,
                    options,
                    as_one=is_sorted or visit.text("several") == "joined",
                )
            )
        except InputError as fault:
            error = fault
        else:
            visit.state.drops.discard(drop)
            return go_to(address)
    return page(
        "drop",
        400 if error else 200,
        drop=drop,
        names=list(files),
        is_several=is_several and not is_sorted,
        several=visit.text("several"),
        meant=visit.text("meant"),
        error=error and in_words(error),
        named=error.options if error else [],
        fields=fields_of(
            [o for o in declared if o.keyword not in ("units", "cells")], visit.texts, error=error
        ),
    )


def _as_batch(visit: Visit, drop: Drop, options: dict[str, Any]) -> str:
    top = next(iter(drop.files)).partition("/")[0] + "/"
    within = top if all(path.startswith(top) for path in drop.files) else ""
    files = {path.removeprefix(within): file for path, file in drop.files.items()}
    started = visit.client.batches.send_files(files, drop.name, name_is_derived=True, **options)
    return link(f"/jobs/{job_id_of(started)}")


def _as_tables(
    visit: Visit, drop: Drop, tables: dict[str, Path], options: dict[str, Any], *, as_one: bool
) -> str:
    if not tables:
        raise InputError("None of these files is a table or a micrograph.")
    sources = list(tables.values())
    if as_one:
        depth = len(PurePosixPath(posixpath.commonpath(list(tables))).parts)
        (folder := drop.folder / uuid.uuid4().hex / drop.name).mkdir(parents=True)
        for path, file in tables.items():
            place = folder.joinpath(
                *(name_from_text(part)[:60] or "_" for part in path.split("/")[depth:-1][:8]),
                file.name,
            )
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(
                file,
                place.with_stem(f"{place.stem} {uuid.uuid4().hex[:4]}")
                if place.exists()
                else place,
            )
        sources = [folder]
    stored, like = list[Item](), None
    left_out = [*drop.left_out, *(path for path in drop.files if path not in tables)]
    for file in sources:
        old = drop.replaces.get(file, Item())
        own: dict[str, Any] = {
            "name": old.name,
            "simulated": old.simulated,
            "lenient": True,
            "left_out": left_out,
        }
        if old.name:
            own |= {key: reading_of(old).get(key) for key in ("units", "cells")}
            own["roles"] = {column.name: column.role for column in old.columns if column.role}
        item = visit.client.data.upload(file, **options | own)
        if not (old.name or stored):
            item, like = read_as_before(visit.client, item)
        elif like:
            item = described_like(visit.client, item, stored[0])
        stored.append(item)
    first, *more = stored
    return with_query(
        address_of(first),
        more=[reference_to(item) for item in more],
        like=like and reference_to(like),
    )


ROUTES = [
    route("/drops", _begin, "POST"),
    Route("/drops/{drop}/file", _receive, methods=["PUT"]),
    route("/drops/{drop}", _settle, "POST"),
    route("/paste", _paste, "POST"),
]
