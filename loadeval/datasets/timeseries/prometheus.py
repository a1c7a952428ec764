"""The answer of Prometheus's range query (`/api/v1/query_range`), saved as a file."""

import json
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from loadeval.core.errors import InputError
from loadeval.datasets.tables.amounts import LARGEST
from loadeval.datasets.timeseries.counters import rates_of
from loadeval.datasets.timeseries.table import MAX_CELLS, TimeColumn, TimeTable
from loadeval.datasets.timeseries.times import MAX_SPAN_S

MAX_BYTES = 200 * 2**20  # Prometheus itself refuses a query long before its answer is this large.
_HEAD_BYTES = 4096
# An answer holds "resultType" near its start, or "errorType" if the query failed.
_AN_ANSWER = re.compile(rb'\s*\{.*"(result|error)Type"\s*:', re.DOTALL)
_NAME_LABEL = "__name__"


class _NamedSeries(NamedTuple):
    name: str
    times: NDArray[np.float64]  # These are seconds since 1970, and they rise.
    values: NDArray[np.float64]


class _Series(Struct):
    metric: dict[str, str] = {}
    values: list[tuple[float, float]] = []


class _Data(Struct):
    result_type: str = field(name="resultType")
    result: msgspec.Raw


class _Answer(Struct):
    data: _Data | None = None
    error: str = "it holds no data"


def is_range_query(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False  # The reader of tables names the cause.
    return _AN_ANSWER.match(head.removeprefix(BOM_UTF8)) is not None


def read_range_query(path: Path) -> TimeTable:
    """Each series is named as Prometheus writes it. A counter is turned into its rate."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES >> 20} MB; ask for a longer step")
    try:
        answer = msgspec.json.decode(path.read_bytes().removeprefix(BOM_UTF8), type=_Answer)
        if answer.data is None:
            raise InputError(f"{path}: the Prometheus query failed: {answer.error[:200]}")
        if answer.data.result_type != "matrix":
            raise InputError(
                f"{path}: this answer from Prometheus is for one moment; ask /api/v1/query_range"
            )
        # Prometheus writes each value as text, which only a lenient decoder takes for a number.
        found = msgspec.json.decode(answer.data.result, type=list[_Series], strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a Prometheus range query: {error}") from None
    series = [_as_numbers(path, one) for one in found if one.values]
    if not series:
        raise InputError(f"{path}: the Prometheus query matched no series that has values")
    if len({one.name for one in series}) < len(series):
        raise InputError(f"{path}: two of the Prometheus query's series have the same labels")
    first, last = min(one.times[0] for one in series), max(one.times[-1] for one in series)
    if not last - first <= MAX_SPAN_S:
        raise InputError(f"{path}: the Prometheus query's times are years apart")
    return _joined(path, series)


def _joined(path: Path, series: list[_NamedSeries]) -> TimeTable:
    times = np.unique(np.concatenate([one.times for one in series]))
    if len(times) * len(series) > MAX_CELLS:
        raise InputError(f"{path}: over the limit of {MAX_CELLS:,} values; ask for fewer series")
    columns = {}
    for one in series:
        values = np.full(len(times), np.nan)
        values[np.searchsorted(times, one.times)] = one.values
        span = float(one.times[0] - times[0]), float(one.times[-1] - times[0])
        columns[one.name] = TimeColumn(values, "", 0.0, span)
    return TimeTable(times - times[0], columns, [])


def _as_numbers(path: Path, series: _Series) -> _NamedSeries:
    metric = series.metric.get(_NAME_LABEL, "")
    labels = ",".join(
        f"{label}={json.dumps(value, ensure_ascii=False)}"
        for label, value in series.metric.items()
        if label != _NAME_LABEL
    )
    name = f"{metric}{{{labels}}}" if labels else metric or "value"
    pairs = np.array(series.values)
    if not np.isfinite(pairs[:, 0]).all():
        raise InputError(f"{path}, {name!r}: a time from Prometheus is not a number")
    times, rows = np.unique(pairs[:, 0], return_index=True)
    values = np.where(np.isfinite(pairs[rows, 1]), pairs[rows, 1], np.nan)
    if (np.abs(values) > LARGEST).any():
        raise InputError(f"{path}, {name!r}: a value is past the limit of {LARGEST:g}")
    if metric.endswith("_total"):
        return _NamedSeries(f"rate({name})", times, rates_of(times, values))
    return _NamedSeries(name, times, values)
