"""Frees the space of deleted things, and of work that came to nothing, while the store is in use."""

import re
import time
from dataclasses import dataclass

from retentate.core.errors import NotFoundError
from retentate.core.ports import Backend, ObjectStore
from retentate.core.progress import Progress
from retentate.runtime.ledger import Ledger, is_done
from retentate.runtime.repository import (
    ANY_SHELF,
    CLEANING_LAPSES_S,
    CLEANING_NOTICE_S,
    Repository,
    cleaning_key,
)
from retentate.v1.catalog_pb2 import Item
from retentate.v1.jobs_pb2 import JobRecord

_ADDRESS = re.compile(rb"(?=([0-9a-f]{64}))")
# An upload has no job until it ends, and may last this long.
_UPLOAD_S = 3600.0


@dataclass(frozen=True)
class Freed:
    objects: int
    size_bytes: int


def clean_store(
    backend: Backend, grace_s: float, progress: Progress, *, dry_run: bool = False
) -> Freed:
    """Keeps all that was written or deleted within `grace_s`, or since the oldest unfinished job began."""
    repository, objects = Repository(backend.objects, backend.events), backend.objects
    ledger, now_s = Ledger(backend.state, backend.queue, lambda service: None), time.time()
    records = list(ledger.records(ledger.ids()))
    begun = [r.status.create_time.seconds - _UPLOAD_S for r in records if not is_done(r)]
    cutoff_s = min([now_s - grace_s, *begun])
    needed = _needed_by_jobs(ledger, records, repository, cutoff_s, dry_run=dry_run)
    # Listed after the jobs, so that one that ends in between is seen in one list or the other.
    for item in repository.manifests():
        if not item.deleted or item.delete_time.ToNanoseconds() / 1e9 > cutoff_s:
            needed |= repository.addresses(item)
        elif item.files and not dry_run:
            kept = (
                "format_version",
                "kind",
                "name",
                "version",
                "operation",
                "create_time",
                "deleted",
            )
            repository.rewrite(Item(**{field: getattr(item, field) for field in kept}))

    open_ids = {record.id for record in records if not is_done(record)}
    leftovers = [e for e in objects.entries("scratch/") if e.key.split("/")[1] not in open_ids]
    sizes = []
    for entry in leftovers + objects.entries("partial/"):
        if entry.modified_s < cutoff_s:
            sizes.append(entry.size_bytes)
            if not dry_run:
                objects.delete(entry.key)
    unused = [
        e
        for e in objects.entries("blobs/")
        if e.key[-64:] not in needed and e.modified_s < cutoff_s
    ]
    shelves, noticed_s = sorted({entry.key[-64:-62] for entry in unused}), 0.0
    for number, shelf in enumerate([] if dry_run else shelves):
        progress(number / len(shelves), "Freeing space")
        if time.time() - noticed_s > CLEANING_LAPSES_S / 4:
            objects.put(cleaning_key(ANY_SHELF), repr(noticed_s := time.time()).encode())
            time.sleep(1.2 * CLEANING_NOTICE_S)
        sizes += _clean_shelf(objects, shelf, needed, cutoff_s)
    sizes += [entry.size_bytes for entry in unused if dry_run]
    return Freed(len(sizes), sum(sizes))


def _needed_by_jobs(
    ledger: Ledger,
    records: list[JobRecord],
    repository: Repository,
    cutoff_s: float,
    *,
    dry_run: bool,
) -> set[str]:
    """A finished part may be reused, so its files are needed until it is forgotten."""
    busy = {record.status.service for record in records if not is_done(record)}
    stale = {
        record.id
        for record in records
        if record.parent
        and record.status.service not in busy
        and record.status.end_time.ToNanoseconds() / 1e9 < cutoff_s
    }
    if not dry_run:
        for job_id in stale:
            ledger.forget(job_id)
    # A job that began meanwhile may have read those parts before they were forgotten.
    newer = list(ledger.records(sorted(set(ledger.ids()) - {record.id for record in records})))
    busy |= {record.status.service for record in newer}
    needed = set()
    for record in records + newer:
        if not is_done(record) or (
            record.parent and (record.id not in stale or record.status.service in busy)
        ):
            needed |= _addresses_in(record.request.value + record.value.SerializeToString())
            if "listing" in record.value:  # a zip's files, as it was unpacked
                needed |= _listed(repository, str(record.value["listing"]))
    return needed


def _listed(repository: Repository, address: str) -> set[str]:
    try:
        return _addresses_in(repository.read_blob(address))
    except NotFoundError:
        return set()


def _addresses_in(data: bytes) -> set[str]:
    return {match.decode() for match in _ADDRESS.findall(data)}


def _clean_shelf(objects: ObjectStore, shelf: str, needed: set[str], cutoff_s: float) -> list[int]:
    """The mark holds the start, and then the end too. A blob stored in between is stored again."""
    sizes, marked_s = [], time.time()
    objects.put(cleaning_key(shelf), repr(marked_s).encode())
    try:
        for entry in objects.entries(f"blobs/{shelf}/"):
            in_time = time.time() - marked_s < CLEANING_LAPSES_S / 2
            if in_time and entry.key[-64:] not in needed and entry.modified_s < cutoff_s:
                objects.delete(entry.key)
                sizes.append(entry.size_bytes)
    finally:
        objects.put(cleaning_key(shelf), f"{marked_s!r} {time.time()!r}".encode())
    return sizes
