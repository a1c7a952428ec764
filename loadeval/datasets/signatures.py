"""Says what a file is when it is not the text that was expected."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Binary(NamedTuple):
    name: str
    advice: str


_EXPORT = "export its table as CSV or JSON Lines"
_UNPACK = "unpack it, and name the file inside"
ZIP = Binary("a zip archive", _EXPORT)
OFFICE = Binary("an Excel or WPS file", _EXPORT)
PARQUET = Binary("a Parquet file", _EXPORT)
_SIGNATURES = {
    (b"PK\x03\x04", b"PK\x05\x06"): ZIP,
    (b"\xd0\xcf\x11\xe0",): OFFICE,
    (b"PAR1\x15", b"PAR1\x19", b"PAR1\x26"): PARQUET,
    (b"\x1f\x8b",): Binary("a gzip archive", _UNPACK),
    (b"BZh91AY", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd"): Binary(
        "a compressed archive", _UNPACK
    ),
    (b"%PDF-",): Binary("a PDF document", _EXPORT),
    (b"SQLite format 3\0",): Binary("an SQLite database", _EXPORT),
    (b"ARROW1\0", b"\xff\xff\xff\xff"): Binary("an Arrow file", _EXPORT),
    (b"\x80\x04\x95", b"\x80\x05\x95"): Binary("a Python pickle", _EXPORT),
}
_SIGNATURE_BYTES = 16


def binary_kind(path: Path) -> Binary | None:
    # A file that cannot be opened is reported by whatever reads it next.
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
        return next((kind for marks, kind in _SIGNATURES.items() if start.startswith(marks)), None)
    return None
