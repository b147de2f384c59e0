"""The library's index: a SQLite database in memory, made wholly from the manifests."""

import hashlib
import itertools
import re
import sqlite3
from collections.abc import Iterator

from retentate.core.errors import StorageError
from retentate.runtime.labels import LIBRARY_KINDS, thing_of, with_label
from retentate.runtime.manifests import brief
from retentate.v1.catalog_pb2 import KIND_LABEL, FindItemsRequest, Item, Label

# An item's id is its time in microseconds, so every index and the text search give the newest first.
_SCHEMA = """
CREATE TABLE manifests (key TEXT PRIMARY KEY, tag TEXT, problem TEXT, item INTEGER) WITHOUT ROWID;
CREATE INDEX problems ON manifests (problem) WHERE problem != '';
CREATE TABLE labels (key TEXT PRIMARY KEY, thing TEXT, label BLOB) WITHOUT ROWID;
CREATE INDEX labels_of_thing ON labels (thing, key);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, thing TEXT, kind INTEGER, type TEXT, project TEXT, text TEXT, item BLOB);
CREATE INDEX of_thing ON items (thing);
CREATE INDEX of_kind ON items (kind);
CREATE INDEX of_type ON items (kind, type);
CREATE INDEX of_project ON items (project, kind);
CREATE VIRTUAL TABLE words USING fts5 (
    text, content=items, content_rowid=id, tokenize='trigram case_sensitive 1', columnsize=0);
CREATE TRIGGER added AFTER INSERT ON items BEGIN
    INSERT INTO words (rowid, text) VALUES (new.id, new.text); END;
CREATE TRIGGER removed AFTER DELETE ON items BEGIN
    INSERT INTO words (words, rowid, text) VALUES ('delete', old.id, old.text); END;
"""
_PRIVATE = 0xF0000  # the first of Unicode's letters for private use, which no search holds
_PAD = "\ue000"  # another such letter
# Scripts such as Chinese have no spaces, so a word may start at any letter that is not Latin.
_WORD_START = re.compile(r"(?:(?<![a-z])(?=[a-z])|(?<![0-9])(?=[0-9])|(?=[^a-z0-9]))(?=(\S\S?))")
_NEWEST = 2**62  # above every id
_MAX_PROJECTS = 1000  # that are listed, so that a reply fits in a gRPC message


class LibraryIndex:
    """Not for two threads at once."""

    def __init__(self, saved: bytes = b"") -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        if sqlite3.sqlite_version_info < (3, 34):
            raise StorageError(
                f"The library needs SQLite 3.34 or later, and this Python has {sqlite3.sqlite_version}. "
                "Install Retentate with a newer Python."
            )
        if saved:
            self._db.deserialize(saved)
        else:
            self._db.executescript(_SCHEMA)

    def __del__(self) -> None:
        self._db.close()

    def to_bytes(self) -> bytes:
        self._db.commit()
        return self._db.serialize()

    def tags(self, prefix: str) -> dict[str, str]:
        """Returns the tag that each manifest under a prefix had when it was read, by key."""
        query = "SELECT key, tag FROM manifests WHERE key >= ? AND key < ?"
        return dict(self._db.execute(query, (prefix, f"{prefix}~")))

    def add(self, key: str, tag: str, item: Item | None, problem: str = "") -> None:
        self.remove(key)
        number = None
        if item and not item.deleted and item.kind == KIND_LABEL:
            row = (key, item.name, item.label.SerializeToString())
            self._db.execute("INSERT INTO labels VALUES (?, ?, ?)", row)
            self._relabel(item.name)
        elif item and not item.deleted:
            number = item.create_time.ToMicroseconds()
            while self._db.execute("SELECT 1 FROM items WHERE id = ?", (number,)).fetchone():
                number += 1
            self._insert(number, brief(item))
        self._db.execute("INSERT INTO manifests VALUES (?, ?, ?, ?)", (key, tag, problem, number))

    def remove(self, key: str) -> None:
        run = self._db.execute
        run("DELETE FROM items WHERE id = (SELECT item FROM manifests WHERE key = ?)", (key,))
        run("DELETE FROM manifests WHERE key = ?", (key,))
        for (thing,) in run("SELECT thing FROM labels WHERE key = ?", (key,)).fetchall():
            run("DELETE FROM labels WHERE key = ?", (key,))
            self._relabel(thing)

    def find(self, request: FindItemsRequest, before: int, count: int) -> list[tuple[int, Item]]:
        """Returns the newest matches with their ids, from below the id `before` if that is not 0."""
        found = list[tuple[int, bytes]]()
        for query, values in _queries(request):
            found += self._db.execute(query, (*values, before or _NEWEST, count))
        newest = sorted(found, reverse=True)[:count]
        return [(number, self.labelled(Item.FromString(data))) for number, data in newest]

    def labelled(self, item: Item) -> Item:
        query = "SELECT label FROM labels WHERE thing = ? ORDER BY key DESC LIMIT 1"
        row = self._db.execute(query, (thing_of(item),)).fetchone()
        return with_label(item, Label.FromString(row[0])) if row else item

    def projects(self) -> list[str]:
        """Steps from each to the next, where DISTINCT would read every item."""
        names, query = [""], "SELECT min(project) FROM items WHERE project > ?"
        while len(names) <= _MAX_PROJECTS and (
            name := self._db.execute(query, names[-1:]).fetchone()[0]
        ):
            names.append(name)
        return sorted(names[1:], key=str.casefold)

    def problems(self, count: int) -> list[str]:
        query = "SELECT problem FROM manifests WHERE problem != '' LIMIT ?"
        return [problem for (problem,) in self._db.execute(query, (count,))]

    def _insert(self, number: int, item: Item) -> None:
        shown = self.labelled(item)
        row = (
            number,
            thing_of(item),
            item.kind,
            item.type,
            shown.label.project,
            _searchable(shown),
        )
        self._db.execute(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, item.SerializeToString())
        )

    def _relabel(self, thing: str) -> None:
        rows = self._db.execute("SELECT id, item FROM items WHERE thing = ?", (thing,)).fetchall()
        self._db.execute("DELETE FROM items WHERE thing = ?", (thing,))
        for number, data in rows:
            self._insert(number, Item.FromString(data))


def _sign(field: str, value: object) -> str:
    """Three private letters that stand for a field's value, so that the text search can filter by it."""
    digest = hashlib.sha256(f"{field} {value}".encode()).digest()
    return "".join(chr(_PRIVATE + 128 * digest[n] + digest[n + 3] // 2) for n in range(3))


def _searchable(item: Item) -> str:
    """The search finds runs of three letters, so the start of each word is added, padded to three."""
    label = item.label
    names = (f"{name}@{item.version}" for name in (item.name, *label.former_names))
    text = " ".join((*names, item.type, item.description, label.project, label.note)).casefold()
    starts = (2 * _PAD + start for start in set(_WORD_START.findall(text)))
    signs = (_sign("kind", item.kind), _sign("type", item.type), _sign("project", label.project))
    return " ".join((text, *starts, *signs))


def _queries(request: FindItemsRequest) -> Iterator[tuple[str, list[object]]]:
    """There is one for each kind and type, since each can then follow an index and stop early."""
    words = [word.rjust(3, _PAD) for word in request.search.casefold().split()]
    for kind, type_ in itertools.product(
        set(request.kinds or LIBRARY_KINDS), set(request.types) or [""]
    ):
        given = {"kind": kind, "type": type_, "project": request.project}
        wanted = {field: value for field, value in given.items() if value}
        terms, values = [f"{field} = ?" for field in wanted], list(wanted.values())
        source, order = "items", "id"
        if words:
            phrases = [*itertools.starmap(_sign, wanted.items()), *words]
            terms.append("words MATCH ?")
            values.append(" ".join('"' + phrase.replace('"', '""') + '"' for phrase in phrases))
            source, order = "words CROSS JOIN items ON id = words.rowid", "words.rowid"
        where = " AND ".join([*terms, f"{order} < ?"])
        # Only this function's own words are in the statement.
        yield f"SELECT id, item FROM {source} WHERE {where} ORDER BY {order} DESC LIMIT ?", values
