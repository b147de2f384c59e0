"""Ingests and analyses each batch that appears under `inbox/`.

Bucket events can be lost or repeated, so they only bring the next listing forward. The listing decides,
together with a marker in the object store that records the state in which each batch was last handled.
"""

import hashlib
import json
import logging
import threading
import time
import unicodedata
from collections import defaultdict

from google.longrunning.operations_pb2 import Operation

from retentate.core.batch_files import Settling, role_of, tidy_path
from retentate.core.errors import InputError, NotFoundError, RetentateError
from retentate.core.formats import FORMAT_VERSION, MAX_IMAGE_BYTES
from retentate.core.names import name_from_text
from retentate.core.ports import UPLOADS_SUBJECT, ObjectInfo
from retentate.data_ingest.images import start_analysis, start_ingestion
from retentate.data_ingest.intake import TOO_LARGE, check_limits, store_listing
from retentate.runtime.ledger import is_done
from retentate.runtime.operations import job_id_of
from retentate.runtime.platform import Platform
from retentate.runtime.repository import reference_to
from retentate.v1.catalog_pb2 import BatchAnalyzed, Item
from retentate.v1.data_ingest_pb2 import BatchFile, BatchHeader
from retentate.v1.jobs_pb2 import JobOptions

_log = logging.getLogger(__name__)
INBOX = "inbox/"
_TICK_S = 0.5


class Inbox:
    """Every replica may run one: their request ids agree, so they start the same jobs."""

    def __init__(self, platform: Platform, quiet_s: float, sweep_s: float) -> None:
        self._platform = platform
        self._quiet_s, self._sweep_s = quiet_s, sweep_s
        self._settling = Settling(quiet_s)
        # A cache of the markers, by folder, so that a sweep need not read one for every finished batch.
        self._dealt_with: dict[str, str] = {}
        # For each batch that is under way, its marker and the id of the job that it is at.
        self._under_way: dict[str, tuple[str, str]] = {}
        self._listing_due_s = 0.0

    def watch(self, stopping: threading.Event) -> None:
        listening = False
        while not stopping.wait(_TICK_S):
            try:
                if not listening:
                    self._platform.objects.announce_uploads(INBOX)
                    self._platform.events.subscribe(UPLOADS_SUBJECT, self._schedule_sweep)
                    listening = True
                if time.monotonic() >= self._listing_due_s:
                    self._sweep()
                for folder in list(self._under_way):
                    self._advance(folder)
            except RetentateError as error:
                _log.warning("The inbox must wait: %s", error)
                stopping.wait(2)
            except Exception:
                _log.exception("The inbox must wait")
                stopping.wait(self._sweep_s)

    def _schedule_sweep(self, event: bytes) -> None:
        self._listing_due_s = min(self._listing_due_s, time.monotonic() + self._quiet_s / 2)

    def _sweep(self) -> None:
        self._listing_due_s = time.monotonic() + self._sweep_s
        batches: dict[str, list[ObjectInfo]] = defaultdict(list)
        for entry in self._platform.objects.entries(INBOX):
            if role_of(path := entry.key.removeprefix(INBOX)) and (
                "/" in path or role_of(path) == "zip"
            ):
                batches[path.partition("/")[0]].append(entry)
        complete = self._settling.complete(batches, time.monotonic())
        if len(complete) < len(batches):
            self._schedule_sweep(b"")
        for folder, state in complete.items():
            state += f"-{max(entry.modified_s for entry in batches[folder])}"  # so a new upload is a new try
            if self._dealt_with.get(folder) != state and folder not in self._under_way:
                self._begin(folder, state, batches[folder])

    def _begin(self, folder: str, state: str, entries: list[ObjectInfo]) -> None:
        if self._marked_state(folder) == state:
            self._dealt_with[folder] = state
            return
        files = [_file(entry, folder) for entry in entries]
        if all(role_of(file.path) in ("sidecar", "sheet") for file in files):
            return  # its images are still to come
        try:
            check_limits(len(files), sum(file.size_bytes for file in files if not file.problem))
        except InputError as error:
            self._end(folder, state, str(error))
            return
        header = BatchHeader(job=JobOptions(name=_name(folder), request_id=state), store_only=True)
        operation = start_ingestion(
            self._platform, header, store_listing(self._platform.repository, files)
        )
        self._under_way[folder] = (state, job_id_of(operation))

    def _advance(self, folder: str) -> None:
        state, job_id = self._under_way[folder]
        try:
            record = self._platform.ledger.get(job_id)
        except NotFoundError:  # NATS lost its data, so the next sweep begins again
            del self._under_way[folder]
            return
        if record.status.method == "UploadImages" and record.HasField("item"):
            try:
                # The same files again are the same version, whose analysis is not repeated.
                version = f"{reference_to(record.item)}-{record.item.operation}"
                analysis = self._analysis_of(record.item, version, job_id)
            except NotFoundError as error:  # the batch has been deleted already
                self._end(folder, state, str(error))
                del self._under_way[folder]
            else:
                self._under_way[folder] = (state, job_id_of(analysis))
        elif is_done(record):
            self._end(folder, state, record.error.message)
            del self._under_way[folder]
            self._schedule_sweep(b"")

    def _analysis_of(self, batch: Item, request_id: str, retry_id: str) -> Operation:
        analysis = start_analysis(self._platform, batch, request_id)
        failed = analysis.HasField("error")
        return start_analysis(self._platform, batch, retry_id) if failed else analysis

    def _end(self, folder: str, state: str, error: str) -> None:
        if error and self._marked_state(folder) != state:
            _log.warning("The batch %r in the inbox failed: %s", folder, error)
            event = BatchAnalyzed(batch=_name(folder), error=error)
            self._platform.events.publish("retentate.batch.failed", event.SerializeToString())
        marker = {"format_version": FORMAT_VERSION, "state": state, "error": error}
        self._platform.objects.put(_marker_key(folder), json.dumps(marker).encode())
        self._dealt_with[folder] = state

    def _marked_state(self, folder: str) -> str:
        try:
            return str(
                json.loads(b"".join(self._platform.objects.read(_marker_key(folder))))["state"]
            )
        except NotFoundError:
            return ""


def _file(entry: ObjectInfo, folder: str) -> BatchFile:
    path = tidy_path(entry.key.removeprefix(INBOX).removeprefix(f"{folder}/"))
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in entry.key):
        return BatchFile(path=path, problem="has a name that is not text.")
    if entry.size_bytes > MAX_IMAGE_BYTES and role_of(path) != "zip":
        return BatchFile(path=path, problem=TOO_LARGE)
    return BatchFile(
        path=path,
        size_bytes=entry.size_bytes,
        inbox_key=entry.key,
        inbox_tag=f"{entry.tag}-{entry.modified_s}",
    )


def _name(folder: str) -> str:
    return name_from_text(folder[:-4] if role_of(folder) == "zip" else folder) or "batch"


def _marker_key(folder: str) -> str:
    return f"inbox-done/{hashlib.sha256(ascii(folder).encode()).hexdigest()[:32]}.json"
