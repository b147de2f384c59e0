"""The state store as a SQLite file, safe to share between processes."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

from retentate.core.errors import StorageError


class SqliteState:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._run(
            "CREATE TABLE IF NOT EXISTS state "
            "(key TEXT PRIMARY KEY, value BLOB NOT NULL, revision INTEGER NOT NULL)"
        )

    def get(self, key: str) -> tuple[bytes, int] | None:
        rows, _ = self._run("SELECT value, revision FROM state WHERE key = ?", key)
        return (rows[0][0], rows[0][1]) if rows else None

    def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        if revision is None:
            _, changed = self._run("INSERT OR IGNORE INTO state VALUES (?, ?, 1)", key, value)
        else:
            _, changed = self._run(
                "UPDATE state SET value = ?, revision = revision + 1 "
                "WHERE key = ? AND revision = ?",
                *(value, key, revision),
            )
        return changed == 1

    def delete(self, key: str) -> None:
        self._run("DELETE FROM state WHERE key = ?", key)

    def keys(self) -> list[str]:
        return [key for (key,) in self._run("SELECT key FROM state")[0]]

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()

    def _run(self, statement: str, *values: object) -> tuple[list[Any], int]:
        with self._lock:
            try:
                self._connection = self._connection or sqlite3.connect(
                    self._path, timeout=30, isolation_level=None, check_same_thread=False
                )
                cursor = self._connection.execute(statement, values)
                return cursor.fetchall(), cursor.rowcount
            except sqlite3.Error as error:
                raise StorageError(f"Cannot use {self._path}: {error}.") from None
