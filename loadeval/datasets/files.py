"""Bytes to text and text to JSON, with errors that name the place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import msgspec

from loadeval.core.errors import InputError
from loadeval.datasets.signatures import binary_kind, encoding_advice

MAX_BYTES = 2**30
# This many characters are enough to tell a file's format.
_HEAD_LENGTH = 65536
# Latin text in UTF-16 is valid UTF-8 in which every other character is a NUL. So a file is refused
# when more than this share of its first characters are NULs.
_MAX_NUL_SHARE = 0.25
_NUL_SAMPLE_LENGTH = 200
# JSON has no comments, but people put them above it, and paste it with its code fence.
_BANNER = re.compile(r"(?:\s+|(?:#|//|```).*|/\*(?s:.*?)\*/)*+")
_COMMENT_STARTS = ("#", "//", "```")


def check_file(path: Path, streamed: bool = False) -> None:
    """A file that is `streamed` is never all in memory, so it may be of any size."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if not streamed and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 GB")


@contextmanager
def open_text(path: Path, encoding: str, streamed: bool = False) -> Iterator[TextIO]:
    """The file from after its byte-order mark, with every kind of line end read as \\n."""
    try:
        check_file(path, streamed)
        if kind := binary_kind(path):
            raise InputError(f"{path}: {kind.name}, and not text; {kind.advice}")
        with _open(path, encoding) as file:
            head = file.read(_NUL_SAMPLE_LENGTH)
            if head.count("\0") > len(head) * _MAX_NUL_SHARE:
                advice = encoding_advice(path.read_bytes())
                raise InputError(f"{path}, line 1: not {encoding} text; {advice}")
            file.seek(0)
            if head.startswith("\ufeff"):
                file.read(1)
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(_undecodable(path, encoding)) from None


def _open(path: Path, encoding: str) -> TextIO:
    try:
        return path.open(encoding=encoding)
    except LookupError:
        raise InputError(f"{path}: `encoding: {encoding}` is not a known encoding") from None


def _undecodable(path: Path, encoding: str) -> str:
    # An open file's error counts from its last chunk, so only decoding the whole gives the place.
    data = path.read_bytes()
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        byte = f"byte 0x{data[error.start]:02x} at offset {error.start}"
        return f"{path}, line {line}: {byte} is not valid {encoding}; {encoding_advice(data)}"
    return f"{path}: not valid {encoding}; {encoding_advice(data)}"


def read_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    with open_text(path, encoding) as file:
        yield from enumerate(file, 1)


def read_head(path: Path, encoding: str, streamed: bool = False) -> str:
    """Enough of a file's start to tell its format."""
    with open_text(path, encoding, streamed) as file:
        if not (head := file.read(_HEAD_LENGTH).lstrip()):
            raise InputError(f"{path}: the file is empty")
        return head


def is_json(path: Path, head: str) -> bool:
    named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return named or bool(re.match(r'\{\s*"|\[\s*[\[{]', _without_banner(head).lstrip()))


def _without_banner(text: str) -> str:
    """The banner's lines are emptied, so that the others keep their numbers."""
    return _BANNER.sub(lambda banner: "\n" * banner[0].count("\n"), text, count=1)


def json_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither empty nor comments."""
    with open_text(path, encoding, streamed=True) as file:
        head = _without_banner(file.read(_HEAD_LENGTH) + file.readline())
        for number, line in enumerate(chain(StringIO(head), file), 1):
            if not line.isspace() and not line.startswith(_COMMENT_STARTS):
                yield number, line


def is_json_lines(path: Path, encoding: str) -> bool:
    """Whether the first line is a whole value, and more follow."""
    start = list(islice((line for _, line in json_lines(path, encoding)), 2))
    try:
        return len(start) == 2 and bool(msgspec.json.decode(start[0], type=msgspec.Raw))
    except (msgspec.DecodeError, RecursionError):
        return False


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    """`line` is where `text` starts in the file."""
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise InputError(f"{path}, line {line}: the JSON is nested too deeply") from None
    except msgspec.DecodeError as error:
        cause, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        # An error that names no byte is about a text that ended too soon.
        offset = int(byte.removesuffix(")")) if byte else None
        line += text.rstrip().encode()[:offset].count(b"\n")
        raise InputError(f"{path}, line {line}: not valid JSON: {cause}") from None


def read_json(path: Path, encoding: str) -> Any:
    with open_text(path, encoding) as file:
        return parse_json(_without_banner(file.read()).rstrip().removesuffix("```"), path)
