import sqlite3
from contextlib import closing

import numpy as np

from loadeval.core.histogram import Histogram
from loadeval.core.window import Window
from loadeval.record.intervals import interval_lines, read_intervals
from loadeval.record.recorder import Recorder
from loadeval.record.store import MINUTES, Record, Writer
from loadeval.run.plan import make_plan
from tests.support.cli import write_scenario


def test_stored_lines_are_those_of_the_minutes_also_where_an_older_record_had_none(tmp_path):
    manifest = make_plan(write_scenario(tmp_path, "http://127.0.0.1:1"), "soak", None, {}).manifest
    folder, at_s = tmp_path / "run", 0.0
    for segment, windows in enumerate((400, 1, 130)):
        with closing(Writer(folder, None if segment else manifest)) as writer:
            recorder = Recorder(writer, judges_live=False)
            for number in range(windows):
                latency = Histogram()
                latency.record(np.full(3, (1 + number) * 10**6))
                recorder.add(Window(at_s, at_s + 30, 30, histograms={("latency", ""): latency}))
                at_s += 30
        at_s += 45.5
        with Record(folder) as record:
            texts = list(read_intervals(record, MINUTES))
            assert "".join(texts) == "".join(interval_lines(record.windows(MINUTES)))
            assert sum(text.count("\n") > 1 for text in texts) == (3, 1, 4)[segment]
        if not segment:
            with closing(sqlite3.connect(folder / "record.sqlite")) as db:
                db.execute("DROP TABLE intervals")
