"""The digest of a record's rows.

Digests are printed on signed reports, so no release may change what is hashed here, or how.
docs/reference/record.md defines it for those who want to check it with a program of their own.
"""

import hashlib
import sqlite3
import struct
from collections.abc import Iterable, Iterator

SEAL = "seal"  # This row of the table `state` holds the digest, and so cannot be part of it.
# Rows are hashed in the order in which they are read. For other tables, that is as they were added.
_ROWS = {
    "state": f"WHERE name IS NOT '{SEAL}' ORDER BY name",
    "windows": "ORDER BY level, start_s, rowid",
}
_Value = bytes | str | int | float | None


def digest_of(db: sqlite3.Connection) -> str:
    return _hash(_rows(db))


def with_ratings(digest: str, ratings: bytes) -> str:
    return _hash([(digest, ratings)])


def _rows(db: sqlite3.Connection) -> Iterator[Iterable[_Value]]:
    """Tables and columns are asked for, so that those of any later format are covered too."""
    yield db.execute("PRAGMA user_version").fetchone()
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    for (table,) in db.execute(f"{tables} ORDER BY name").fetchall():
        quoted = table.replace('"', '""')
        rows = db.execute(f'SELECT * FROM "{quoted}" {_ROWS.get(table, "ORDER BY rowid")}')
        yield table, *(column[0] for column in rows.description)
        yield from rows


def _hash(rows: Iterable[Iterable[_Value]]) -> str:
    """Each value begins with its type and has a known length, so no two records run together."""
    sha = hashlib.sha256()
    for row in rows:
        for value in row:
            if isinstance(value, bytes):
                sha.update(struct.pack(">cQ", b"b", len(value)))
                sha.update(value)
            elif isinstance(value, float):
                sha.update(struct.pack(">cd", b"f", value))
            elif isinstance(value, int):
                sha.update(struct.pack(">cq", b"i", value))
            elif isinstance(value, str):
                sha.update(struct.pack(">cQ", b"t", len(text := value.encode())) + text)
            else:
                sha.update(b"n")
        sha.update(b"\n")
    return sha.hexdigest()
