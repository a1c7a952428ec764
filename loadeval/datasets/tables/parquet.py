"""Rows of a Parquet file, with values as JSON would give them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from loadeval.core.errors import InputError
from loadeval.datasets.files import MAX_BYTES
from loadeval.datasets.tables.workbooks.number_formats import plain_text

# Rows become Python objects this many at a time, so that only those that are kept take memory.
_BATCH_ROWS = 4096


def parquet_rows(path: Path, streamed: bool) -> Iterator[tuple[int, Any]]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError(f"{path}: a Parquet file, which needs `pip install pyarrow`") from None
    try:
        with ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if not streamed and sum(group.total_byte_size for group in groups) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of 1 GB")
            number = 0
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                for at, column in enumerate(batch.columns):
                    if column.type == pyarrow.float32():
                        # By way of its text, 0.1 does not become 0.10000000149.
                        wide = column.cast(pyarrow.string()).cast(pyarrow.float64())
                        batch = batch.set_column(at, batch.schema.names[at], wide)
                for row in batch.to_pylist(maps_as_pydicts="strict"):
                    number += 1
                    yield number, _as_json(row)
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"{path}: a Parquet file that cannot be read: {error}") from None


def _as_json(value: Any) -> Any:
    match value:
        case str() | int() | None:
            return value
        case float():
            return None if math.isnan(value) else value
        case dict():
            # Every object of a column has the same keys, so a null stands for a missing one.
            return {str(key): _as_json(item) for key, item in value.items() if item is not None}
        case list():
            return list(map(_as_json, value))
        case bytes():
            # Some writers store text as bytes. Other bytes, such as a recording, are no value.
            try:
                return value.decode()
            except UnicodeDecodeError:
                return None
    return plain_text(value)
