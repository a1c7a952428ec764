"""A few rows that give no case are left out and named, and many are refused."""

import json

import pytest

from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, loaded, write, write_jsonl

GOOD = {"text": "a", "intent": "x"}


def left_out(found):
    return [(str(rows.why), rows.count, rows.first) for rows in found.readings[0].left_out]


@pytest.mark.parametrize(
    ("name", "content", "why", "place"),
    [
        ("c.csv", "text,intent\n" + "a,x\n" * 9 + ",x\n", "it has no `text`", 11),
        ("c.csv", "text,intent,reject\nb,x,maybe\n" + "a,x,no\n" * 9, "its 'reject' cannot", 2),
        ("c.csv", "text,intent\nb,\n" + "a,x\n" * 9, "it has no label", 2),
        ("c.json", json.dumps({"test": [["a", "x"]] * 9 + [["b"]]}), "the form of", 10),
        ("c.csv", "text,intent\n" + "a,x\n" * 9 + "b,c,x\n", "the form of", 11),
        ("c.json", json.dumps([GOOD] * 9 + [7]), "the form of", 10),
        ("c.conll", "a B-x\n\n" * 9 + "b O\nc\n", "the form of", 19),
    ],
    ids=["no text", "bad cell", "no label", "CLINC", "too wide", "no object", "CoNLL"],
)
def test_one_row_in_ten_is_left_out_and_named(tmp_path, name, content, why, place):
    found = loaded(write(tmp_path, name, content))
    ((said, count, first),) = left_out(found)
    assert (len(found.cases), found.readings[0].rows, count, first) == (9, 9, 1, [place])
    assert why in said


@pytest.mark.parametrize(("good", "odd"), [(9, 1), (198, 2), (990, 10)])
def test_the_limit_is_one_row_in_a_hundred(tmp_path, good, odd):
    rows = [GOOD] * good + [{"text": "b"}] * odd
    assert len(cases_in(write_jsonl(tmp_path, *rows))) == good
    with pytest.raises(InputError, match=f"line {good}: it has no label"):
        cases_in(write_jsonl(tmp_path, *rows[1:]))


def test_a_refusal_states_the_count_and_the_limit(tmp_path):
    with pytest.raises(InputError, match=r"3 of 23 rows .* one in 100"):
        cases_in(write_jsonl(tmp_path, *[GOOD] * 20, *[{"intent": "x"}] * 3))
    with pytest.raises(InputError, match="limit of 1,000 rows"):
        cases_in(write_jsonl(tmp_path, GOOD, *[{"intent": "x"}] * 1001))


def test_multi_label_rows_with_no_intent_are_left_out_unless_they_are_most(tmp_path):
    rows = [{"text": "a", "intents": ["x", "y"]}] * 2 + [
        {"text": "b"},
        {"text": "c", "intents": []},
    ]
    assert left_out(loaded(write_jsonl(tmp_path, *rows))) == [
        ("it has none of the intents", 2, [3, 4])
    ]
    with pytest.raises(InputError, match="no label"):
        cases_in(write_jsonl(tmp_path, *rows[1:]))


def test_a_separator_inside_a_text_does_not_move_a_label_by_position(tmp_path):
    path = write(tmp_path, "c.csv", "hi,greet\n" * 9 + "well, hello,greet\n")
    found = loaded(path, columns={"text": 1, "intent": 2})
    assert {case.intent for case in found.cases} == {"greet"}
    assert left_out(found) == [("it does not have the form of the other rows", 1, [10])]
