"""Writes the files that stand beside the record in a run's folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loadeval.core.errors import InputError


def write_file(path: Path, text: str | Iterable[str]) -> None:
    """Whole or not at all: a pipeline may be reading the last one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines([text] if isinstance(text, str) else text)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; mend that and run `loadeval report`") from None
    finally:
        with suppress(OSError):
            draft.unlink()
