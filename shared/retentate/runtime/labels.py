"""The present name, project and note of a stored thing, kept apart from its immutable manifests.

A thing stays under the name that it was first stored with. Each other name takes version 1 of that name
with a marker that points to it, so a rename and a new thing can never both win a name. Each change of
a label is the next version of a manifest of its own, which is checked and backed up like any other.
"""

from collections.abc import Callable
from contextlib import suppress

from retentate.core.errors import DamagedError, InputError, NotFoundError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.names import checked_name, printable, quoted
from retentate.core.ports import ObjectStore
from retentate.runtime import manifests
from retentate.runtime.changes import changing
from retentate.runtime.history import history_of, record_version
from retentate.runtime.manifests import folder_of, key_of, kind_word
from retentate.v1.catalog_pb2 import (
    KIND_BATCH,
    KIND_DATASET,
    KIND_LABEL,
    KIND_MODEL,
    KIND_RESULT,
    Item,
    Kind,
    Label,
)

LIBRARY_KINDS = (KIND_DATASET, KIND_BATCH, KIND_MODEL, KIND_RESULT)
MAX_NOTE_LENGTH = 2000  # characters, so that a page of items fits in a gRPC message
_MAX_FORMER_NAMES = 20  # that a label lists; older ones still resolve


def thing_of(item: Item) -> str:
    """Returns what a version, another name or a label belongs to. It is also its label's name."""
    if item.kind == KIND_LABEL:
        return item.name
    return f"{kind_word(item.kind)} {item.alias_of or item.name}"


def with_label(item: Item, label: Label) -> Item:
    """Returns the item as users see it, under its present name."""
    if not label.name:
        return item
    shown = Item()
    shown.CopyFrom(item)
    shown.name = label.name
    shown.label.CopyFrom(label)
    return shown


class Labels:
    """Every `item` here has the name that it is stored under."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects

    def stored_name(self, kind: Kind.ValueType, name: str) -> str:
        """Returns the name under which the thing that has, or had, this name is stored."""
        with suppress(NotFoundError, DamagedError):
            return manifests.read(self._objects, key_of(kind, name, 1)).alias_of or name
        return name

    def of(self, item: Item) -> Label:
        """Returns an empty label if it has none. A damaged one yields to the one before."""
        if item.kind not in LIBRARY_KINDS:
            return Label()
        entries = self._objects.entries(folder_of(KIND_LABEL, thing_of(item)))
        return self._latest([e.key for e in entries if manifests.is_manifest(e.key)])

    def exist(self) -> bool:
        return bool(self._objects.entries("items/label/", "", 1))

    def set(self, item: Item, name: str | None, project: str | None, note: str | None) -> Label:
        """Changes what is not None. Nothing is changed if any of them is refused."""
        if item.kind not in LIBRARY_KINDS:
            raise InputError("Only datasets, batches, models and results can be labelled.")
        given = {"name": name, "project": project, "note": note}
        changes = {f: checked_label(f, text) for f, text in given.items() if text is not None}
        if "name" in changes:
            self._claim(item, changes["name"])

        def edit(label: Label) -> None:
            for field, text in changes.items():
                setattr(label, field, text)

        self._drop_damaged(item)
        return self.change(item, edit)

    def join(self, item: Item, project: str) -> Label:
        """Puts it in the project, unless it is in one."""

        def edit(label: Label) -> None:
            label.project = label.project or project

        return self.change(item, edit)

    def change(self, item: Item, edit: Callable[[Label], None]) -> Label:
        """Applies `edit` atomically: a writer that loses a race edits the winner's label."""
        while True:
            history = history_of(self._objects, folder_of(KIND_LABEL, thing_of(item)))
            before = self._latest(history.stored)
            before.name = before.name or item.name
            record = Item(
                kind=KIND_LABEL, name=thing_of(item), version=history.latest + 1, label=before
            )
            edit(label := record.label)
            names = dict.fromkeys([*before.former_names, before.name])
            label.former_names[:] = [n for n in names if n != label.name][-_MAX_FORMER_NAMES:]
            if label == before or self._create(record):
                return label

    def _claim(self, item: Item, name: str) -> None:
        folder = folder_of(item.kind, name)
        alias = Item(kind=item.kind, name=name, version=1, deleted=True, alias_of=item.name)
        if not history_of(self._objects, folder).latest and self._create(alias):
            return
        if (owner := self.stored_name(item.kind, name)) == item.name:
            return
        word, present = kind_word(item.kind), self.of(Item(kind=item.kind, name=owner)).name
        if present not in ("", name):
            fault = (
                f"was once the name of the {word} {quoted(present)}, and scripts may still use it"
            )
        else:
            fault = f"is taken by another {word}, or by one that was deleted"
        raise InputError(f"{quoted(name)} {fault}. Choose another name.")

    def _create(self, record: Item) -> bool:
        record.format_version = FORMAT_VERSION
        record.create_time.GetCurrentTime()
        folder = folder_of(record.kind, record.name)
        key = manifests.key_in(folder, record.version)
        with changing(self._objects, folder):
            if is_ours := self._objects.create(key, manifests.to_bytes(record)):
                record_version(self._objects, folder, record.name, record.version)
        return is_ours

    def _latest(self, keys: list[str]) -> Label:
        for key in reversed(keys):
            with suppress(NotFoundError, DamagedError):
                if not (record := manifests.read(self._objects, key)).deleted:
                    return record.label
        return Label()

    def _drop_damaged(self, item: Item) -> None:
        """A user who has no backup mends a damaged label by setting it again."""
        history = history_of(self._objects, folder := folder_of(KIND_LABEL, thing_of(item)))
        for key in (*history.stored, *history.missing):
            try:
                manifests.read(self._objects, key)
            except (NotFoundError, DamagedError):
                marker = Item(kind=KIND_LABEL, name=thing_of(item), deleted=True)
                marker.format_version, marker.version = FORMAT_VERSION, manifests.version_at(key)
                with changing(self._objects, folder):
                    self._objects.put(key, manifests.to_bytes(marker))


def checked_label(field: str, text: str) -> str:
    """Returns a name, project or note as it is stored, or raises InputError."""
    if field != "note":
        return checked_name(text) if field == "name" or text.strip() else ""
    note = "\n".join(map(printable, text.strip().splitlines()))
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(
            f"A note may have at most {MAX_NOTE_LENGTH:,} characters, and this has {len(note):,}."
        )
    return note
