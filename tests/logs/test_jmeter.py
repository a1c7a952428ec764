"""JMeter's rows that repeat others, and its failures."""

import pytest

from loadeval.logs.failures import outcome_of_failure
from loadeval.logs.requests import OUTCOMES
from tests.logs.logs import imported, sample, steady

SUMS = "Number of samples in transaction : {}, number of failing samples : 0"
NOT_HTTP = "Non HTTP response code: "


def interleaved(rows_of):
    """Three threads each write the rows of 100 visits, and theirs lie among one another's."""
    visits = [
        [rows_of(1000 * visit + 7 * thread, thread) for thread in range(3)] for visit in range(100)
    ]
    return [row for visit in visits for rows in zip(*visit, strict=True) for row in rows]


def booking(at, thread):
    """A transaction, and its two requests, which come after pauses that it leaves out."""
    requests = [
        sample(at + 200, 50, "ask", thread=thread),
        sample(at + 450, 60, "pay", 200, thread),
    ]
    total = sample(at, 110, "Book", thread=thread, responseMessage=SUMS.format(2), IdleTime=400)
    return total, requests


@pytest.mark.parametrize("comes_first", [False, True])
def test_a_transaction_whose_requests_are_in_the_log_is_not_counted_again(tmp_path, comes_first):
    def rows_of(at, thread):
        total, requests = booking(at, thread)
        return [total, *requests] if comes_first else [*requests, total]

    run = imported(tmp_path, interleaved(rows_of))
    assert run.counts == {"ask": 300, "pay": 300}
    assert run["untimed_requests"] == {"transaction": {"total": 300, "failed": 0}}


def test_a_transaction_that_stands_alone_is_the_request(tmp_path):
    def rows_of(at, thread):
        empty = sample(at + 560, 0, "Skipped", thread=thread, responseMessage=SUMS.format(0))
        return [booking(at, thread)[0], sample(at + 510, 50, "home", thread=thread), empty]

    assert imported(tmp_path, interleaved(rows_of)).counts == {"Book": 300, "home": 300}


@pytest.mark.parametrize("label", ["home", "/home?session=1"])
def test_sub_samples_are_left_to_their_parent(tmp_path, label):
    def rows_of(at, thread):
        spans = {"": (0, 90), "-0": (0, 30), "-1": (30, 61), "-1-0": (30, 20)}
        family = [sample(at + s, ms, label + end, 200, thread) for end, (s, ms) in spans.items()]
        # These are named like sub-samples, but come after the request before them has ended.
        own = {"home-2": 90, "step": 200, "step-0": 250}
        return family + [sample(at + s, 50, name, 200, thread) for name, s in own.items()]

    run = imported(tmp_path, [*steady(100, 100), *interleaved(rows_of)])
    names = [label.partition("?")[0], "home-2", "step", "step-0"]
    assert run.counts == {"chat": 800} | dict.fromkeys(names, 300)
    assert run["untimed_requests.sub_sample.total"] == 900


def test_requests_that_jmeter_broke_off_as_it_stopped_are_no_failures(tmp_path):
    closed = {"code": f"{NOT_HTTP}java.net.SocketException", "responseMessage": "Socket closed"}
    last = [sample(30_000, 20, thread=thread, **closed) for thread in range(4)]
    run = imported(tmp_path, [sample(1000, **closed), *steady(30), *last])
    assert (run["verdict"], run["turns.total"], run["turns.errors"]) == ("pass", 241, {"closed": 1})
    assert run["untimed_requests.cut_off.total"] == 4


@pytest.mark.parametrize(
    ("code", "message", "kind"),
    [
        ("500", "Internal Server Error", "http_500"),
        ("504", "Gateway Timeout", "http_504"),
        ("503.0", "", "http_503"),
        ("429", "Too Many Requests", "rate_limited"),
        ("200", "OK", "bad_reply"),
        ("", "", "target_error"),
        (f"{NOT_HTTP}java.net.SocketTimeoutException", "Read timed out", "timeout"),
        (
            f"{NOT_HTTP}org.apache.http.conn.HttpHostConnectException",
            "Connect to timeouts:80 [timeouts/10.0.0.1] failed: Connection refused",
            "refused",
        ),
        (f"{NOT_HTTP}java.net.UnknownHostException", "bot: Name does not resolve", "dns"),
        (f"{NOT_HTTP}javax.net.ssl.SSLHandshakeException", "PKIX path building failed", "tls"),
        (f"{NOT_HTTP}org.apache.http.NoHttpResponseException", "b:80 failed to respond", "closed"),
        (f"{NOT_HTTP}java.net.SocketException", "Connection reset", "closed"),
        (f"{NOT_HTTP}java.net.NoRouteToHostException", "No route to host", "connect"),
        (f"{NOT_HTTP}java.net.BindException", "Address already in use: connect", "tester_limit"),
        (f"{NOT_HTTP}java.net.SocketException", "Too many open files", "tester_limit"),
        ("0", "request timeout", "timeout"),
        ("0", "dial: connection refused", "refused"),
        ("0", "lookup: no such host", "dns"),
        ("0", "EOF", "closed"),
        ("200", "unexpected EOF", "closed"),
    ],
)
def test_a_failure_gets_the_kind_that_our_own_would(code, message, kind):
    assert OUTCOMES[outcome_of_failure(code, message)] == kind
