"""The job that turns a list of files into a batch, and its parts, which each read one file."""

import posixpath
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from retentate.core.batch_files import role_of, sidecar_paths
from retentate.core.errors import InputError, NotFoundError
from retentate.core.formats import MAX_BATCH_IMAGES
from retentate.core.table import Table
from retentate.core.wording import counted, joined
from retentate.data_ingest.domain.images.conditions import with_folder_conditions, with_sheet
from retentate.data_ingest.domain.images.decoding import MIN_SIDE_PX, Page, pages_of
from retentate.data_ingest.domain.images.specimen import specimen_of, surveyed_within_padding
from retentate.data_ingest.domain.images.vendors import Metadata, recorded_scale
from retentate.data_ingest.domain.reader import read_table
from retentate.data_ingest.images import start_analyses
from retentate.data_ingest.intake import NO_IMAGE, Intake, check_limits, read_listing, store_listing
from retentate.declared.results import MicrographsResult
from retentate.imaging.batch import INDEX_FILE, Batch, BatchImage
from retentate.imaging.png import eight_bit, png_bytes
from retentate.imaging.tiles import to_shard
from retentate.runtime.image_parts import analyse_ahead
from retentate.runtime.job import Job, Outcome
from retentate.runtime.validation import options_of
from retentate.v1.catalog_pb2 import KIND_BATCH, Item
from retentate.v1.data_ingest_pb2 import (
    BatchFile,
    BatchHeader,
    BatchIngestion,
    ImageHints,
    ImageReading,
)

_MAX_SIDECAR_BYTES = 1 << 20  # a microscope's text file is a few kilobytes
_MAX_NOTES = 20  # more would not be read
_ALONE_BYTES = (
    8_000_000  # smaller files are read in groups, since a job costs as much as a megabyte
)


def ingest_batch(request: BatchIngestion, job: Job) -> Outcome:
    header = request.header
    files = _unpacked(read_listing(job.repository, request.listing_sha256), job)
    usable = {f.path: f for f in sorted(files, key=lambda f: f.path) if not f.problem}
    readings = _readings(usable, header)
    attached = {sidecar.path for reading in readings for sidecar in reading.sidecars}
    skipped = {
        file.path: file.problem or NO_IMAGE
        for file in sorted(files, key=lambda file: file.path)
        if file.problem or (role_of(file.path) == "sidecar" and file.path not in attached)
    }
    sheets = {
        file.path: _content(file, job) for file in usable.values() if role_of(file.path) == "sheet"
    }
    tables = [read_table(data, path, options_of(header.options)) for path, data in sheets.items()]
    if request.from_inbox or not header.store_only:
        unread = Batch([BatchImage(reading.file.path, "", 0, 0) for reading in readings])
        for reading, image in zip(
            readings, _with_sheets(unread, sheets, tables).images, strict=True
        ):
            hints = ImageHints(
                diameter=image.diameter,
                polarity=image.polarity,
                pixel_size_nm=image.pixel_size_nm or 0,
            )
            reading.ahead.CopyFrom(hints)
    # A file that an earlier version of the batch kept has no size here.
    shares = [reading.file.size_bytes / _ALONE_BYTES or 1 for reading in readings]
    values = job.parts("ReadImage", readings, "Reading images", (0.05, 0.95), shares)

    images, bulk = [], {f"originals/{f.path}": f.sha256 for f in usable.values() if f.sha256}
    for reading, value in zip(readings, values, strict=True):
        path = reading.file.path
        bulk |= {f"originals/{name}": sha256 for name, sha256 in value["originals"].items()}
        if value["problem"]:
            skipped[path] = value["problem"]
        for number, page in enumerate(value["pages"], 1):
            sizes = {name: int(page[name]) for name in ("width_px", "height_px", "info_bar_px")}
            images.append(
                BatchImage(**page | sizes | {"file": path + (f"#{number}" if number > 1 else "")})
            )
    _check_count(len(images), skipped)
    if header.simulated:
        images = [replace(i, origin="simulated") if i.origin == "measured" else i for i in images]

    batch = _with_sheets(with_folder_conditions(images, skipped), sheets, tables)
    bulk |= {f"originals/{path}": job.repository.put_blob(data) for path, data in sheets.items()}
    return _outcome(batch, bulk, header, job)


def _with_sheets(batch: Batch, paths: Iterable[str], tables: Iterable[Table]) -> Batch:
    for path, table in zip(paths, tables, strict=True):
        batch = with_sheet(batch, table, posixpath.dirname(path))
    return batch


def read_image(request: ImageReading, job: Job) -> dict[str, Any]:
    pages: list[dict[str, Any]] = []
    originals: dict[str, str] = {}
    try:
        data, *notes = contents = [_content(f, job) for f in (request.file, *request.sidecars)]
        for file, content in zip((request.file, *request.sidecars), contents, strict=True):
            originals[file.path] = file.sha256 or job.repository.put_blob(content)
        for page in pages_of(data):
            job.progress(0.5, "Reading an image")
            pages.append(asdict(image := _stored(page, notes, request, job)))
            if request.HasField("ahead"):
                hints = request.ahead
                image = replace(image, diameter=hints.diameter, polarity=hints.polarity)
                analyse_ahead(image.rescaled(hints.pixel_size_nm, None), job.ledger)
    except NotFoundError:  # the store's fault, not the image's, so it must not be remembered
        raise
    except InputError as error:
        return {"pages": [], "originals": originals, "problem": str(error)}
    return {"pages": pages, "originals": originals, "problem": ""}


def unpack_zip(request: ImageReading, job: Job) -> dict[str, str]:
    intake = Intake(job.repository, job.progress)
    intake.add(request.file, job.objects.read(request.file.inbox_key))
    return {"listing": store_listing(job.repository, intake.files)}


def _unpacked(files: list[BatchFile], job: Job) -> list[BatchFile]:
    """Only the inbox still holds zips by now."""
    zips = [file for file in files if role_of(file.path) == "zip" and not file.problem]
    kept = [file for file in files if role_of(file.path) != "zip" or file.problem]
    for value in job.parts(
        "UnpackZip", [ImageReading(file=f) for f in zips], "Unpacking", (0, 0.05)
    ):
        kept += read_listing(job.repository, value["listing"])
        check_limits(len(kept), sum(file.size_bytes for file in kept))
    return kept


def _readings(files: dict[str, BatchFile], header: BatchHeader) -> list[ImageReading]:
    sidecars = {p.lower(): f for p, f in files.items() if f.size_bytes <= _MAX_SIDECAR_BYTES}
    readings = [
        ImageReading(
            file=file,
            sidecars=[sidecars[name] for name in sidecar_paths(path) if name in sidecars],
            info_bar_px=header.info_bar_px if header.HasField("info_bar_px") else None,
        )
        for path, file in files.items()
        if role_of(path) == "image"
    ]
    if readings:
        _check_count(len(readings), {})
    return readings


def _check_count(images: int, skipped: dict[str, str]) -> None:
    if images > MAX_BATCH_IMAGES:
        raise InputError(
            f"A batch can have at most {MAX_BATCH_IMAGES:,} images, and this one has {images:,}. "
            "Split it into smaller batches."
        )
    if not images:
        reasons = " ".join(f"{path} {reason}" for path, reason in list(skipped.items())[:3])
        raise InputError(f"There is no readable TIFF, PNG, JPEG or BMP image. {reasons}".strip())


def _content(file: BatchFile, job: Job) -> bytes:
    if file.sha256:
        return job.repository.read_blob(file.sha256)
    try:
        return b"".join(job.objects.read(file.inbox_key))
    except NotFoundError:
        raise InputError("was taken out of the inbox before it was read.") from None


def _stored(page: Page, sidecars: list[bytes], request: ImageReading, job: Job) -> BatchImage:
    height, width = page.pixels.shape
    given_px = request.info_bar_px if request.HasField("info_bar_px") else None
    recorded = recorded_scale(page.metadata, sidecars, width, page.calibration)
    page, survey = surveyed_within_padding(page, recorded, given_px)
    if height - survey.info_bar_px < MIN_SIDE_PX:
        raise InputError(
            f"has too little left when the {survey.info_bar_px} rows of its info bar are cropped."
        )
    pixels, survey = specimen_of(page, survey, recorded.stretch if recorded else 1)
    bar_px = survey.info_bar_px
    picture = (found := asdict(survey)).pop("picture")
    return BatchImage(
        "",
        job.repository.put_blob(to_shard(pixels)),
        width,
        len(pixels),
        origin=Metadata(page.metadata).origin,
        scale_picture=job.repository.put_blob(picture) if picture else "",
        info_picture=job.repository.put_blob(png_bytes(eight_bit(page.pixels)[-bar_px:]))
        if bar_px
        else "",
        **found,
    )


def _outcome(batch: Batch, bulk: dict[str, str], header: BatchHeader, job: Job) -> Outcome:
    origins = sorted({image.origin for image in batch.images})
    headline = counted(len(batch.images), f"{joined(origins)} image")
    notes = [f"{path} {reason}" for path, reason in batch.skipped.items()]

    def analyze(item: Item) -> None:
        if not header.store_only:
            start_analyses(job, item, job.id)

    return Outcome(
        MicrographsResult(origins=origins, notes=notes[:_MAX_NOTES]),
        headline + (f", and {len(notes):,} skipped" if notes else ""),
        files={INDEX_FILE: batch.to_json()},
        bulk=bulk
        | {f"shards/{image.file}": image.shard for image in batch.images}
        | {f"scales/{i.file}": i.scale_picture for i in batch.images if i.scale_picture}
        | {f"info/{i.file}": i.info_picture for i in batch.images if i.info_picture},
        kind=KIND_BATCH,
        simulated=origins != ["measured"],
        notes=notes[:_MAX_NOTES],
        origin=header.origin[:100],
        then=analyze,
    )
