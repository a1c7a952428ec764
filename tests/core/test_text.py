"""Printing text that came from a target."""

import sys
import unicodedata

import pytest

from loadeval.core.text import printable

DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def test_every_character_that_unicode_says_redirects_or_breaks_a_line_is_escaped():
    controls = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.bidirectional(character) in DIRECTION_CONTROLS
        or unicodedata.category(character) in ("Cc", "Zl", "Zp")
    ]
    assert [character for character in controls if printable(character) == character] == [
        "\t",
        "\n",
    ]


def test_a_carriage_return_is_shown_only_where_it_ends_no_line():
    assert printable("a\r\n\r\nb\rc") == "a\n\nb\\x0dc"


def test_an_escape_names_its_character():
    assert printable("fine \u202e txet\x1b[2J") == r"fine \u202e txet\x1b[2J"


@pytest.mark.parametrize(
    "text",
    [
        "مرحبا بالعالم\u061c 123",
        "שלום\u200f, world\u200e!",
        "می\u200cخواهم",
        "👩\u200d👩\u200d👧 ❤\ufe0f",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_ordinary_writing_is_left_alone(text):
    assert printable(text) == text
