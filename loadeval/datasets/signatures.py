"""Says what a file is when it is not the text that was expected."""

import codecs
import re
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
# A binary file or one in UTF-16 has a NUL within this many bytes.
_SAMPLE_BYTES = 65536
# Text in another encoding has hardly a character that is valid UTF-8, and damaged UTF-8 has many.
_GOOD_FOR_EACH_BAD = 2


def binary_kind(path: Path) -> Binary | None:
    # A file that cannot be opened is reported by whatever reads it next.
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
        return next((kind for marks, kind in _SIGNATURES.items() if start.startswith(marks)), None)
    return None


def encoding_advice(data: bytes) -> str:
    """Names an encoding only if the file can be read in it. It is still never used unasked."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        candidates = ["utf-16"]
    elif b"\0" in data[:_SAMPLE_BYTES]:
        candidates = ["utf-16-le"] if b"\n\0" in data else []
    else:
        # Chinese comes in runs of high bytes, while an accent stands alone in a word.
        has_runs = re.search(rb"[\x80-\xff]{4}|[^a-zA-Z][\xb0-\xf7][\xa1-\xfe]", data)
        candidates = ["utf-8", "gb18030" if has_runs else "cp1252"]
        text = data.decode("utf-8", "replace")
        bad = text.count("\ufffd")
        if bad and len(text) - len(text.encode("ascii", "ignore")) - bad > _GOOD_FOR_EACH_BAD * bad:
            return "the rest is UTF-8, so correct that line"
    for encoding in candidates:
        with suppress(UnicodeError):
            data.decode(encoding)
            return f"save it as UTF-8, or give its encoding, which may be `encoding: {encoding}`"
    return "it is damaged, or is no text; save it again as UTF-8"
