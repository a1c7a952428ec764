from datetime import datetime, timedelta

import numpy as np
import pytest

from loadeval.core.errors import InputError
from loadeval.datasets.timeseries.table import read_timeseries

HOURS = range(168)
START = datetime(2025, 3, 3)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT%H:%M:%S+08:00",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M",
        "%a %b %d %H:%M:%S %Y",
        "%d %B %Y %H:%M UTC",
        "%Y年%m月%d日 %H:%M",
        "%Y%m%dT%H%M%S",
        lambda at: int(at.timestamp()),
        lambda at: int(at.timestamp() * 1000),
        lambda at: 45719 + (at - START) / timedelta(days=1),
        lambda at: f"{(at - START) / timedelta(hours=1):g}h",
    ],
)
def test_spellings_of_time_in_any_order(write, spelling):
    def cell(hour):
        at = START + timedelta(hours=hour)
        return at.strftime(spelling) if isinstance(spelling, str) else spelling(at)

    table = read_timeseries(write("Time,x", *(f"{cell(hour)},{hour}" for hour in HOURS[::-1])))
    assert table.times == pytest.approx(np.arange(168) * 3600, abs=0.01)
    assert list(table.columns["x"].values) == list(HOURS)


def test_time_zones_named_units_and_other_layouts(write):
    for lines in (
        ("t,x", "2025-03-30T01:00+01:00,1", "2025-03-30T03:00+02:00,2"),
        ("elapsed (min),x", "0,1", "60,2"),
        ("Date,Time,x", "2025-03-30,23:30,1", "2025-03-31,00:30,2"),
        ("x,Timestamp", "1,0", "2,3600"),
        ("t,x,host", "0,1,a", "3600,1,a", "3600,3,a"),
    ):
        table = read_timeseries(write(*lines))
        assert (list(table.times), list(table.columns["x"].values)) == ([0, 3600], [1, 2])


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit"),
    [
        ("x", ["900 MiB", "1.25 GiB", "0"], [900 * 2**20, 1.25 * 2**30, 0], "bytes"),
        ("x", ["999 MB", "1.01 GB"], [999e6, 1.01e9], "bytes"),
        ("rss (MB)", ["1.234,5", "2"], [1234.5 * 2**20, 2 * 2**20], "bytes"),
        ("x", ["45%", "4,5 %", "", "NaN"], [45, 4.5, np.nan, np.nan], "%"),
        ("x", ["1,234,567", "1,234", "1.5e3"], [1234567, 1234, 1500], ""),
        ("x", ["1\u202f234,5", "−2"], [1234.5, -2], ""),
        ("x", ["950", "1.05 K"], [950, 1050], ""),
        ("x", ["900 ms", "1.1 s"], [0.9, 1.1], "s"),
    ],
)
def test_spellings_of_values(write, name, cells, values, unit):
    path = write(f"t;{name}", *(f"{at};{cell}" for at, cell in enumerate(cells)))
    column = read_timeseries(path).columns[name]
    assert (column.values, column.unit) == (pytest.approx(values, nan_ok=True), unit)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("t;x", "0;1,234", "1;1,235"), "line 2.*--decimal"),
        (("t;x", "0;998", "1;1.002"), "line 3.*--decimal"),
        (("t,x", "01/02/2025,1", "02/02/2025,1"), "day or its month first"),
        (("t,x", "2025-01-01,1", "soon,1"), "line 3.*not a time"),
        (("t,x", "0,1", "1,oops"), "line 3.*not a number"),
        (("t,x", "0,1 GiB", "1,45%"), "line 3.*kind of unit"),
        (("t,x", "0,1", "1,1e400"), "line 3.*limit"),
        (("t,x", "0,1", "1740000000,1", "1740000060,1"), "line 2.*years away"),
        (("t,x", "23:59,1", "00:01,1"), "line 3.*midnight"),
        (("t,pod,x", "0,a,1", "0,b,2", "1,a,1", "1,b,2"), "'pod' tells several series apart"),
        (("date,time,x", "2025-03-30,23:30,1", "2025-03-31,,2"), "line 3: the row has no time"),
        (("0,1", "1,2"), "must name the columns"),
        (("t", "1"), "at least one series"),
    ],
)
def test_bad_tables_name_the_cause(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_timeseries(write(*lines))


def test_a_time_series_takes_its_units_from_their_row(write):
    text = "No.,time,memory\n,min,MB\n1,0,100\n2,5,／\n3,10,102\n,Average,101\n"
    found = read_timeseries(write(text))
    assert found.times.tolist() == [0, 300, 600]
    assert list(found.columns) == ["memory"]
    assert found.columns["memory"].values[[0, 2]].tolist() == [100 * 2**20, 102 * 2**20]


def test_times_that_may_be_dates_or_seconds(write):
    rows = "45360.5,1\n45361,2\n45361.5,3\n"
    with pytest.raises(InputError, match="name the column days or seconds"):
        read_timeseries(write(f"time,rss\n{rows}"))
    assert read_timeseries(write(f"days,rss\n{rows}")).times[-1] == 86400
