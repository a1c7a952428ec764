"""The report on the metrics port. Most of these call the application, and open no socket."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from loadeval.core.errors import InputError
from loadeval.report.live_page.access import VARIABLE, chosen_token
from loadeval.report.live_page.app import LivePage
from loadeval.report.live_page.maker import PageMaker
from tests.support.cli import finish, free_port, start

TOKEN = "made+up/0123456789abcdef"


@contextmanager
def app_on(address, token=""):
    app = LivePage(lambda _, respond: respond("200 OK", []) or [b"metrics"], address, 9464, token)
    with app.made_by(SimpleNamespace(page=lambda: b"transcripts", close=lambda: None)):
        yield app


def ask(app, path="/", query="", host="127.0.0.1:9464", method="GET", **headers):
    request = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": method}
    request |= {f"HTTP_{name.upper()}": it for name, it in (headers | {"host": host}).items()}
    heads = []
    body = b"".join(app(request, lambda *head: heads.append(head)))
    return SimpleNamespace(status=int(heads[0][0][:3]), headers=dict(heads[0][1]), body=body)


def test_on_loopback_the_page_needs_only_a_local_name():
    with app_on("127.0.0.1") as app:
        assert app.url == "http://127.0.0.1:9464/"
        for host in ("127.0.0.1:9464", "LOCALHOST:8000", "[::1]:9464"):
            assert ask(app, host=host).body == b"transcripts"
        for host in ("site.invalid:9464", "127.0.0.1.site.invalid", "localhost.invalid", "", "["):
            assert ask(app, host=host).status == 403
            assert ask(app, "/metrics", host=host).body == b"metrics"
        assert ask(app, x_forwarded_for="192.0.2.1").status == 403
        assert ask(app, method="POST").status == 405
        assert ask(app, method="HEAD").body == b""
        headers = ask(app).headers
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")
    assert ask(app).status == 503


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_a_token_is_made_and_required(address):
    with app_on(address) as app, app_on(address) as other:
        token = app.url.partition("?token=")[2]
        assert len(token) >= 32 and token not in other.url
        for query in ("", "token=", f"token={token[:-1]}", "token=%E9%94%99", "token=%ff"):
            assert [ask(app, path, query).status for path in ("/", "/report.html")] == [401, 401]
        assert ask(app, query=f"token={token}", host="tester.invalid").body == b"transcripts"
        assert ask(app, authorization=f"Bearer {token}").body == b"transcripts"
        assert ask(app, "/metrics").body == b"metrics"


def test_a_chosen_token_is_required_on_loopback_too_and_never_shown(monkeypatch):
    with app_on("127.0.0.1", TOKEN) as app:
        assert (ask(app).status, ask(app, query=f"token={TOKEN}").status) == (401, 200)
        assert TOKEN not in app.url
    monkeypatch.setenv(VARIABLE, "short")
    with pytest.raises(InputError, match=VARIABLE):
        chosen_token()


def test_requests_share_one_page_which_is_kept_for_longer_the_more_it_cost(tmp_path):
    clock, made = SimpleNamespace(now_s=0), []
    maker = PageMaker(tmp_path, lambda: clock.now_s)

    def make():
        threading.Event().wait(0.05)  # The other requests arrive meanwhile.
        clock.now_s += 3
        made.append(clock.now_s)
        return b"%d" % len(made)

    maker._make = make
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: maker.page(), range(50))) == {b"1"}
    clock.now_s = 14.9
    assert maker.page() == b"1"
    clock.now_s = 15
    assert maker.page() == b"2"


def test_a_page_that_cannot_be_made_is_an_error_and_no_more(tmp_path):
    app = LivePage(None, "127.0.0.1", 9464, "")
    with app.made_by(PageMaker(tmp_path)):
        assert ask(app).status == 500


def test_a_run_says_where_its_page_is_and_serves_it(tmp_path):
    port = free_port()
    options = ("--demo", "--duration", "100s", "--users", 2, "--metrics-port", port)
    run = start(tmp_path, "run", *options, env={VARIABLE: TOKEN})
    try:
        said = next(line for line in run.stdout if "The report so far" in line)
        url = re.search(r"http://[^?]+", said)[0]
        with pytest.raises(HTTPError, match="401"):
            urlopen(url)
        with urlopen(Request(url, headers={"Authorization": f"Bearer {TOKEN}"})) as answer:
            page = answer.read().decode()
        assert not (tmp_path / "out" / "report.html").exists()
    finally:
        run.send_signal(signal.SIGINT)
        result = finish(run, tmp_path)
    assert page.startswith("<!DOCTYPE html>") and result.summary["run"]["id"] in page
    assert result.summary["digest"] in result.output
    kept = b"".join(path.read_bytes() for path in result.folder.iterdir()).decode("latin-1")
    assert TOKEN not in said + result.output + kept
