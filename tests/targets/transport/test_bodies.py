"""Compression, charsets and pauses, as both clients read them."""

import gzip
import zlib
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from loadeval.core.errors import TurnError
from loadeval.targets.transport.body import BodyReader
from loadeval.targets.transport.charsets import as_utf8
from loadeval.targets.transport.response import head_of

TEXT = "data: 天气很好 é\n\n"
NOW_S = 1_900_000_000
CLOCK = SimpleNamespace(wall_s=lambda: NOW_S)


def head(status=200, **fields):
    pairs = [(name.replace("_", "-").encode(), value.encode()) for name, value in fields.items()]
    return head_of(status, pairs)


def streamed(data, step, limit=10**6, **fields):
    pieces = []
    reader = BodyReader(head(**fields), limit, lambda piece, _: pieces.append(piece))
    for start in range(0, len(data), step):
        reader.feed(data[start : start + step], 0)
    reader.finish(0)
    return b"".join(pieces).decode()


PACKINGS = {
    "gzip": gzip.compress,
    "members": lambda data: b"".join(map(gzip.compress, (data[:7], b"", data[7:]))),
    "padded": lambda data: gzip.compress(data) + bytes(9),
    "zlib": zlib.compress,
    "raw": lambda data: zlib.compress(data, wbits=-15),
    "stored": lambda data: zlib.compress(data, 0, wbits=-15),
}


@pytest.mark.parametrize("step", [1, 2, 3, 1000])
@pytest.mark.parametrize("charset", ["utf-8", "GBK", '"gb2312"', "utf-16", "gb18030"])
@pytest.mark.parametrize("packing", PACKINGS)
def test_a_stream_may_be_split_anywhere(packing, charset, step):
    data = PACKINGS[packing](TEXT.encode(charset.strip('"')))
    fields = {"content_encoding": "deflate", "content_type": f"text/plain; Charset={charset}"}
    assert streamed(data, step, **fields) == TEXT


def test_members_share_the_cap_on_size_and_each_must_be_whole():
    member = gzip.compress(b" " * 600)
    with pytest.raises(TurnError, match="too_large"):
        streamed(member * 2, 1000, limit=1000, content_encoding="gzip")
    for cut in (1, 5, -1):
        with pytest.raises(TurnError, match="ended early"):
            streamed(member + member[:cut], 1000, content_encoding="gzip")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("喆".encode("gbk"), "text/plain;charset=gb2312"),
        ("喆".encode(), "text/plain; charset=us-ascii"),
        ("喆".encode("utf-8-sig"), "text/plain; charset=gbk"),
        ("\ufeff喆".encode("utf-16be"), "application/json"),
    ],
)
def test_a_whole_body_is_read_as_a_browser_reads_it(body, content_type):
    assert as_utf8(body, head(content_type=content_type).charset).decode() == "喆"


@pytest.mark.parametrize(
    ("charset", "problem"),
    [
        ("klingon", "klingon, is unknown"),
        ("base64", "base64, is unknown"),
        ("undefined", "undefined, is unknown"),
        ("GBK", "does not fit its charset, GBK"),
    ],
)
def test_a_charset_that_is_unknown_or_does_not_fit_is_named(charset, problem):
    content_type, cut_short = f"text/plain; charset={charset}", "天".encode("gbk")[:1]
    with pytest.raises(TurnError, match=problem):
        as_utf8(cut_short, head(content_type=content_type).charset)
    with pytest.raises(TurnError, match=problem):
        streamed(cut_short, 1, content_type=content_type)


def failure(status, body=b"", **fields):
    with pytest.raises(TurnError) as raised:
        head(status, **fields).check_status(body, CLOCK)
    return raised.value


def test_an_error_page_is_decoded_and_its_status_stands():
    page = "系统异常".encode("gbk")
    assert str(failure(500, page, content_type="text/html; charset=gbk")) == "http_500: 系统异常"
    assert failure(500, page, content_type="text/html; charset=klingon").kind == "http_500"


def test_a_redirect_names_its_address_without_what_may_be_secret():
    error = failure(307, location="https://me:hush@bot.test/v2/chat;id=hush?code=hush")
    assert str(error) == "http_307: redirected to https://bot.test/v2/chat"


@pytest.mark.parametrize(
    ("fields", "pause_s"),
    [
        ({}, 0),
        ({"retry_after": "2.5"}, 2.5),
        ({"retry_after": "-3"}, 0),
        ({"retry_after": "soon"}, 0),
        ({"retry_after": "9" * 400}, 3600),
        ({"retry_after": "1", "retry_after_ms": "250"}, 0.25),
        ({"x_ms_retry_after_ms": "5000"}, 5),
        ({"retry_after": formatdate(NOW_S + 7, usegmt=True)}, 7),
        ({"retry_after": formatdate(NOW_S - 7, usegmt=True)}, 0),
        ({"retry_after": "Sun Nov  6 08:49:40 1994", "date": "Sun, 06-Nov-94 08:49:37 GMT"}, 3),
    ],
)
def test_a_pause_is_read_in_each_form(fields, pause_s):
    assert failure(429, **fields).retry_after_s == pause_s
