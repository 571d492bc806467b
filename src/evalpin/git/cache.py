"""Results remembered by the content that they came from.

It lives in the git folder, where no commit can plant an entry. Whatever is wrong with it is a miss.
"""

import marshal
import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

T = TypeVar("T")
_MAX_BYTES = 512 << 20
_BATCH = 900


def _code_stamp() -> str:
    """Changes with the code that makes entries, so that no release reads another's."""
    package = os.path.dirname(os.path.dirname(__file__))
    stamps = sorted(
        (entry.name, entry.stat().st_size, entry.stat().st_mtime_ns)
        for part in ("files", "git", "suite", "pins", "runs", "calibration", "analysis", "gates")
        for entry in os.scandir(os.path.join(package, part))
        if entry.name.endswith(".py")
    )
    return f"{crc32(repr((sys.hexversion, stamps)).encode()):08x}"


class Cache:
    """Values are plain: None, numbers, text, bytes, and tuples, lists and dicts of those."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{_code_stamp()}.sqlite"

    @cached_property
    def _database(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.path.exists() and self.path.stat().st_size > _MAX_BYTES:
            self.path.unlink()
        database = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
        database.executescript(
            "PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum INTEGER, value BLOB)"
        )
        return database

    def get(self, keys: Sequence[str]) -> dict[str, Any]:
        found = {}
        try:
            for start in range(0, len(keys), _BATCH):
                batch = keys[start : start + _BATCH]
                query = f"SELECT * FROM entries WHERE key IN ({','.join('?' * len(batch))})"
                for key, checksum, value in self._database.execute(query, batch).fetchall():
                    if crc32(value, crc32(key.encode())) == checksum:
                        found[key] = marshal.loads(value)
        except Exception as error:
            self._discard(error)
        return found

    def put(self, entries: dict[str, Any]) -> None:
        packed = ((key, marshal.dumps(value)) for key, value in entries.items())
        rows = [(key, crc32(value, crc32(key.encode())), value) for key, value in packed]
        try:
            if rows:
                with self._database as database:
                    database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
        except Exception as error:
            self._discard(error)

    def _discard(self, error: Exception) -> None:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            with suppress(KeyError, sqlite3.Error):
                self.__dict__.pop("_database").close()
            with suppress(OSError):
                self.path.unlink()

    def memo(self, key: str, compute: Callable[[], T]) -> T:
        return self.memo_each({"": key}, lambda _: [compute()])[""]

    def memo_each(self, keys: dict[str, str], compute: Callable[[list[str]], Iterable[T]]) -> dict[str, T]:
        """A value for each name in `keys`; `compute` gets the names whose key has none."""
        known = self.get(list(keys.values()))
        if missing := [name for name, key in keys.items() if key not in known]:
            fresh = {keys[name]: value for name, value in zip(missing, compute(missing), strict=True)}
            self.put(fresh)
            known |= fresh
        return {name: cast(T, known[key]) for name, key in keys.items()}
