import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from loadeval.core.redaction import Redactor

secrets = st.text('abcXYZ019 /+="\\密é', min_size=8, max_size=40)


@given(secrets, st.sampled_from([str, str.upper, json.dumps, quote, quote_plus]))
def test_a_secret_is_masked_however_it_is_echoed(secret, echo):
    assert Redactor([secret]).text(f"<{echo(secret)}>").replace('"', "") == "<***>"


@given(st.integers(1, 60))
def test_cutting_a_text_leaves_no_part_of_a_secret(limit):
    assert "q" not in Redactor(["q" * 30]).text("the key " + "q" * 30 + " was refused", limit)


def test_the_start_of_a_long_token_is_masked_too():
    token = "eyJhbGciOiJIUzI1NiJ9." + "p" * 200
    assert Redactor([token]).text(f"bad token {token[:60]} here") == "bad token *** here"


def test_a_short_secret_is_masked_only_as_a_word():
    redactor = Redactor(["test", "1234"])
    assert redactor.value({"a": ["latest test", 1234, 12345]}) == {
        "a": ["latest ***", "***", 12345]
    }


def test_a_flood_of_cookies_does_not_push_out_a_token():
    redactor = Redactor()
    redactor.remember("the-token", "tokens")
    for number in range(60_000):
        redactor.remember(f"cookie{number}", "cookies")
    assert redactor.text("the-token cookie59999 cookie1") == "*** *** cookie1"
