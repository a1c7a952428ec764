"""The ways in which one log can be written, and the logs that must be refused."""

import csv
import gzip
import io
import re
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from loadeval.core.errors import InputError
from loadeval.logs.requests import Requests
from loadeval.logs.sorting import SortedRequests
from loadeval.logs.times import DateOptions
from tests.logs.logs import FIRST_MS, JMETER, imported, sample, steady, text_of

# These are more than one batch, and the failure's message spans lines.
ROWS = steady(4, users=16, every_ms=100)
ROWS[7] |= {"success": "false", "failureMessage": 'expected "yes",\nbut got\n1,2,3'}
TEXT = text_of(ROWS)
HEADER, BODY = TEXT.split("\n", 1)
HEADER += "\n"


def dated(spelling, zone=UTC):
    def written(ms):
        moment = datetime.fromtimestamp(ms // 1000, zone)
        return moment.strftime(spelling).replace("MS", f"{ms % 1000:03}")

    return text_of([row | {"timeStamp": written(row["timeStamp"])} for row in ROWS])


ALIKE = {
    "plain": TEXT,
    "semicolons": text_of(ROWS, delimiter=";"),
    "tabs": text_of(ROWS, delimiter="\t"),
    "bars": text_of(ROWS, delimiter="|"),
    "windows": "\ufeff" + text_of(ROWS, quoting=csv.QUOTE_ALL).replace("\n", "\r\n"),
    "capitals": HEADER.upper() + BODY.replace("true", "TRUE"),
    "title": f"sep=,\nSoak of build 12\n\n{TEXT}",
    "blank rows": TEXT.replace(",0,\n", ",0,\n\n,,,\n"),
    "no last line end": TEXT.rstrip(),
    "gzip": gzip.compress(TEXT.encode()),
    "backwards": text_of(ROWS[::-1]),
    "joined": text_of(ROWS[1::2]) + "\ufeff" + text_of(ROWS[::2], JMETER[::-1]),
    "no header": BODY,
    "fewest columns": text_of(ROWS, ["label", "success", "elapsed", "timeStamp", "responseCode"]),
    "stray byte": TEXT.encode().replace(b"expected", b"\xe9xpected"),
    "dates": dated("%Y/%m/%d %H:%M:%S.MS"),
    "dates with a zone": dated("%Y-%m-%dT%H:%M:%S.MS%z", timezone(timedelta(hours=-7))),
    "day first": dated("%d.%m.%Y %H:%M:%S,MS"),
}


@pytest.mark.parametrize("form", ALIKE)
def test_each_form_of_a_log_gives_the_same_run(tmp_path, form):
    run = imported(tmp_path, ALIKE[form])
    elapsed = [row["elapsed"] for row in ROWS if row["success"] == "true"]
    last_ms = max(row["timeStamp"] + row["elapsed"] for row in ROWS)
    assert (run["turns.total"], run["turns.errors"]) == (640, {"bad_reply": 1})
    assert run["latency.mean_ms"] == pytest.approx(np.mean(elapsed))
    assert run["run.started"] == "2030-03-17T17:46:40.000+00:00"
    assert run["coverage.loaded_s"] == (last_ms - FIRST_MS) / 1000


def test_local_dates_need_their_zone_and_doubtful_ones_their_order(tmp_path):
    tokyo = ZoneInfo("Asia/Tokyo")
    log = dated("%m/%d/%y %H:%M:%S", tokyo)
    with pytest.raises(InputError, match=r"line 2, timeStamp: .* more than one way") as refusal:
        imported(tmp_path, log.replace("03/18/30", "03/04/30"))
    assert "--date-order" in str(refusal.value)
    run = imported(tmp_path, log, dates=DateOptions(tokyo, "mdy"))
    assert run["run.started"].startswith("2030-03-17T17:46:40") and not run.notes
    assert "--zone" in imported(tmp_path, ALIKE["dates"], "utc").notes[0]


@pytest.mark.parametrize(
    "ending", ["19000000", "1900000001000,50,chat,200,,Users 1-1,,tr", '1,2,c,500,"two\nli']
)
def test_a_last_row_that_was_cut_short_is_left_out(tmp_path, ending):
    run = imported(tmp_path, TEXT + ending)
    assert run["turns.total"] == 640
    assert run.notes == ["The log was cut short at line 644, and is judged as far as that."]


def test_a_gzip_stream_that_was_never_finished_is_read_as_far_as_it_goes(tmp_path):
    run = imported(tmp_path, gzip.compress(TEXT.encode())[:-200])
    assert 500 < run["turns.total"] < 640
    assert f"line {run['turns.total'] + 4}" in run.notes[0]


@pytest.mark.parametrize("wild", [0, FIRST_MS // 1000, FIRST_MS + 7_300_000, 10**25])
@pytest.mark.parametrize("row", [0, 600])
def test_one_wild_time_is_left_out_and_named(tmp_path, wild, row):
    run = imported(tmp_path, [*ROWS[:row], sample(0, code=500, timeStamp=wild), *ROWS[row:]])
    assert (run["turns.total"], run["coverage.gaps"]) == (640, [])
    assert run["untimed_requests"] == {"stray_time": {"total": 1, "failed": 1}}
    assert run.notes[0].endswith(f"1, the first at line {604 if row else 2}.")


def spoilt(**cells):
    return text_of([*ROWS[:600], ROWS[600] | cells, *ROWS[601:]])


REFUSED = {
    "the file is empty": "\n\n",
    "has no requests": HEADER,
    "has no rows of http_req_duration": "metric_name,timestamp,metric_value\nvus,1900000000,1\n",
    "XML. Have JMeter write CSV": '<?xml version="1.0"?>\n<testResults version="1.2">\n',
    "JSON. Have k6 write CSV": '{"type":"Metric","data":{"name":"http_reqs"}}\n',
    "--encoding utf-16": TEXT.encode("utf-16"),
    "line 1: not a JMeter or k6 log": "name,age\nAda,36\n",
    "line 1: the header has no success": text_of(ROWS, JMETER[:5]),
    "line 1: the log has no header": text_of(ROWS, JMETER[:9]).split("\n", 1)[1],
    "line 604, elapsed: 'soon' is not a duration": spoilt(elapsed="soon"),
    "line 604, elapsed: 'nan' is not a duration": spoilt(elapsed="nan"),
    "line 604, elapsed: '-4' is a negative": spoilt(elapsed=-4),
    "line 604, elapsed: '1900000000000' is a duration of over": spoilt(elapsed=FIRST_MS),
    "line 604, success: 'maybe' is neither": spoilt(success="maybe"),
    "line 604, right: '${right}' is neither": spoilt(right="${right}"),
    "line 604, allThreads: 'many' is not": spoilt(allThreads="many"),
    "line 604, timeStamp: '' is not a time": spoilt(timeStamp=""),
    "line 604, timeStamp: 'http://h/chat' is not": spoilt(timeStamp="http://h/chat?key=s3cret"),
    "line 2, timeStamp: '1.9E+12' was rounded": text_of(steady(1, timeStamp="1.9E+12")),
    "line 2, SampleCount: '100' samples are added": text_of(steady(1, SampleCount=100)),
    "line 2: its time is over a year before": text_of([*steady(5, timeStamp=0), *ROWS]),
    "line 604: the row has 18 cells": spoilt(label="a|b")
    .replace("|", ",")
    .replace(",\n1", ",9\n1"),
    'line 604: a cell that opens with "': spoilt(label="|open").replace("|", '"'),
    "line 604, label: ": spoilt(label="聊天").encode("gb18030"),
    "line 644: a k6 log begins": f"{TEXT}metric_name,timestamp,metric_value\n",
    "cannot be read": gzip.compress(TEXT.encode())[:-8] + bytes(8),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_log_is_refused_with_its_place_and_leaves_nothing(tmp_path, cause):
    with pytest.raises(InputError, match=rf"log\.csv.*{re.escape(cause)}"):
        imported(tmp_path, REFUSED[cause], "runs/new")
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_another_encoding_can_be_named(tmp_path):
    run = imported(tmp_path, text_of(steady(1, label="聊天")).encode("gb18030"), encoding="gb18030")
    assert run.counts == {"聊天": 8}


@pytest.mark.parametrize("different", [3, 10**6])
def test_requests_in_any_order_come_back_sorted_in_small_batches(monkeypatch, different):
    monkeypatch.setattr("loadeval.logs.sorting.RUN_LENGTH", 1000)
    starts = np.random.default_rng(1).integers(0, different, 20_000)
    requests = Requests.of(starts, 1, line=np.arange(len(starts)))
    batches = (requests[at : at + 300] for at in range(0, len(starts), 300))
    stored = SortedRequests(batches, io.BytesIO())
    parts = list(stored.between(1, different))
    expected = np.argsort(starts, kind="stable")[np.sum(starts < 1) :]
    assert Requests.joined(parts).line.tolist() == expected.tolist()
    assert different == 3 or max(map(len, parts)) < 2000
    ends = [end.start_ns.tolist() for end in stored.ends(5)]
    assert ends == [sorted(starts)[:5], sorted(starts)[-5:]]
