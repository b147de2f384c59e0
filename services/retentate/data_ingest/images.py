"""The DataIngestService call for micrographs."""

import itertools
from collections.abc import Iterator

from google.longrunning.operations_pb2 import Operation

from retentate.core.batch_files import asks_for_pores, role_of
from retentate.core.errors import InputError
from retentate.core.names import checked_name
from retentate.data_ingest.intake import Intake, check_limits, store_listing
from retentate.data_ingest.naming import own_name
from retentate.runtime.manifests import reference_to
from retentate.runtime.platform import Platform
from retentate.runtime.validation import options_of
from retentate.v1.catalog_pb2 import KIND_BATCH, Item
from retentate.v1.data_ingest_pb2 import BatchHeader, BatchIngestion, UploadImagesRequest
from retentate.v1.image_analytics_pb2 import AnalyzeBatchRequest, MeasurePoresRequest
from retentate.v1.jobs_pb2 import JobOptions


class ImagesApi:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def upload_images(self, requests: Iterator[UploadImagesRequest]) -> Operation:
        first = next(requests, UploadImagesRequest())
        if not first.HasField("header"):
            raise InputError("An upload must begin with its header.")
        header, intake, count = first.header, Intake(self._platform.repository), 0
        header.job.name = checked_name(header.job.name)
        options_of(header.options)
        check_limits(header.file_count, 0)

        def file_number(request: UploadImagesRequest) -> int:
            nonlocal count
            count += request.HasField("file")
            return count

        for _, messages in itertools.groupby(requests, file_number):
            if not (opening := next(messages)).HasField("file"):
                raise InputError("Each file must begin with its BatchFile.")
            chunks = (message.data for message in messages)  # noqa: B031
            intake.add(opening.file, chunks, zip_folder="" if header.file_count == 1 else None)
        if header.file_count and header.file_count != count:
            raise InputError(
                f"Only {count:,} of {header.file_count:,} files arrived. Upload the batch again."
            )
        repository = self._platform.repository
        images = {file.sha256 for file in intake.files if role_of(file.path) == "image"}
        if header.name_is_derived:
            header.job.name = own_name(
                repository,
                KIND_BATCH,
                header.job.name,
                header.origin,
                lambda item: not images.isdisjoint(repository.bulk(item).values()),
            )
        return start_ingestion(self._platform, header, store_listing(repository, intake.files))


def start_ingestion(
    platform: Platform, header: BatchHeader, listing_sha256: str, *, from_inbox: bool = False
) -> Operation:
    request = BatchIngestion(
        job=header.job, header=header, listing_sha256=listing_sha256, from_inbox=from_inbox
    )
    request.header.ClearField("job")
    return platform.start("UploadImages", request)


def start_analyses(platform: Platform, batch: Item, request_id: str) -> list[Operation]:
    """They go straight on the queue, so that they wait there if image-analytics is down."""
    pores = []
    if any(map(asks_for_pores, (batch.name, *batch.label.former_names))):
        job = JobOptions(request_id=f"{request_id}-pores")
        measuring = MeasurePoresRequest(job=job, batch=reference_to(batch))
        pores.append(platform.start("MeasurePores", measuring))
    request = AnalyzeBatchRequest(job=JobOptions(request_id=request_id), batch=reference_to(batch))
    return [platform.start("AnalyzeBatch", request), *pores]
