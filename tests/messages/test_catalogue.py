"""Both languages cover every code, and the catalogue holds nothing that is not used."""

import ast
import re
from pathlib import Path
from string import Formatter

import msgspec
import pytest

import loadeval
from loadeval.core.errors import BAD_ANSWERS, UNANSWERED
from loadeval.messages.phrase import Phrase, catalogue, map_texts, phrase, render, render_values

SOURCE = Path(loadeval.__file__).parent
ENTRIES = {
    f"{table}.{name}": pair for table, its in catalogue().items() for name, pair in its.items()
}


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def calls_of(*names, folders=("",)):
    for folder in folders:
        for path in (SOURCE / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") in names:
                    yield node


def phrase_calls():
    return calls_of("phrase")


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


def test_every_finding_and_every_error_in_the_catalogue_can_occur():
    used = {ast.literal_eval(call.args[0]) for call in phrase_calls()}
    tables = ("finding", "error", "redirect", "unread", "expected", "model_error", "case_fault")
    assert {code for code in ENTRIES if code.startswith(tables)} <= used


def words_in(node):
    """The texts that an expression holds outside any call."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not isinstance(node, ast.Call | ast.Subscript):
        for child in ast.iter_child_nodes(node):
            yield from words_in(child)


def test_no_failed_turn_is_worded_outside_the_catalogue():
    folders = ("core", "targets", "worker", "workloads")
    calls = list(calls_of("TurnError", "BrokenOff", "BadReply", folders=folders))
    assert len(calls) > 50
    assert [words for call in calls for arg in call.args[1:2] for words in words_in(arg)] == []


def test_every_kind_of_failed_turn_has_a_name():
    assert {*UNANSWERED, *BAD_ANSWERS} <= catalogue()["outcome"].keys()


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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (phrase("line.users_for", users=1, time=5), "1 user for 5s"),
        (phrase("line.users_for", users=0, time=5), "0 users for 5s"),
        (phrase("quantity.processes", amount=1.0001), "1 process"),
        (phrase("gate.points", size="+1"), "+1 point"),
        (phrase("gate.points", size="+1.5"), "+1.5 points"),
    ],
)
def test_a_noun_agrees_with_its_number(text, expected):
    assert str(text) == expected


def test_a_count_of_one_may_go_unsaid_and_is_still_a_value_for_scripts():
    once, often = (phrase("finding.event_unlisted", kind="x", count=n) for n in (1.0, 1200.0))
    assert str(once) == "Event x, no longer listed."
    assert str(often) == "Event x, no longer listed. It happened 1,200 times."
    assert [render_values(text, "en")["count"] for text in (once, often)] == ["1", "1,200"]


def test_only_english_chooses_words_by_number():
    assert not [code for code, pair in ENTRIES.items() if re.search(r"\{\w+:[^}]*\|", pair[1])]
