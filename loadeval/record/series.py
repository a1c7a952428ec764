"""A run's series by the minute. It is stored an hour at a time, as columns.

Building it from a week's ten thousand minutes would take longer than all the rest of the analysis.
"""

from itertools import takewhile

import numpy as np
from msgspec import Struct

from loadeval.analysis.series import Series, build_series, join_series
from loadeval.core.window import ProcessEvent, Window
from loadeval.record.store import HOURS, MINUTES, Record, Writer

_TABLE = "series"


class _Part(Struct):
    end_s: float
    columns: dict[str, bytes]
    gauges: dict[tuple[str, str], bytes]
    marks: list[ProcessEvent]


def read_series(record: Record, whole: Window) -> Series:
    parts = list(record.parts(_TABLE, _Part))
    stored = [
        Series(
            {name: np.frombuffer(packed, "<f8") for name, packed in part.columns.items()},
            {
                key: np.frombuffer(packed, "<f8").reshape(-1, 3)
                for key, packed in part.gauges.items()
            },
            part.marks,
        )
        for part in parts
    ]
    rest = record.windows(MINUTES, parts[-1].end_s if parts else 0)
    return join_series([*stored, build_series(rest, record.scenario, whole)])


class SeriesWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._stored_s = max((part.end_s for part in writer.parts(_TABLE, _Part)), default=0.0)

    def catch_up(self, whole: Window) -> None:
        """Stores the minutes of the hours that have been rolled up since it was last called."""
        writer, end_s = self._writer, self._writer.end_s(HOURS)
        if end_s > self._stored_s:
            unstored = writer.windows(MINUTES, self._stored_s)
            minutes = takewhile(lambda minute: minute.start_s < end_s, unstored)
            series = build_series(minutes, writer.scenario, whole)
            columns = {name: one.astype("<f8").tobytes() for name, one in series.columns.items()}
            gauges = {key: one.astype("<f8").tobytes() for key, one in series.gauges.items()}
            writer.add_part(_TABLE, _Part(end_s, columns, gauges, series.marks))
            self._stored_s = end_s
