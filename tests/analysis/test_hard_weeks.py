"""Weeks that are easy to misjudge. Each is written as a JMeter log, whose making is the truth."""

import numpy as np
import pytest

from tests.logs.logs import imported, sample

pytestmark = pytest.mark.accuracy
HOUR, DAY = 3600, 86400
ORDINARY = {"elapsed": 200, "label": "chat", "code": 200, "right": "true"}


def week(folder, change, rows=12_000):
    """`change` gets a request's time and a draw from 0 to 1, and returns the cells it alters."""
    random, log = np.random.default_rng(1), []
    for number, at_s in enumerate(np.linspace(0, 7 * DAY, rows).tolist()):
        cells = ORDINARY | (change(at_s, random.random()) or {})
        cells["elapsed"] = int(cells["elapsed"] * random.lognormal(0, 0.3))
        log.append(sample(int(1000 * at_s), thread=number % 4, **cells))
    run = imported(folder, log)
    failing = [f["code"] for f in run["findings"] if f["status"] in ("fail", "inconclusive")]
    return run["verdict"], failing[:1]


def rare_route_dies(at_s, draw):
    return draw < 0.008 and {"label": "pay", "code": 500 if at_s > 3 * DAY else 200, "right": ""}


def labels_stop(at_s, _):
    return at_s > DAY and {"right": ""}


def all_wrong_at_the_end(at_s, _):
    return at_s > 7 * DAY - 1.2 * HOUR and {"right": "false"}


def mix_shifts_to_a_route_that_fails_more(at_s, draw):
    share = 0.05 if at_s < 4 * DAY else 0.5
    return draw < share and {"label": "search", "code": 500 if draw < 0.025 * share else 200}


def gets_faster(at_s, _):
    return at_s < 4.5 * DAY and {"elapsed": 800}


@pytest.mark.parametrize(
    ("change", "verdict", "code"),
    [
        (rare_route_dies, "fail", "open_incident"),
        (labels_stop, "inconclusive", "judged_no_more"),
        (all_wrong_at_the_end, "inconclusive", "open_spell"),
        (mix_shifts_to_a_route_that_fails_more, "pass", None),
        (gets_faster, "pass", None),
    ],
)
def test_a_week(tmp_path, change, verdict, code):
    assert week(tmp_path, change) == (verdict, [code] if code else [])


def test_a_target_that_ages_for_good_within_the_warm_up_does_not_pass(tmp_path):
    found = week(tmp_path, lambda at_s, _: at_s > 3 * HOUR and {"elapsed": 2000})
    assert found == ("inconclusive", ["in_warm_up"])


def test_users_who_pile_up_at_a_level_rate_do_not_excuse_a_slowdown(tmp_path):
    found = week(tmp_path, lambda at_s, _: at_s > 2 * DAY and {"elapsed": 400, "allThreads": 8})
    assert found == ("inconclusive", ["unlike_load"])
