"""Frees the space of deleted things, and of work that came to nothing, while the store is in use."""

import functools
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from retentate.core.errors import DamagedError, FullError, NotFoundError
from retentate.core.ports import Backend, ObjectInfo, ObjectStore
from retentate.core.progress import Progress
from retentate.runtime import monitor_files
from retentate.runtime.blobs import ANY_SHELF, CLEANING_LAPSES_S, CLEANING_NOTICE_S, cleaning_key
from retentate.runtime.ledger import Ledger, is_done, is_held
from retentate.runtime.library import Library
from retentate.runtime.manifests import Unreadable, reference_to, title_of
from retentate.runtime.repository import Repository
from retentate.v1.catalog_pb2 import Item
from retentate.v1.jobs_pb2 import JobRecord

_ADDRESS = re.compile(rb"(?=([0-9a-f]{64}))")
# The keys that Retentate writes and may delete. A user's own files may lie among them.
_DISPOSABLE = re.compile(
    r"scratch/[0-9a-f]{20}/.+|partial/[0-9a-f]{32}|blobs/([0-9a-f]{2})/\1[0-9a-f]{62}"
)
_MARKER_FIELDS = (
    "format_version",
    "kind",
    "name",
    "version",
    "operation",
    "create_time",
    "deleted",
)


@dataclass
class Freed:
    """`idle_jobs` are unfinished with nobody running them, and `unreadable` has the titles of items."""

    objects: int = 0
    size_bytes: int = 0
    idle_jobs: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def clean_store(
    backend: Backend, grace_s: float, progress: Progress, *, dry_run: bool = False
) -> Freed:
    ledger = Ledger(backend.state, backend.queue, lambda service: None)
    repository = Repository(backend.objects, backend.events)
    freed = Cleaner(backend.objects, repository, ledger, dry_run=dry_run).clean(grace_s, progress)
    if not dry_run:
        Library(backend.objects).save()
    return freed


class Cleaner:
    """One clean-up. While a store is too full to take its marks, no writer can race it either."""

    def __init__(
        self, objects: ObjectStore, repository: Repository, ledger: Ledger, *, dry_run: bool = False
    ) -> None:
        self._objects, self._repository, self._ledger = objects, repository, ledger
        self._dry_run, self._freed, self._noticed_s = dry_run, Freed(), 0.0
        self._cutoff_s, self._open, self._spent = 0.0, list[JobRecord](), list[Item]()

    def clean(self, grace_s: float, progress: Progress) -> Freed:
        """Keeps all that was written or deleted within `grace_s`, or since the oldest running job began."""
        unused = self._unused(grace_s, None)
        open_ids = {record.id for record in self._open}
        leftovers = [e for e in self._ours("scratch/") if e.key.split("/")[1] not in open_ids]
        for entry in leftovers + self._ours("partial/") + monitor_files.leftovers(self._objects):
            if entry.modified_s < self._cutoff_s:
                self._delete(entry)
        shelves: dict[str, dict[str, ObjectInfo]] = {}
        for entry in unused:
            shelves.setdefault(entry.key[-64:-62], {})[entry.key] = entry
        for number, (shelf, entries) in enumerate(shelves.items()):
            progress(number / len(shelves), "Freeing space")
            self._clean_shelf(shelf, entries)
        for item in [] if self._dry_run else self._spent:
            with suppress(FullError):
                self._repository.rewrite(
                    Item(**{name: getattr(item, name) for name in _MARKER_FIELDS})
                )
        return self._freed

    def make_room(self, doomed: Item, delete: Callable[[], None]) -> None:
        """Frees the files that only this item has, until a store that takes no write can mark it deleted."""
        own = self._addresses(doomed)
        unused = (entry for entry in self._unused(0, doomed) if entry.key[-64:] in own)
        self._free_until(delete, iter(sorted(unused, key=lambda entry: -entry.size_bytes)))

    def _ours(self, prefix: str) -> list[ObjectInfo]:
        return [e for e in self._objects.entries(prefix) if _DISPOSABLE.fullmatch(e.key)]

    def _unused(self, grace_s: float, doomed: Item | None) -> list[ObjectInfo]:
        now_s, records = time.time(), list(self._ledger.records(self._ledger.ids()))
        self._open = [record for record in records if not is_done(record)]
        running = [record for record in self._open if is_held(record)]
        self._cutoff_s = min([now_s - grace_s, *(r.status.create_time.seconds for r in running)])
        roots = {record.root for record in running}
        self._freed.idle_jobs = [r.id for r in self._open if not r.parent and r.root not in roots]
        needed, released, unreadable = self._needed_by_jobs(records), set[str](), list[Unreadable]()
        requests = b"".join(record.request.value for record in self._open)
        # Listed after the jobs, so that one that ends in between is seen in one list or the other.
        for item in self._repository.manifests(unreadable):
            is_spent = item.deleted and item.delete_time.ToNanoseconds() / 1e9 <= self._cutoff_s
            is_spent |= doomed is not None and title_of(item) == title_of(doomed)
            if is_spent and reference_to(item).encode() not in requests:
                released |= self._addresses(item)
                self._spent += [item] if item.files else []
            else:
                needed |= self._addresses(item, self._freed.unreadable)
        for entry in unreadable:
            if entry.refusal and not entry.data:
                raise entry.refusal
            self._freed.unreadable.append(entry.title)
            for address in _addresses_in(entry.data):
                needed |= {address} | self._listed(address)
        # A file that no item names may be that of an item that cannot be read.
        return [
            entry
            for entry in self._ours("blobs/")
            if entry.key[-64:] not in needed
            and entry.modified_s < self._cutoff_s
            and (entry.key[-64:] in released or not self._freed.unreadable)
        ]

    def _addresses(self, item: Item, unreadable: list[str] | None = None) -> set[str]:
        try:
            return self._repository.addresses(item)
        except (NotFoundError, DamagedError):
            if unreadable is not None and not item.deleted:
                unreadable.append(title_of(item))
            return {file.sha256 for file in item.files.values()}

    def _needed_by_jobs(self, records: list[JobRecord]) -> set[str]:
        """A finished part may be reused, so its files are needed until it is forgotten."""
        open_ids = {record.id for record in self._open}
        busy = {record.status.service for record in self._open if is_held(record)}
        stale = {
            record.id
            for record in records
            if record.parent
            and record.parent not in open_ids
            and record.status.service not in busy
            and record.status.end_time.ToNanoseconds() / 1e9 < self._cutoff_s
        }
        for job_id in [] if self._dry_run else list(stale):
            try:
                self._ledger.forget(job_id)
            except FullError:
                stale.remove(job_id)
        # A job that began or went on meanwhile may have read those parts before they were forgotten.
        before = {record.id: record for record in records}
        again = sorted(set(self._ledger.ids()) - before.keys() | open_ids)
        changed = [
            record for record in self._ledger.records(again) if record != before.get(record.id)
        ]
        busy |= {record.status.service for record in changed}
        self._open += [record for record in changed if not is_done(record)]
        needed = set[str]()
        for record in records + changed:
            is_kept = record.id not in stale or record.status.service in busy
            if is_kept and (record.parent or not is_done(record)):
                named = _addresses_in(record.request.value + record.value.SerializeToString())
                # An upload's files, and a zip's, are named in a listing.
                if record.status.method == "UploadImages" or "listing" in record.value:
                    needed.update(*map(self._listed, named))
                needed |= named
        return needed

    def _listed(self, address: str) -> set[str]:
        try:
            return _addresses_in(self._repository.read_blob(address))
        except (NotFoundError, DamagedError):
            return set()

    def _clean_shelf(self, shelf: str, unused: dict[str, ObjectInfo]) -> None:
        """The mark holds the start, and then the end too. A blob stored in between is stored again."""
        if self._dry_run:
            for entry in unused.values():
                self._delete(entry)
            return

        def still_unused() -> Iterator[ObjectInfo]:
            listed = self._objects.entries(f"blobs/{shelf}/")
            yield from (e for e in listed if e.key in unused and e.modified_s < self._cutoff_s)

        with suppress(FullError):
            if time.time() - self._noticed_s > CLEANING_LAPSES_S / 4:
                self._free_until(functools.partial(self._mark, ANY_SHELF), still_unused())
                self._noticed_s = time.time()
                time.sleep(1.2 * CLEANING_NOTICE_S)
            marked_s = time.time()
            self._free_until(functools.partial(self._mark, shelf), still_unused())
            try:
                for entry in still_unused():
                    if time.time() - marked_s < CLEANING_LAPSES_S / 2:
                        self._delete(entry)
            finally:
                self._mark(shelf, marked_s)

    def _mark(self, shelf: str, *began_s: float) -> None:
        self._objects.put(
            cleaning_key(shelf), " ".join(map(repr, (*began_s, time.time()))).encode()
        )

    def _free_until(self, write: Callable[[], None], unused: Iterator[ObjectInfo]) -> None:
        while True:
            try:
                return write()
            except FullError:
                if (entry := next(unused, None)) is None:
                    raise
                self._delete(entry)

    def _delete(self, entry: ObjectInfo) -> None:
        if not self._dry_run:
            self._objects.delete(entry.key)
        self._freed.objects += 1
        self._freed.size_bytes += entry.size_bytes


def _addresses_in(data: bytes) -> set[str]:
    return {match.decode() for match in _ADDRESS.findall(data)}
