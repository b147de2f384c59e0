"""Ingests and analyses each batch that appears under `inbox/`.

Bucket events can be lost or repeated, so they only bring the next listing forward. The listing decides,
together with a marker in the object store that records the state in which each batch was last handled.
"""

import json
import logging
import math
import threading
import time
from collections import defaultdict

from google.longrunning.operations_pb2 import Operation

from retentate.core.batch_files import Settling, is_clutter, role_of
from retentate.core.errors import DamagedError, InputError, NotFoundError, RetentateError
from retentate.core.formats import FORMAT_VERSION, MONITORS_INBOX
from retentate.core.ports import UPLOADS_SUBJECT, ObjectInfo
from retentate.data_ingest import outbox
from retentate.data_ingest.images import start_analyses, start_ingestion
from retentate.data_ingest.inbox_batches import INBOX, files_of, hashed, name_of
from retentate.data_ingest.intake import check_limits, store_listing
from retentate.runtime.ledger import is_done
from retentate.runtime.manifests import reference_to
from retentate.runtime.operations import job_id_of
from retentate.runtime.platform import Platform
from retentate.v1.catalog_pb2 import BatchAnalyzed, Item
from retentate.v1.data_ingest_pb2 import BatchHeader
from retentate.v1.jobs_pb2 import JobOptions

_log = logging.getLogger(__name__)
_TICK_S = 0.5  # short enough that nobody notices the wait
_ASK_AGAIN_S = 600.0  # before a store that sends no events is asked for them again


class Inbox:
    """Every replica may run one: their request ids agree, so they start the same jobs."""

    def __init__(self, platform: Platform, quiet_s: float, sweep_s: float) -> None:
        self._platform = platform
        self._quiet_s, self._sweep_s = quiet_s, sweep_s
        self._settling = Settling(quiet_s)
        # A cache of the markers, by folder, so that a sweep need not read one for every finished batch.
        self._dealt_with: dict[str, str] = {}
        # For each batch that is under way, its marker and the ids of the jobs that it is at.
        self._under_way: dict[str, tuple[str, list[str]]] = {}
        self._listing_due_s = self._asking_due_s = 0.0

    def watch(self, stopping: threading.Event) -> None:
        while not stopping.wait(_TICK_S):
            try:
                if time.monotonic() >= self._listing_due_s:
                    self._ask_for_events()
                    self._sweep()
                for folder in list(self._under_way):
                    self._advance(folder)
            except RetentateError as error:
                _log.warning("The inbox must wait: %s", error)
                stopping.wait(2)
            except Exception:
                _log.exception("The inbox must wait")
                stopping.wait(self._sweep_s)

    def _ask_for_events(self) -> None:
        """Stores refuse this in many ways, and the sweep does without it."""
        if time.monotonic() >= self._asking_due_s:
            try:
                self._platform.objects.announce_uploads(INBOX)
                self._platform.events.subscribe(UPLOADS_SUBJECT, self._schedule_sweep)
                self._asking_due_s = math.inf
            except Exception as error:
                _log.info("The store sends no events, so the inbox is only swept. %s", error)
                self._asking_due_s = time.monotonic() + _ASK_AGAIN_S

    def _schedule_sweep(self, event: bytes) -> None:
        self._listing_due_s = min(self._listing_due_s, time.monotonic() + self._quiet_s / 2)

    def _sweep(self) -> None:
        self._listing_due_s = time.monotonic() + self._sweep_s
        batches: dict[str, list[ObjectInfo]] = defaultdict(list)
        for entry in self._platform.objects.entries(INBOX):
            if entry.key.startswith(MONITORS_INBOX):
                continue
            if not is_clutter(path := entry.key.removeprefix(INBOX)) and (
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
        if (marked := self._marked_state(folder)) == state:
            self._dealt_with[folder] = state
            return
        repository, name = self._platform.repository, name_of(folder, self._platform.objects)
        try:
            files = files_of(folder, name, entries, repository, was_seen=bool(marked))
            check_limits(len(files), sum(file.size_bytes for file in files if not file.problem))
        except (InputError, DamagedError) as error:
            self._end(folder, state, str(error))
            return
        if not any(role_of(file.path) in ("image", "zip") for file in files):
            return  # its images are still to come
        listing = store_listing(repository, files)
        header = BatchHeader(
            job=JobOptions(name=name, request_id=f"{state}-{listing}"), store_only=True
        )
        operation = start_ingestion(self._platform, header, listing, from_inbox=True)
        self._under_way[folder] = (state, [job_id_of(operation)])

    def _advance(self, folder: str) -> None:
        state, job_ids = self._under_way[folder]
        try:
            records = list(map(self._platform.ledger.get, job_ids))
        except NotFoundError:  # NATS lost its data, so the next sweep begins again
            del self._under_way[folder]
            return
        record = records[0]
        if record.status.method == "UploadImages" and record.HasField("item"):
            try:
                # The same files again are the same version, whose analysis is not repeated.
                version = f"{reference_to(record.item)}-{record.item.operation}"
                analyses = self._analyses_of(record.item, version, record.id)
            except NotFoundError as error:  # the batch has been deleted already
                self._end(folder, state, str(error))
                del self._under_way[folder]
            else:
                self._under_way[folder] = (state, list(map(job_id_of, analyses)))
        elif all(map(is_done, records)):
            for result in (own.item for own in records if own.HasField("item")):
                outbox.deliver(result, self._platform.repository, self._platform.objects)
            self._end(folder, state, record.error.message)
            del self._under_way[folder]
            self._schedule_sweep(b"")

    def _analyses_of(self, batch: Item, request_id: str, retry_id: str) -> list[Operation]:
        analyses = start_analyses(self._platform, batch, request_id)
        failed = analyses[0].HasField("error")
        return start_analyses(self._platform, batch, retry_id) if failed else analyses

    def _end(self, folder: str, state: str, error: str) -> None:
        name = name_of(folder, self._platform.objects)
        outbox.show_error(name, error, self._platform.objects)
        if error and self._marked_state(folder) != state:
            _log.warning("The batch %r in the inbox failed: %s", folder, error)
            event = BatchAnalyzed(batch=name, error=error)
            self._platform.events.publish("retentate.batch.failed", event.SerializeToString())
        marker = {"format_version": FORMAT_VERSION, "state": state, "error": error}
        self._platform.objects.put(_marker_key(folder), json.dumps(marker).encode())
        self._dealt_with[folder] = state

    def _marked_state(self, folder: str) -> str:
        try:
            return str(
                json.loads(b"".join(self._platform.objects.read(_marker_key(folder))))["state"]
            )
        except (NotFoundError, ValueError):
            return ""


def _marker_key(folder: str) -> str:
    return f"inbox-done/{hashed(folder)}.json"
