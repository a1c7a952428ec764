"""The rules of RFC 6265, with the standard library's jar as a second opinion."""

from email.message import Message
from http import cookiejar
from itertools import product
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import Request

import pytest

from loadeval.core.cookies import MAX_COOKIES, CookieJar

HERE = "http://bot.example.org/api/chat"
DATES = {"soon": 10.0, "past": -10.0}


def sent(headers, set_at=HERE, sent_to=None, after_s=0):
    jar, first, second = CookieJar(), urlsplit(set_at), urlsplit(sent_to or set_at)
    for header in headers:
        jar.store(header, first.hostname, first.path, 100, DATES.get)
    has_tls = second.scheme == "https"
    return jar.header_for(second.hostname, second.path, has_tls, lambda: 100 + after_s)


@pytest.mark.parametrize(
    ("attributes", "at_5_s", "at_10_s"),
    [
        ("", True, True),
        ("Max-Age=10", True, False),
        ("max-age = 10 ", True, False),
        ("Max-Age=0", False, False),
        ("Max-Age=-1", False, False),
        ("Max-Age=ten", True, True),
        ("Max-Age=" + "9" * 500, True, True),
        ("Expires=soon", True, False),
        ("Expires=past", False, False),
        ("Expires=nonsense", True, True),
        ("Max-Age=20; Expires=past", True, True),
        ("Max-Age=x; Expires=past", False, False),
    ],
)
def test_a_cookie_replaces_its_namesake_and_lasts_as_it_says(attributes, at_5_s, at_10_s):
    found = [sent(["a=old", f"a=1; {attributes}"], after_s=after_s) for after_s in (5, 10)]
    assert found == ["a=1" * at_5_s, "a=1" * at_10_s]


@pytest.mark.parametrize(
    ("header", "set_at", "sent_to", "is_sent"),
    [
        ("a=1; Path=api", HERE, HERE, True),
        ("a=1; Path=api", HERE, "http://bot.example.org/other", False),
        ("a=1; Path=/api/", HERE, "http://bot.example.org/api", False),
        ("a=1", HERE, "http://eu.bot.example.org/api/chat", False),
        ("a=1; Domain=.EXAMPLE.org", HERE, "http://example.org/api", True),
        ("a=1; Domain=org", HERE, HERE, False),
        ("a=1; Domain=localhost", "http://localhost/", None, True),
        ("a=1; Domain=127.0.0.1", "http://127.0.0.1/", None, True),
        ("a=1; Domain=0.0.1", "http://127.0.0.1/", None, False),
        ("a=1", "http://[::1]:1/", "http://[::1]:2/", True),
    ],
)
def test_a_cookie_goes_only_to_its_domain_and_path(header, set_at, sent_to, is_sent):
    assert sent([header], set_at, sent_to) == "a=1" * is_sent


def test_the_standard_librarys_jar_agrees():
    paths = ["", "; Path=/", "; Path=/api", "; Path=/ap", "; Path=/api/chat/x"]
    domains = ["", "; Domain=example.org", "; Domain=ample.org", "; Domain=www.example.org"]
    urls = product(["http", "https"], ["bot", "www"], ["/", "/api", "/api/chat", "/apis"])
    for attributes, url in product(product(paths, domains, ["", "; Secure"]), list(urls)):
        header, request = "a=1" + "".join(attributes), Request("{}://{}.example.org{}".format(*url))
        headers, reference = Message(), cookiejar.CookieJar()
        headers["Set-Cookie"] = header
        reference.extract_cookies(SimpleNamespace(info=lambda h=headers: h), Request(HERE))
        reference.add_cookie_header(request)
        assert sent([header], sent_to=request.full_url) == request.get_header("Cookie", "")


def test_longer_paths_come_first_and_then_older_cookies():
    headers = ["a=1; Path=/", "b=2; Path=/", "a=3; Path=/api", "a=4; Path=/"]
    assert sent(headers) == "a=3; a=4; b=2"


def test_naming_the_hosts_own_domain_replaces_or_deletes_the_same_cookie():
    assert sent(["a=1", "a=2; Domain=bot.example.org"]) == "a=2"
    assert sent(["a=1", "a=; Max-Age=0; Domain=bot.example.org"]) == ""


def test_a_value_goes_back_as_it_came_and_what_is_no_cookie_is_ignored():
    headers = ['a="x y=z"', " b = 中%20 ", "c=", "no value", "=1", "d=\rX: 1", "e=" + "x" * 4096]
    assert sent(headers) == 'a="x y=z"; b=中%20; c='


def test_a_flood_pushes_out_neither_the_first_cookie_nor_the_latest():
    pairs = sent(["session=1", *(f"c{n}=1" for n in range(1000))]).split("; ")
    assert (len(pairs), pairs[0], pairs[-1]) == (MAX_COOKIES, "session=1", "c999=1")
