"""What a process remembers of the catalogue, so that frequent calls need not read it."""

import bisect
import functools
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from retentate.core.errors import NotFoundError, RetentateError, UnavailableError
from retentate.core.names import Reference, suggestion
from retentate.core.ports import EventBus, ObjectInfo, ObjectStore
from retentate.runtime.manifests import folder_of, key_of, kind_word
from retentate.v1.catalog_pb2 import Item, ItemStored, Kind

_ITEM_TRUSTED_S = 2.0  # how long a lost event about an item can go unnoticed
_NAMES_TRUSTED_S = 60.0  # the same, for the names that are suggested
_MAX_ITEMS = 256  # that are remembered, which bounds the memory
_MAX_NAMES = 5000  # that are remembered, which bounds the memory
_NEIGHBOURS = 4  # names on each side in sorted order, among which a typing mistake lies


class _Listening:
    """Subscribes to a kind's events when that kind is first asked about."""

    def __init__(self, events: EventBus, hear: Callable[[ItemStored, bool], None]) -> None:
        self._events, self._hear, self._heard = events, hear, set[Kind.ValueType]()

    def to(self, kind: Kind.ValueType) -> None:
        if kind not in self._heard:
            self._heard.add(kind)
            with suppress(UnavailableError):  # the subscription is made once NATS is back
                for what in ("stored", "deleted"):
                    listener = functools.partial(self._parsed, what == "deleted")
                    self._events.subscribe(f"retentate.{kind_word(kind)}.{what}", listener)

    def _parsed(self, is_deleted: bool, payload: bytes) -> None:
        self._hear(ItemStored.FromString(payload), is_deleted)


@dataclass
class _Recent:
    """`stamp` lists the manifests on which it depends that the reference means this item."""

    item: Item
    is_pinned: bool
    stamp: list[ObjectInfo]
    checked_s: float
    checking: threading.Lock = field(default_factory=threading.Lock)


class RecentItems:
    """A folder is checked at every call. A remote store is trusted for a while, and a pinned version
    never waits for it.
    """

    def __init__(
        self, objects: ObjectStore, events: EventBus, read: Callable[[Kind.ValueType, str], Item]
    ) -> None:
        self._objects, self._read = objects, read
        self._listening = _Listening(events, self._forget)
        self._recent: dict[tuple[int, str], _Recent] = {}
        self._changes = 0

    def get(self, kind: Kind.ValueType, reference: str) -> Item:
        if (known := self._recent.get((kind, reference))) is None:
            return self._load(kind, reference)
        if not self._objects.is_local:
            age_s = time.monotonic() - known.checked_s
            if known.is_pinned or age_s < _ITEM_TRUSTED_S:
                # One check ahead of time spares a busy service a check by every call in hand.
                if age_s > _ITEM_TRUSTED_S / 2 and known.checking.acquire(blocking=False):
                    threading.Thread(
                        target=self._check_aside, args=(known, reference), daemon=True
                    ).start()
                return known.item
        return known.item if self._still_holds(known) else self._load(kind, reference)

    def _load(self, kind: Kind.ValueType, reference: str) -> Item:
        self._recent.pop((kind, reference), None)
        self._listening.to(kind)
        changes, start_s = self._changes, time.monotonic()
        item, is_pinned = self._read(kind, reference), bool(Reference.parse(reference).version)
        stamp = self._stamp(item, is_pinned)
        # Read again, or the stamp could be of a change that the first read missed.
        with suppress(NotFoundError):
            if self._read(kind, reference) == item:
                if len(self._recent) >= _MAX_ITEMS:
                    self._recent = dict(list(self._recent.items())[_MAX_ITEMS // 2 :])
                checked_s = start_s if changes == self._changes else -math.inf
                self._recent[kind, reference] = _Recent(item, is_pinned, stamp, checked_s)
        return item

    def _stamp(self, item: Item, is_pinned: bool) -> list[ObjectInfo]:
        before = key_of(item.kind, item.name, item.version - 1)
        return self._objects.entries(
            folder_of(item.kind, item.name), before, 1 if is_pinned else None
        )

    def _still_holds(self, known: _Recent) -> bool:
        start_s = time.monotonic()
        if holds := self._stamp(known.item, known.is_pinned) == known.stamp:
            known.checked_s = start_s
        return holds

    def _check_aside(self, known: _Recent, reference: str) -> None:
        try:
            if not self._still_holds(known):
                self._recent.pop((known.item.kind, reference), None)
        except RetentateError:
            time.sleep(_ITEM_TRUSTED_S / 2)  # the lock is held, so an outage is not hammered
        finally:
            known.checking.release()

    def _forget(self, event: ItemStored, is_deleted: bool) -> None:
        self._changes += 1
        for key, known in list(self._recent.items()):
            is_affected = is_deleted or not known.is_pinned
            if is_affected and (known.item.kind, known.item.name) == (event.kind, event.name):
                self._recent.pop(key, None)


class KnownNames:
    """Finds a name that is like a missing one, among a page of the catalogue and what was stored since."""

    def __init__(
        self, events: EventBus, some_names: Callable[[Kind.ValueType], Iterable[str]]
    ) -> None:
        self._some_names, self._listening = some_names, _Listening(events, self._note)
        self._read_s: dict[int, float] = {}
        # Sorted from the front and from the back, since a slip spoils only one end of a name.
        self._sorted: dict[int, list[list[tuple[str, str]]]] = {}

    def hint(self, kind: Kind.ValueType, wanted: str) -> str:
        self._listening.to(kind)
        if time.monotonic() > self._read_s.get(kind, -math.inf) + _NAMES_TRUSTED_S:
            names = set(self._some_names(kind))
            self._sorted[kind] = [
                sorted((n.casefold()[::way], n) for n in names) for way in (1, -1)
            ]
            self._read_s[kind] = time.monotonic()
        near = set[str]()
        for way, names_in_order in zip((1, -1), self._sorted[kind], strict=True):
            place = bisect.bisect(names_in_order, (wanted.casefold()[::way], ""))
            near.update(
                n for _, n in names_in_order[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
            )
        return suggestion(wanted, sorted(near - {wanted}))

    def _note(self, event: ItemStored, is_deleted: bool) -> None:
        if is_deleted:
            self._read_s.pop(event.kind, None)
        for way, names in zip((1, -1), self._sorted.get(event.kind, []), strict=False):
            entry = (event.name.casefold()[::way], event.name)
            if len(names) < _MAX_NAMES and entry not in names:
                bisect.insort(names, entry)
