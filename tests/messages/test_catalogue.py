"""Both languages cover every code, and the catalogue holds nothing that is not used."""

import ast
import re
from pathlib import Path
from string import Formatter

import msgspec
import pytest

import loadeval
from loadeval.messages.phrase import Phrase, catalogue, map_texts, phrase, render

SOURCE = Path(loadeval.__file__).parent
ENTRIES = {
    f"{table}.{name}": pair for table, its in catalogue().items() for name, pair in its.items()
}


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def phrase_calls():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "phrase":
                yield node


def test_every_entry_has_both_languages_with_the_same_values():
    for code, (english, chinese) in ENTRIES.items():
        assert english and chinese, code
        assert fields(english) == fields(chinese), code


def test_no_sentence_was_left_in_english():
    for code, (english, chinese) in ENTRIES.items():
        if len(re.sub(r"\{.*?\}", "", english).split()) > 3:
            assert re.search("[\u4e00-\u9fff]", chinese), code


def test_every_phrase_in_the_source_has_an_entry_and_gives_its_values():
    calls = list(phrase_calls())
    assert len(calls) > 50
    for call in calls:
        code = ast.literal_eval(call.args[0])
        given = {keyword.arg for keyword in call.keywords}
        assert None in given or fields(ENTRIES[code][0]) <= given, code


def test_every_finding_in_the_catalogue_can_be_found():
    used = {ast.literal_eval(call.args[0]) for call in phrase_calls()}
    assert {code for code in ENTRIES if code.startswith("finding")} <= used


def test_no_two_files_hold_the_same_table():
    tables = [
        table
        for path in (SOURCE / "messages" / "catalogue").glob("*.toml")
        for table in re.findall(r"^\[(\w+)\]$", path.read_text(), re.MULTILINE)
    ]
    assert sorted(tables) == sorted(catalogue())


@pytest.mark.parametrize(
    ("lang", "expected"),
    [
        ("en", "a {brace}: 1m 5s of 7d"),
        ("zh", "a {brace}：计划 7天，已完成 1分5秒"),
    ],
)
def test_a_stored_phrase_is_rendered_and_its_plain_text_stays_text(lang, expected):
    share = phrase("finding_part.of_planned", loaded=65, planned=604_800)
    text = phrase("evidence.of_process", owner="a {brace}", detail=share)
    packed = msgspec.msgpack.encode(text)
    assert render(msgspec.msgpack.decode(packed, type=Phrase), lang) == expected


def test_masking_reaches_text_at_any_depth_and_leaves_codes_alone():
    inner = phrase("finding_part.stopped_by_gate", gate="secret")
    masked = map_texts(phrase("finding.live", share=[inner, "secret"]), lambda _: "***")
    assert str(masked) == "The run is still going: stopped by the gate ***, *** so far."
