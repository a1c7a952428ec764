"""Logins as web frameworks do them: a form, a cookie and a redirect."""

import asyncio

import pytest
from aiohttp import web

from loadeval.core.clock import Clock
from loadeval.core.conversation import DIALOGUES, Conversation, Message
from loadeval.core.errors import InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.scenario.secrets import masked, secrets_of
from loadeval.targets.auth.logins import Login
from loadeval.targets.registry import make_target
from loadeval.targets.transport.http import UserConnections
from tests.support.bots import serve

LOGIN = {"url": "/session", "body": "form", "request": {"pw": "hush"}, "headers": {"X-Key": "hush"}}
COOKIE = "sid=abcdefgh; Path=/"


def redirect(location, cookie=None, status=302):
    return status, {"Location": location} | ({"Set-Cookie": cookie} if cookie else {})


class Site:
    """`pages` gives the status and headers by path, and all else is 404."""

    def __init__(self, pages):
        self.pages, self.seen = {"/chat": (200, {})} | pages, []

    async def __call__(self, request):
        got = [request.headers.get(name) for name in ("Cookie", "X-Key")]
        self.seen.append((request.method, request.path, *got, await request.text()))
        status, headers = self.pages.get(request.path, (404, {}))
        return web.json_response({"text": "hi", "token": "t"}, status=status, headers=headers)


def scenario_for(url, client="fast", login=LOGIN, **accounts):
    target = {"kind": "http", "url": url + "/chat", "client": client}
    accounts = {"setup": [login], **accounts}
    return from_plain({"target": target, "accounts": accounts, "dialogues": {"tasks": "-"}})


def cookie_of_turn(site, **keys):
    meter = Meter()

    async def run(target):
        async with background_tasks() as tasks:
            await target.start(tasks)
            channel = target.channel()
            conversation = Conversation(DIALOGUES, 0, 0, "s", account={"name": "a&b=c"})
            try:
                await channel.begin(conversation)
                conversation.message = Message("hello", 5)
                await channel.send(conversation)
            finally:
                channel.reset()
                await target.stop()

    with serve(site) as url:
        asyncio.run(run(make_target(scenario_for(url, **keys), meter)))
    assert not meter.window.total("untimed_requests", None, "failed")
    return next(cookie for _, path, cookie, *_ in site.seen if path == "/chat")


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
def test_each_hop_sets_its_cookies_and_only_307_repeats_the_form(client):
    site = Site(
        {
            "/session": redirect("/v2/session", "a=1", 307),
            "/v2/session": redirect("next", "b=2; Path=/", 303),
            "/v2/next": redirect("/主页", "c=3; Path=/"),
            "/主页": (200, {}),
            "/logout": redirect("/login"),
        }
    )
    assert cookie_of_turn(site, client=client, teardown=[{"url": "/logout"}]) == "a=1; b=2; c=3"
    assert site.seen[1:4] == [
        ("POST", "/v2/session", "a=1", "hush", "pw=hush"),
        ("GET", "/v2/next", "a=1; b=2", "hush", ""),
        ("GET", "/主页", "a=1; b=2; c=3", "hush", ""),
    ]


@pytest.mark.parametrize("location", ["/missing", "http://elsewhere.invalid/", "app://home"])
def test_a_login_with_its_cookie_needs_no_landing_page(location):
    assert cookie_of_turn(Site({"/session": redirect(location, COOKIE)})) == "sid=abcdefgh"


@pytest.mark.parametrize(
    ("pages", "problem"),
    [
        ({"/session": redirect("/login?error=hush", COOKIE)}, r"/login, the login form"),
        ({"/session": redirect("/", COOKIE), "/": redirect("/users/sign_in")}, "the login form"),
        ({"/session": redirect("/session/", COOKIE), "/session/": (200, {})}, "the login form"),
        ({"/session": redirect("/a", COOKIE), "/a": redirect("/a")}, "after 10 redirects"),
        ({"/session": redirect("/a", COOKIE), "/a": (401, {})}, "http_401"),
        ({"/session": redirect("/missing")}, "http_404"),
        (
            {"/session": redirect("http://elsewhere.invalid/sso")},
            "elsewhere.invalid/sso, on a host",
        ),
        ({"/session": redirect("http://[")}, "no HTTP address"),
        ({"/session": (200, {"Set-Cookie": "sid=abcdefgh; Secure"})}, "cookies are Secure"),
    ],
)
def test_a_failed_login_says_why(pages, problem):
    with pytest.raises(TurnError, match=f"setup: .*{problem}") as raised:
        cookie_of_turn(Site(pages))
    assert "hush" not in str(raised.value)


def test_credentials_never_follow_to_another_origin():
    other = Site({"/": (200, {"Set-Cookie": "b=2"})})
    with serve(other) as url:
        assert cookie_of_turn(Site({"/session": redirect(url)})) == "b=2"
        with pytest.raises(TurnError, match="credentials do not follow"):
            cookie_of_turn(Site({"/session": redirect(url, COOKIE, 308)}))
    assert other.seen == [("GET", "/", None, None, "")]


def test_a_form_may_be_one_text_whose_values_are_escaped_and_masked():
    site, login = Site({"/session": (200, {})}), dict(LOGIN)
    login["request"] = "name={account.name}&password=hush%26more&x=&x=2"
    cookie_of_turn(site, login=login)
    assert site.seen[0][-1] == "name=a%26b%3Dc&password=hush%26more&x=&x=2"
    scenario = scenario_for("http://127.0.0.1", login=login)
    assert "hush" not in str(masked(scenario, secrets_of(scenario)))
    with pytest.raises((InputError, ValueError), match="keys and values") as raised:
        scenario_for("http://127.0.0.1", login=login | {"request": "name=a&hush"})
    assert "hush" not in str(raised.value)


class StoppedClock(Clock):
    def elapsed_s(self):
        return 5000.0


def test_a_login_is_renewed_half_way_through_its_cookies_life_on_the_injected_clock():
    async def log_in(target):
        login = Login(Conversation(DIALOGUES, 0, 0, "s"), UserConnections(target.transport))
        return await target.logins._try_to_log_in(login), login.expires_s

    with serve(Site({"/session": (200, {"Set-Cookie": f"{COOKIE}; Max-Age=600"})})) as url:
        target = make_target(scenario_for(url, lifetime="1h"), Meter(clock=StoppedClock()))
        pause_s, expires_s = asyncio.run(log_in(target))
    assert 240 <= pause_s <= 300 and expires_s == 5600
