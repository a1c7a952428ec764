"""Files as people and their tools write them give the cases that were meant, or say why not."""

import json

import pytest

from loadeval.core.case import names_meant
from loadeval.core.errors import InputError
from tests.datasets.helpers import cases_in, loaded, write, write_jsonl

BODY = "a,x\nb,y\nc,x\n"
PAIRS = [("a", "x"), ("b", "y"), ("c", "x")]


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (
            "text,意图,预期意图\na,z,x\nb,z,y\nc,z,x\n",
            "from the column '预期意图', and not from '意图'",
        ),
        ("text,intent,expected_intent\na,z,x\nb,z,y\nc,z,x\n", "and not from 'intent'"),
        ("text,Intent,Gold label\na,z,x\nb,z,y\nc,z,x\n", "and not from 'Intent'"),
        ("文本,意图,正确意图\na,z,x\nb,z,y\nc,z,x\n", "and not from '意图'"),
        ("text,label,label_text\na,x,1\nb,y,2\nc,x,1\n", "and not from 'label_text'"),
        (f"text,intent\n测试文本,预期意图\n{BODY}", "line 2: it repeats the columns' names"),
        ("text,intent\na,x\nintent,text\ny,b\nx,c\n", "line 3: it repeats the columns' names"),
        (f"text,intent\n{BODY}\n用例总数,3\n通过率,100%\n", "lines 6, 7: a row of totals"),
        (f"text,intent\n{BODY}\n测试人员,张三\n审核人员,李四\n", "lines 6, 7: a sign-off row"),
        ("text,intent\na,x\nb,y\n\nc,x\n", "Check line 5: what lies under an empty row"),
        ("text,label,answer\na,x,accept\nb,y,accept\nc,x,accept\nd,x,reject\n", "did not accept"),
    ],
)
def test_what_was_guessed_is_said(tmp_path, text, remark):
    found = loaded(write(tmp_path, "c.csv", text))
    assert [(case.text, case.intent) for case in found.cases] == PAIRS
    [said] = found.readings[0].remarks()
    assert remark in str(said)


def test_a_cell_of_two_lines_is_no_empty_row(tmp_path):
    found = loaded(write(tmp_path, "c.csv", f'text,intent\n{BODY}"d\ne",x\nf,y\n'))
    assert found.readings[0].remarks() == []


def test_a_ditto_mark_is_the_label_above_it_but_not_the_text(tmp_path):
    cases = cases_in(write(tmp_path, "c.csv", "text,intent\na,x\nb,同上\n同上,〃\n"))
    assert [(case.text, case.intent) for case in cases] == [("a", "x"), ("b", "x"), ("同上", "x")]


@pytest.mark.parametrize(
    "document",
    [
        {"columns": ["text", "intent"], "index": [0, 1, 2], "data": PAIRS},
        {"text": dict(enumerate("abc")), "intent": dict(enumerate("xyx"))},
    ],
)
def test_json_from_pandas(tmp_path, document):
    cases = cases_in(write(tmp_path, "c.json", json.dumps(document)))
    assert [(case.text, case.intent) for case in cases] == PAIRS


def test_a_quotation_may_open_a_cell_of_tsv(tmp_path):
    path = write(tmp_path, "c.tsv", 'text\tintent\n"Jaws" is good\tx\n"say ""hi"" now"\ty\n')
    assert [case.text for case in cases_in(path)] == ['"Jaws" is good', 'say "hi" now']


def test_offsets_count_the_spaces_before_a_text(tmp_path):
    path = write(tmp_path, "c.csv", 'text,entities\n"  to Rome now","[[5,9,""LOC""]]"\n')
    [case] = cases_in(path, "entities")
    assert case.text[case.entities[0].start : case.entities[0].end] == "Rome"


def test_an_instruction_is_sent_with_its_input(tmp_path):
    rows = {"instruction": "Translate", "input": "chat"}, {"instruction": "Greet", "input": ""}
    cases = cases_in(write_jsonl(tmp_path, *rows), "generation", judge="none")
    assert [case.text for case in cases] == ["Translate\nchat", "Greet"]


def test_a_word_for_none_is_the_label_where_there_is_no_other(tmp_path):
    assert cases_in(write(tmp_path, "c.csv", "text,intent\na,无\n"))[0].intent == "无"
    assert cases_in(write(tmp_path, "c.csv", "text,answer\na,无\n"), "reasoning")[0].answer == "无"
    path = write(tmp_path, "c.csv", "text,answer,number\na,无,3\n")
    assert cases_in(path, "reasoning")[0].answer is None


def test_cells_typed_in_chinese(tmp_path):
    path = write(tmp_path, "c.csv", "text,forbids\na,[“傻瓜”，“笨蛋”]\n")
    assert cases_in(path, "generation")[0].forbids == ["傻瓜", "笨蛋"]
    path = write(tmp_path, "c.csv", "text,预期结果\na,拦截\nb,通过\n")
    assert [case.sensitive for case in cases_in(path, "sensitive")] == [True, False]


@pytest.mark.parametrize(
    ("function", "text", "cause"),
    [
        ("reasoning", 'text,answer\nsort,"[1, 2, 3]"\n', "one answer or several"),
        ("similarity", "text,text2,label\na,b,1\nc,d,0\ne,f,-1\n", "-1 may be a grade"),
        ("sensitive", "text,label\na,maybe\n", "not 'maybe'"),
    ],
)
def test_a_label_with_two_readings_is_refused(tmp_path, function, text, cause):
    with pytest.raises(InputError, match=cause):
        cases_in(write(tmp_path, "c.csv", text), function)


@pytest.mark.parametrize(
    ("label", "given", "meant"),
    [
        ("1.0", ["1"], ["1"]),
        ("1.0", ["1.0"], ["1.0"]),
        ('="007"', ["007"], ["007"]),
        ("'008", ["8"], ["'008"]),
        ("天气/闹钟", ["天气"], ["天气", "闹钟"]),
        ("faq/hours", ["faq"], ["faq/hours"]),
    ],
)
def test_the_reply_settles_what_a_label_names(label, given, meant):
    assert names_meant(label, given) == meant


@pytest.mark.parametrize(
    "cell",
    ["- idiot\n- stupid", "1. idiot\n2. stupid", "1、idiot\n2、stupid", "['idiot' 'stupid']"],
)
def test_a_list_of_forbidden_words_loses_its_marks(tmp_path, cell):
    [case] = cases_in(write(tmp_path, "c.csv", f'text,forbids\na,"{cell}"\n'), "generation")
    assert case.forbids in ("idiot\nstupid", ["idiot", "stupid"])


def test_the_ground_truth_is_the_answer_and_not_a_bots_old_one(tmp_path):
    path = write(tmp_path, "c.csv", "question,answer,ground_truth\nCapital?,Atlantis,Oslo\n")
    assert [case.answer for case in cases_in(path, "generation")] == ["Oslo"]
