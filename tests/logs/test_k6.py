from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from loadeval.record.store import Record
from tests.logs.logs import imported, k6_request, metric


def busy(seconds, vus=3, start_s=0, **cells):
    rows = []
    for at_s in range(start_s, start_s + seconds):
        rows.append(metric("vus", at_s, vus))
        for vu in range(vus):
            rows += k6_request(at_s, metadata=f"vu={vu + 1}", **cells)
    return rows


def shanghai(seconds):
    return datetime.fromtimestamp(seconds, timezone(timedelta(hours=8))).isoformat()


@pytest.mark.parametrize(
    "write",
    [
        lambda s: s * 10**3 + 250,
        lambda s: s * 10**6 + 250_000,
        lambda s: s * 10**9 + 250_000_000,
        lambda s: shanghai(s).replace("+", ".25+"),
    ],
)
def test_a_fine_time_is_the_end_of_its_request(tmp_path, write):
    run = imported(tmp_path, [row | {"timestamp": write(row["timestamp"])} for row in busy(5)])
    assert run["run.started"] == "2030-03-17T17:46:40.200+00:00"
    assert (run["turns.total"], run["run.users"], run["coverage.loaded_s"]) == (15, 3, 4.05)


@pytest.mark.parametrize("write", [int, shanghai])
def test_slow_replies_logged_in_one_second_are_not_taken_to_have_been_together(tmp_path, write):
    rows = busy(20) + [row for _ in range(8) for row in k6_request(10, 1020)]
    run = imported(tmp_path, [row | {"timestamp": write(row["timestamp"])} for row in rows])
    with Record(tmp_path / "run") as record:
        waiting = next(record.hours()).per_second("waiting_1", "chat").counts
    assert (run["verdict"], waiting.max()) == ("pass", 1)


def test_only_the_requests_of_the_load_are_turns(tmp_path):
    rows = [*k6_request(-30, 9000, "login", group="::setup"), *busy(40)]
    rows += k6_request(5, 3, status=404, expected_response="true")
    rows += k6_request(6, 3, status=503, expected_response="")
    rows += [metric("checks", 3, passed) for passed in (1, 0, 1)]
    run = imported(tmp_path, rows)
    assert (run["turns.total"], run["turns.errors"]) == (122, {"http_503": 1})
    assert run["untimed_requests"] == {"setup": {"total": 1, "failed": 0}}
    assert run.notes[0].startswith("1 of k6's 3 checks failed")


def test_a_tag_says_whether_the_answer_was_right(tmp_path):
    rows = busy(3, extra_tags="team=a&right=true") + busy(1, start_s=3, extra_tags="right=false")
    run = imported(tmp_path, rows + busy(1, start_s=4, extra_tags="copyright=false"))
    assert run["answers"] == {"judged": 12, "right_share": 0.75}


def test_a_slow_vu_weighs_as_much_as_a_quick_one(tmp_path):
    rows = [row for at_s in range(30) for row in busy(1, 3, at_s) * 10]
    rows += [row for at_s in range(0, 30, 6) for row in k6_request(at_s, 900, metadata="vu=9")]
    run = imported(tmp_path, rows, gates=["latency.p90_ms < 100"])
    assert run["latency.p90_ms"] == pytest.approx(50, 1e-3)
    assert "gate_by_user" in [found["code"] for found in run["findings"]]


def test_vus_that_ran_on_with_no_reply_do_not_pass(tmp_path):
    run = imported(tmp_path, busy(30) + [metric("vus", at_s, 3) for at_s in range(30, 60)])
    assert run["verdict"] == "inconclusive"
    assert np.diff([run["coverage.gaps"][0][end] for end in ("start_s", "end_s")]) >= 28


@pytest.mark.parametrize(("dropped", "verdict"), [(2, "pass"), (30, "inconclusive")])
def test_iterations_that_k6_dropped_are_load_that_was_not_applied(tmp_path, dropped, verdict):
    rows = busy(20) + [metric("iterations", 1, 1)] * 60 + [metric("dropped_iterations", 1, dropped)]
    run = imported(tmp_path, rows)
    assert run["verdict"] == verdict
    assert "k6 dropped" in (run["reasons"] + run.notes)[0]
