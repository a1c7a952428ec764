import json
from pathlib import Path

import pytest

from loadeval.demo.copied.curl import read_curl

# These are what Chromium 156's DevTools gave for five requests, and what the server received.
CHROMIUM = json.loads(Path(__file__).with_name("chromium.json").read_text())
TEXT = 'it\'s 100%ok! "a" \\ ^ & <b> {x} ${HOME} $(id) `id` 你好 😀'
DOCUMENTS = [
    {"text": TEXT, "n": [1]},
    {"text": "hi"},
    {"text": TEXT, "k": "v"},
    {"f[a]": "{b}", "q": TEXT},
    {"text": "hi there", "k": "v"},
]


@pytest.mark.parametrize("shell", ["bash", "cmd"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("at", range(5))
def test_chromiums_own_copies_are_read(shell, newline, at):
    request, expected = read_curl(CHROMIUM[at][shell].replace("\n", newline)), DOCUMENTS[at]
    if (shell, at) == ("cmd", 0):  # Chromium itself blanks what is not ASCII.
        expected = expected | {"text": TEXT.replace("你好 😀", " " * 5)}
    assert (request.method, request.document) == (CHROMIUM[at]["method"], expected)
    assert request.headers["Cookie"] == "sid=s3cr3t-cookie-value"
    assert not {"Connection", "sec-ch-ua"} & set(request.headers)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (r"""curl 'http://h/' --compressed -X POST --data-raw $'{"t":"caf\xe9\041"}'""", "café!"),
        ("curl 'http://h/' \\\n-X 'POST' \\\n--data-binary $'{\"t\":\"\\ud83d\\ude00\"}'", "😀"),
        ('curl.exe ^"http://h/^" ^\n  --data-raw ^"{\\"t\\":\\"\\$5 ^& \\`x\\`\\"}^"', "$5 & `x`"),
        ("""curl http://h/ --json '{"t":"it'\\''s"}' | jq .""", "it's"),
        ('curl http://h/ -d "t=$(touch x) $HOME"', "$(touch x) $HOME"),
        ("curl -G http://h/ --data-urlencode 't=a&b'", "a&b"),
    ],
)
def test_firefox_safari_and_commands_written_by_hand(command, text):
    assert read_curl(command).document == {"t": text}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        *((f"curl http://h/ {option}", "never read") for option in ("-d @s3cr3t", "-b s3cr3t")),
        *((f"curl http://h/ {option}", "never read") for option in ("-H @s3cr3t", "-F a=@s3cr3t")),
        ("curl http://h/ --config=s3cr3t", "not understood"),
        ("curl http://h/ -H 's3cr3t", "never closed"),
        ("curl http://h/ ;\ncurl http://s3cr3t/", "more than one"),
        ("curl file:///s3cr3t", "must start with"),
        ("fetch('s3cr3t')", "Copy as cURL"),
    ],
)
def test_a_refusal_names_its_cause_and_quotes_nothing(command, words):
    with pytest.raises(ValueError, match=words) as refusal:
        read_curl(command)
    assert "s3cr3t" not in str(refusal.value)
